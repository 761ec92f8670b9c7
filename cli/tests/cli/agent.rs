//! `agent`, against a scripted server on loopback.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value as Json, json};

use crate::support::{Drive, Finished, wardian};

const KEY: &str = "sk-test-0123456789";

/// Answers in the script's order and then repeats its end. Also gives the requests that came.
fn converse(script: Vec<(u16, Json)>, flags: &[&str]) -> (Finished, Vec<Json>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let answer = async move |headers: HeaderMap, body: String| {
        assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
        let mut seen = seen.lock().unwrap();
        let (status, message) = &script[seen.len().min(script.len() - 1)];
        seen.push(serde_json::from_str::<Json>(&body).unwrap());
        (
            StatusCode::from_u16(*status).unwrap(),
            [("retry-after", "0")],
            json!({"choices": [{"message": message}]}).to_string(),
        )
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/v1/", listener.local_addr().unwrap());
    runtime.spawn(
        axum::serve(
            listener,
            axum::Router::new().route("/v1/chat/completions", axum::routing::post(answer)),
        )
        .into_future(),
    );
    let mut agent = wardian(&["agent", "add it up", "--model", "m", "--base-url", &url]);
    let finished = agent.args(flags).env("OPENAI_API_KEY", KEY).finish();
    assert!(!finished.stdout.contains(KEY) && !finished.stderr.contains(KEY));
    (finished, requests.lock().unwrap().clone())
}

fn calling(code: &str) -> (u16, Json) {
    let function = json!({"name": "run_python", "arguments": json!({"code": code}).to_string()});
    (
        200,
        json!({"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]}),
    )
}

#[test]
fn it_retries_runs_the_calls_and_prints_the_answer() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let script = vec![
        (429, Json::Null),
        calling("import os; [6 * 7, dict(os.environ)]"),
        (503, Json::Null),
        (200, json!({"content": "It is 42."})),
    ];
    let (finished, requests) = converse(script, &["--audit", log.path().to_str().unwrap()]);
    assert_eq!((finished.success(), requests.len()), ("It is 42.\n", 4));
    let result = &requests[3]["messages"][2];
    assert!(
        result["tool_call_id"] == "c1" && result["content"].as_str().unwrap().contains("[42,{}]")
    );
    assert!(!std::fs::read_to_string(log).unwrap().contains(KEY));
}

#[test]
fn a_model_that_never_stops_is_stopped_and_the_cap_is_named() {
    let (finished, requests) = converse(vec![calling("1")], &["--max-turns", "3", "--json"]);
    finished.fails(124, "the cap of 3 turns");
    assert_eq!((requests.len(), &finished.json_lines()[0]["ending"]), (3, &json!("turn_cap")));
    converse(vec![calling("while True: pass")], &["--max-time", "300ms"])
        .0
        .fails(124, "--max-time");
}

#[test]
fn retries_are_bounded_and_other_errors_are_not_retried() {
    for (status, tries) in [(500, 5), (401, 1)] {
        let (finished, requests) = converse(vec![(status, json!(format!("bad key {KEY}")))], &[]);
        finished.fails(125, "bad key [key]");
        assert_eq!(requests.len(), tries);
    }
}

#[test]
fn there_is_no_default_address_and_the_key_cannot_be_passed_on() {
    wardian(&["agent", "task", "--model", "m"]).finish().fails(2, "--base-url");
    let policy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&policy, "version = 1\nenvironment.pass = ['OPENAI_API_KEY']").unwrap();
    converse(vec![calling("1")], &["--policy", policy.path().to_str().unwrap()])
        .0
        .fails(2, "must never see the key");
}
