//! What users stored with an earlier release still opens, whole. The samples never change.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value as Json, json};

use crate::server::Server;
use crate::support::{Drive, wardian};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/stored/version-1").join(name)
}

#[test]
fn a_policy_keeps_every_setting() {
    let shown = wardian(&["policy", "show"]).arg(sample("policy.toml")).finish();
    let mut shown = shown.success().lines();
    let stored = std::fs::read_to_string(sample("policy.toml")).unwrap();
    for line in stored.lines() {
        assert!(shown.any(|other| other == line), "{line} is lost");
    }
}

#[test]
fn a_callers_file_serves_its_callers_and_an_audit_log_goes_on() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let stored = std::fs::read_to_string(sample("audit.jsonl")).unwrap();
    std::fs::write(&log, &stored).unwrap();
    let mut command = wardian(&["serve", "--listen", "127.0.0.1:0", "--tokens"]);
    command.arg(sample("callers.toml")).arg("--audit").arg(log.path());
    let server = Server::start_with(command.env("GRADER_TOKEN", "0123456789abcdef"));
    for (token, status) in [("0123456789abcdef", "rejected"), ("abc", "ok")] {
        let header = format!("Authorization: Bearer {token}\r\n");
        let outcome = server.ask("POST /v1/run", &header, json!({"code": "import os"})).1;
        assert_eq!(outcome["status"], status);
    }

    let all = std::fs::read_to_string(&log).unwrap();
    let first = |text: &str| text.lines().next().unwrap().parse::<Json>().unwrap();
    let (old, new) = (first(&stored), first(all.strip_prefix(&stored).unwrap()));
    assert_eq!((&new["version"], &new["caller"]), (&old["version"], &json!("grader")));
    assert!(old.as_object().unwrap().keys().all(|key| new.get(key).is_some()), "{new}");
}

/// It has the session of `session-1/tiny.wat`, suspended in its second call. Its times lie centuries
/// ahead, so that it never expires.
#[test]
fn a_state_folder_goes_on() {
    let copy = tempfile::tempdir().unwrap();
    let state = copy.path().join("state");
    let copied = Command::new("cp").arg("-R").arg(sample("../state-1")).arg(&state).status();
    assert!(copied.unwrap().success());
    let mut command = wardian(&["serve", "--listen", "127.0.0.1:0", "--state"]);
    let (policy, guest) = (copy.path().join("policy.toml"), sample("../session-1/tiny.guest"));
    std::fs::write(&policy, format!("version = 1\npython.guest = {guest:?}")).unwrap();
    let server = Server::start_with(command.arg(&state).arg("--policy").arg(policy));
    let session = "/v1/sessions/46da8c0eb4101e8adc8b5611069d1125";
    let shown = server.ask(&format!("GET {session}"), "", Json::Null).1;
    let call = &shown["pending"][0];
    assert_eq!((&call["name"], &call["args"]), (&json!("ask"), &json!([2])));
    let results = json!({"results": {call["id"].as_str().unwrap(): {"value": "b"}}});
    let outcome = server.ask(&format!("POST {session}/resume"), "", results).1;
    assert_eq!(outcome["stdout"], "btiny");
    // That is "1a2b".
    assert_eq!(outcome["files"][0]["content_base64"], "MWEyYg==");
}
