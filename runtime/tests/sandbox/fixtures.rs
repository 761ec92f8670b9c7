//! Runs the programs in `fixtures/`, whose README gives the format.

use std::fs;
use std::path::Path;

use serde_json::{Value as Json, json};
use wardian::{Policy, Request, Sandbox};

use crate::support::Expect;

/// Runs every program of a group, each followed by a run that must be unaffected.
pub fn check_group(group: &str, prepare: impl Fn(Request) -> Request) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").join(group);
    let mut programs: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    programs.retain(|path| path.extension().is_some_and(|it| it == "py" || it == "sh"));
    assert!(!programs.is_empty());

    let mut failures = Vec::new();
    for program in programs {
        let mut case: Json =
            serde_json::from_slice(&fs::read(program.with_extension("json")).unwrap()).unwrap();
        let fields = case.as_object_mut().unwrap();
        let expected = fields.remove("expect").unwrap();
        let policy = fields.remove("policy").unwrap_or(json!("default"));
        let sandbox = Sandbox::new(Policy::load(policy.as_str().unwrap()).unwrap()).unwrap();
        let field = if program.extension().unwrap() == "sh" { "command" } else { "code" };
        fields.insert(field.into(), fs::read_to_string(&program).unwrap().into());

        let request = prepare(Request::from_json(case.to_string().as_bytes()).unwrap());
        let actual = json!(sandbox.run_blocking(request).unwrap());
        if !matches(&expected, &actual) {
            let actual: String = format!("{actual:#}").chars().take(3000).collect();
            failures.push(format!("{}: expected {expected}, got {actual}", program.display()));
        }
        assert_eq!(sandbox.run_blocking(Request::new("6 * 7")).unwrap().repr(), "42");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn matches(expected: &Json, actual: &Json) -> bool {
    match (expected, actual) {
        (Json::Object(wanted), Json::String(text)) if wanted.contains_key("contains") => {
            text.contains(wanted["contains"].as_str().unwrap())
        }
        (Json::Object(wanted), Json::Object(fields)) => wanted
            .iter()
            .all(|(name, value)| fields.get(name).is_some_and(|field| matches(value, field))),
        (Json::Array(wanted), Json::Array(items)) => {
            wanted.len() == items.len() && wanted.iter().zip(items).all(|(a, b)| matches(a, b))
        }
        _ => expected == actual,
    }
}

#[test]
fn scripts_behave_as_under_python() {
    check_group("script", |request| request);
}

#[test]
fn the_pure_policy_refuses_all_but_formulas() {
    check_group("pure", |request| request);
}

#[test]
fn hostile_programs_are_contained() {
    let folder = tempfile::tempdir().unwrap();
    let canary = folder.path().join("canary");
    fs::write(&canary, "untouched").unwrap();
    let cache = wardian::diagnose(Sandbox::builder(Policy::default()));
    let cache = &cache.iter().find(|finding| finding.subject == "cache").unwrap().detail;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();

    check_group("containment", |request| {
        request
            .input("canary", canary.to_str().unwrap())
            .input("cache", format!("{cache}/cwasm.lock"))
            .input("port", u32::from(listener.local_addr().unwrap().port()))
    });
    assert_eq!(fs::read_to_string(&canary).unwrap(), "untouched");
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn ordinary_programs_work() {
    check_group("ordinary", |request| request);
}

#[test]
fn the_standard_library_works_or_says_why_not() {
    check_group("library", |request| request);
}

#[test]
fn threads_and_asyncio_take_turns() {
    check_group("threads", |request| request);
}

#[test]
fn child_processes_behave_as_on_linux() {
    check_group("processes", |request| request);
}

#[test]
fn commands_give_what_they_do_natively() {
    check_group("shell", |request| request);
}

#[test]
fn programs_see_what_they_would_on_linux() {
    check_group("linux", |request| request);
}

#[test]
fn the_interpreter_s_shortcuts_give_cpython_s_own_results() {
    check_group("shortcuts", |request| request);
}
