//! `batch`.

use std::io::Write;

use serde_json::json;

use crate::support::{Drive, next_line, wait, wardian};

#[test]
fn outcomes_keep_the_order_of_their_requests() {
    let request = |n| json!({"id": n, "code": "import time; time.sleep(0.2 * (n == 0)); n * n", "inputs": {"n": n}});
    let requests: String = (0..6000).map(|n| format!("{}\n", request(n))).collect();
    let outcomes = wardian(&["batch", "--jobs", "8"]).feed(requests).json_lines();
    assert_eq!(outcomes.len(), 6000);
    for (n, outcome) in outcomes.iter().enumerate() {
        assert_eq!((&outcome["id"], &outcome["result"]), (&json!(n), &json!(n * n)));
    }
}

#[test]
fn a_bom_crlf_and_blank_lines_are_fine() {
    for start in ["\u{feff}", "\u{feff}\r\n"] {
        let finished = wardian(&["batch"])
            .feed(format!("{start}{{\"code\": \"1\"}}\r\n\r\n \t\r\n{{\"code\": \"2\"}}"));
        let results: Vec<_> =
            finished.json_lines().iter().map(|outcome| outcome["result"].clone()).collect();
        assert_eq!(results, [1, 2]);
    }
}

#[test]
fn a_bad_line_is_rejected_by_number_and_cause_and_the_rest_go_on() {
    let deep =
        format!(r#"{{"code": "1", "inputs": {{"x": {}{}}}}}"#, "[".repeat(5000), "]".repeat(5000));
    let lines: [(&[u8], &str); 10] = [
        (b"print(1)", "line 2: not a JSON object"),
        (b"[1]", "line 3: not a JSON object"),
        (b"{\"code\": \"\xff\"}", "line 4: not a JSON object"),
        (br#"{"id": "kept"}"#, "line 5: code is missing"),
        (br#"{"code": 5}"#, "code: expected a string"),
        (br#"{"code": "1", "limits": {"timeout": "soon"}}"#, "limits: \"soon\" is not a time"),
        (br#"{"code": "1", "limits": {"time": 1}}"#, "expected one of `timeout`, `fuel`, `memory`"),
        (
            br#"{"code": "1", "files": [{"path": "a", "content_base64": "!"}]}"#,
            "\"a\" is not base64",
        ),
        (deep.as_bytes(), "nests over 128 deep"),
        (b"\xff\xfe{\0}\0", "save it as UTF-8"),
    ];
    let mut input = b"\n".to_vec();
    lines.iter().for_each(|(line, _)| input.extend([*line, b"\n"].concat()));
    input.extend(br#"{"code": "'last'", "input": {}}"#);

    let finished = wardian(&["batch"]).feed(input);
    finished.success();
    let outcomes = finished.json_lines();
    for ((_, cause), outcome) in lines.iter().zip(&outcomes) {
        assert_eq!(outcome["status"], "rejected");
        assert!(outcome["error"]["message"].as_str().unwrap().contains(cause), "{outcome}");
    }
    assert_eq!((&outcomes[3]["id"], &outcomes[10]["result"]), (&json!("kept"), &json!("last")));
    assert!(outcomes[10]["warnings"][0].as_str().unwrap().starts_with("ignored [\"input\"]"));
}

#[test]
fn an_outcome_comes_before_the_input_ends() {
    let mut child = wardian(&["batch"]).spawn().unwrap();
    for _ in 0..3 {
        writeln!(child.stdin.as_mut().unwrap(), r#"{{"code": "3 ** 50"}}"#).unwrap();
        assert!(next_line(&mut child).contains(r#""result":717897987691852588770249,"#));
    }
    assert_eq!(wait(child).success(), "");
}

#[test]
fn a_line_takes_every_option_that_the_libraries_take() {
    let line = json!({
        "code": "import sys, time; {(sys.argv[1], input(), time.time())}",
        "args": ["a"], "stdin": "b", "clock": "1970-01-01T00:00:09Z", "seed": -1,
        "timeout": "1h", "fuel": 1_000_000_000, "memory": "64MiB", "result_format": "plain",
    });
    let given = line.as_object().unwrap();
    assert!(wardian::named::ALL.iter().all(|option| given.contains_key(option.name)));
    let outcomes = wardian(&["batch"]).feed(line.to_string().into_bytes()).json_lines();
    assert_eq!(outcomes[0]["result"], json!([["a", "b", 9.0]]));
    assert!(outcomes[0]["warnings"].to_string().contains("timeout stays at"), "{outcomes:?}");
}
