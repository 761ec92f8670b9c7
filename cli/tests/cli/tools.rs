//! `tools` and `call`. The official MCP client tests `mcp`, among the Python package's tests.

use serde_json::{Value as Json, json};

use crate::support::{Drive, wardian};

#[test]
fn the_catalog_tells_the_real_limits() {
    let printed = wardian(&["tools", "--format", "anthropic", "--timeout", "3s"]).finish();
    let tools: Json = serde_json::from_str(printed.success()).unwrap();
    assert!(tools[0]["description"].as_str().unwrap().contains("Limits: 3s,"));
    wardian(&["tools", "--format", "gemini"])
        .finish()
        .fails(2, "openai, responses, anthropic or mcp");
}

#[test]
fn every_line_gets_an_answer_and_a_session_keeps_their_order() {
    let step = |n: u32| {
        let input = json!({"code": format!("seen = [*globals().get('seen', []), {n}]; seen[-2:]"), "session": "s"});
        format!(
            "{}\r\n",
            json!({"type": "tool_use", "id": n, "name": "run_python", "input": input})
        )
    };
    let finished = wardian(&["call"])
        .feed(format!("\u{feff}{{broken\n\n{}", (0..100).map(step).collect::<String>()));
    finished.success();
    let answers = finished.json_lines();
    assert_eq!((answers.len(), &answers[0]["isError"]), (101, &json!(true)));
    for n in 1..100 {
        assert!(answers[n + 1]["content"].as_str().unwrap().contains(&format!("[{},{n}]", n - 1)));
    }
}

#[test]
fn completions_are_generated() {
    assert!(wardian(&["completions", "bash"]).finish().success().contains("--policy"));
}
