//! `agent`, against a scripted server on loopback.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value as Json, json};

use crate::support::{Drive, Finished, next_line, wardian};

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
            [("retry-after", "0.025")],
            json!({"choices": [{"message": message, "finish_reason": message.get("reason")}]})
                .to_string(),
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

#[test]
fn an_answer_that_is_cut_short_is_a_failure_and_its_calls_are_not_run() {
    for reason in ["length", "content_filter"] {
        let (status, mut message) = calling("1");
        message["reason"] = reason.into();
        let (finished, requests) = converse(vec![(status, message)], &["--json"]);
        finished.fails(125, &format!("finish_reason is {reason}"));
        assert_eq!((requests.len(), &finished.json_lines()[0]["calls"]), (1, &json!(0)));
    }
}

#[test]
fn a_timeout_is_retried_after_the_pause_that_is_asked_for_and_parts_are_text() {
    let parts = json!([{"type": "text", "text": "It is "}, {"type": "thinking"}, {"type": "text", "text": "42."}]);
    let (finished, _) = converse(vec![(408, Json::Null), (200, json!({"content": parts}))], &[]);
    assert_eq!(finished.success(), "It is 42.\n");
    assert!(finished.stderr.contains("again in 25ms"), "{}", finished.stderr);
}

/// Drops its first connection, and then answers with the path that it was asked for.
const OWN_AUTHORITY: &str = r#"
import http.server, json, ssl, sys

class Handler(http.server.BaseHTTPRequestHandler):
    seen = []
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if self.seen:
            body = json.dumps({"choices": [{"message": {"content": self.path}}]}).encode()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        self.seen.append(self.path)

server, context = http.server.HTTPServer(("127.0.0.1", 0), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(*sys.argv[1:])
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
"#;

#[test]
fn a_companys_own_authority_a_query_and_a_dropped_connection_all_work() {
    let folder = tempfile::tempdir().unwrap();
    let (certificate, key) = (folder.path().join("certificate.pem"), folder.path().join("key.pem"));
    let options = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
                   -addext basicConstraints=critical,CA:FALSE -out certificate.pem -keyout key.pem";
    let made = Command::new("openssl").args(options.split(' ')).current_dir(&folder).output();
    assert!(made.expect("this test needs the command openssl").status.success());
    let mut server = Command::new("python3");
    server.args(["-c", OWN_AUTHORITY]).args([&certificate, &key]).stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let url = format!("https://127.0.0.1:{}/v1/?api-version=7", next_line(&mut server).trim());
    let agent = || wardian(&["agent", "task", "--model", "m", "--base-url", &url]);
    let untrusted = agent().args(["--max-time", "2s"]).finish();
    let trusted = agent().env("SSL_CERT_FILE", &certificate).finish();
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(untrusted.code != 0 && !untrusted.stderr.contains("api-version"));
    assert_eq!(trusted.success(), "/v1/chat/completions?api-version=7\n");
    assert!(trusted.stderr.contains("again in 500ms"), "{}", trusted.stderr);
}
