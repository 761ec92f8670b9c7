//! The audit trail.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use serde_json::{Value as Json, json};
use wardian::audit::{AuditFile, AuditSink, Record};
use wardian::{InvalidRequest, Policy, Request, Sandbox};

use crate::support::assert_contains;

/// The SHA-256 of `abc`, from FIPS 180.
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

#[derive(Default)]
pub struct Memory {
    records: Mutex<Vec<Json>>,
    is_broken: AtomicBool,
}

impl Memory {
    pub fn records(&self) -> Vec<Json> {
        self.records.lock().unwrap().clone()
    }

    pub fn take(&self) -> Vec<Json> {
        std::mem::take(&mut self.records.lock().unwrap())
    }
}

impl AuditSink for Memory {
    fn write(&self, record: &Record) -> io::Result<()> {
        if self.is_broken.load(Ordering::SeqCst) {
            return Err(io::Error::other("the database is down"));
        }
        self.records.lock().unwrap().push(json!(record));
        Ok(())
    }
}

pub fn audited(policy: Policy) -> (Sandbox, Arc<Memory>) {
    let sink = Arc::new(Memory::default());
    (Sandbox::builder(policy).audit(sink.clone()).build().unwrap(), sink)
}

#[test]
fn a_record_has_names_and_hashes_and_no_values() {
    let host_file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&host_file, "abc").unwrap();
    let mut policy = Policy::default();
    policy.environment.set.insert("KEY".into(), "hunter2".into());
    let (sandbox, sink) = audited(policy);
    let code = "open('out', 'w').write('abc'); print(token); raise ValueError(token)  # private";
    let request = Request::new(code).id(7).caller("billing").input("token", "hunter2").stdin("abc");
    let outcome = sandbox
        .run_blocking(request.file("given", "abc").host_file("copied", host_file.path()))
        .unwrap();

    let [record] = &sink.records()[..] else { panic!("there is one record") };
    let file = |path| json!({"path": path, "size": 3, "sha256": ABC});
    let expected = json!({
        "version": 1, "id": 7, "caller": "billing", "status": "exception", "error_type": "ValueError",
        "backend": "wasm", "stdin_sha256": ABC, "files": [file("given"), file("copied")],
        "artifacts": [file("out")], "usage": outcome.usage,
    });
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&record[name], value));
    assert_eq!(
        (&record["inputs"][0]["name"], &record["policy"]["name"]),
        (&json!("token"), &json!("default"))
    );
    assert!(record["started_at"].as_str() < record["ended_at"].as_str());
    assert!(!["hunter2", "private"].iter().any(|secret| record.to_string().contains(secret)));
}

#[test]
fn the_code_is_kept_only_if_the_policy_says_so_which_changes_its_hash() {
    let [without, with] = [false, true].map(|include_code| {
        let mut policy = Policy::default();
        policy.audit.include_code = include_code;
        let (sandbox, sink) = audited(policy);
        sandbox.run_blocking(Request::new("abc")).unwrap();
        sink.records().remove(0)
    });
    assert_eq!((&without["code_sha256"], without.get("code")), (&json!(ABC), None));
    assert_eq!(with["code"], "abc");
    assert_ne!(with["policy"]["sha256"], without["policy"]["sha256"]);
}

#[tokio::test]
async fn refused_and_abandoned_runs_are_recorded_too() {
    let (sandbox, sink) = audited(Policy::load("pure").unwrap());
    for request in
        [Request::new("import os"), Request::new("#".repeat(4001)), Request::new("1").file("a", "")]
    {
        sandbox.run(request).await.unwrap();
    }
    sandbox.reject(InvalidRequest::new("unreadable")).unwrap();
    tokio::time::timeout(Duration::from_millis(20), sandbox.run(Request::new("while True: pass")))
        .await
        .unwrap_err();
    let statuses: Vec<_> = sink.records().iter().map(|record| record["status"].clone()).collect();
    assert_eq!(statuses, ["rejected", "rejected", "rejected", "rejected", "cancelled"]);
}

#[test]
fn nothing_more_runs_until_a_failed_record_is_written() {
    let (sandbox, sink) = audited(Policy::default());
    sink.is_broken.store(true, Ordering::SeqCst);
    let error = sandbox.run_blocking(Request::new("1").id("first")).unwrap_err();
    assert_contains(&error.to_string(), "cannot write the audit log: the database is down");
    sandbox.run_blocking(Request::new("print(1)").on_output(|_, _| panic!("it ran"))).unwrap_err();

    sink.is_broken.store(false, Ordering::SeqCst);
    assert!(sandbox.run_blocking(Request::new("1").id("later")).unwrap().ok());
    let ids: Vec<_> = sink.records().iter().map(|record| record["id"].clone()).collect();
    assert_eq!(ids, ["first", "later"]);
}

#[test]
fn writers_of_one_file_never_interleave_and_a_torn_line_spoils_nothing() {
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, "{\"version\":1,\"torn").unwrap();
    let mut policy = Policy::default();
    policy.audit.include_code = true;
    std::thread::scope(|threads| {
        for _ in 0..8 {
            let sandbox = Sandbox::builder(policy.clone())
                .audit(AuditFile::open(&log).unwrap())
                .build()
                .unwrap();
            threads.spawn(move || {
                (0..25)
                    .all(|_| sandbox.run_blocking(Request::new("#".repeat(70_000))).unwrap().ok())
            });
        }
    });
    let text = fs::read_to_string(&log).unwrap();
    let records: Vec<Json> =
        text.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(records.len(), 200);
}
