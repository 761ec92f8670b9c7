//! What users stored with an earlier release still opens, whole. The samples never change.

use std::path::{Path, PathBuf};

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
