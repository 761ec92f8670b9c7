//! `serve`: its routes, its callers and its end.

use std::io::Read;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value as Json, json};

use crate::server::{Server, reply};
use crate::support::{Drive, wardian};

#[test]
fn the_routes_work_and_are_the_ones_described() {
    let server = Server::start(&[]);
    let ask = |route: &str, body| server.ask(route, "", body);
    let (status, outcome) =
        ask("POST /v1/run", json!({"code": "open('f', 'w').write(x)", "inputs": {"x": "hi"}}));
    assert_eq!(
        (status, &outcome["files"]),
        (200, &json!([{"path": "f", "size": 2, "content_base64": "aGk="}]))
    );
    assert_eq!(ask("POST /v1/run", json!({})).0, 400);
    assert_eq!(ask("GET /v1/tools?format=mcp", Json::Null).1[0]["name"], "run_python");

    let session = ask("POST /v1/sessions", Json::Null).1["id"].as_str().unwrap().to_owned();
    ask(&format!("POST /v1/sessions/{session}/run"), json!({"code": "n = 1"}));
    let twin = ask(&format!("POST /v1/sessions/{session}/fork"), Json::Null).1["id"].take();
    assert_eq!(
        [(); 2].map(|()| ask(&format!("DELETE /v1/sessions/{session}"), Json::Null).0),
        [204, 404]
    );
    let call = json!({"name": "run_python", "arguments": {"code": "n += 1; n", "session": twin}});
    assert_eq!(ask("POST /v1/call", json!([call, call])).1[1]["structuredContent"]["result"], 3);
    assert_eq!(ask("POST /v1/call", call).1["structuredContent"]["result"], 4);

    let description = ask("GET /openapi.json", Json::Null).1;
    for (path, methods) in description["paths"].as_object().unwrap() {
        let method = methods.as_object().unwrap().keys().next().unwrap().to_uppercase();
        let (status, body) =
            ask(&format!("{method} {}", path.replace("{id}", "absent")), Json::Null);
        assert!(status != 405 && !body.to_string().contains("no such route"), "{path}");
    }
    let mut described =
        description["components"]["schemas"]["Outcome"]["required"].as_array().unwrap().clone();
    described.sort_by_key(Json::to_string);
    assert_eq!(json!(described), json!(outcome.as_object().unwrap().keys().collect::<Vec<_>>()));
    assert!(
        ask("GET /metrics", Json::Null)
            .1
            .as_str()
            .unwrap()
            .contains("wardian_runs_total{status=\"ok\"} 2")
    );
}

#[test]
fn browsers_and_other_machines_are_kept_out() {
    wardian(&["serve", "--listen", "0.0.0.0:0"]).finish().fails(2, "give --tokens");
    let server =
        Server::start(&["--allow-host", "box.example", "--allow-origin", "https://app.example"]);
    for (header, status) in [
        ("Host: rebound.example", 403),
        ("Host: 127.0.0.1.rebound.example:80", 403),
        ("Origin: https://evil.example", 403),
        ("Origin: null", 403),
        ("Host: box.example:8377", 200),
        ("Origin: https://app.example", 200),
    ] {
        assert_eq!(
            server.ask("POST /v1/run", &format!("{header}\r\n"), json!({"code": "1"})).0,
            status,
            "{header}"
        );
        assert_eq!(
            server.ask("POST /mcp", &format!("{header}\r\n"), Json::Null).0 == 403,
            status == 403
        );
    }
}

#[test]
fn each_token_is_a_caller_with_its_own_policy_quota_sessions_and_identity() {
    let folder = tempfile::tempdir().unwrap();
    let callers = "version = 1\n[[callers]]\nname = 'first'\ntoken_env = 'FIRST'\n\
        [[callers]]\nname = 'second'\npolicy = 'pure'\ncalls_per_minute = 2\n\
        token_sha256 = 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'";
    std::fs::write(folder.path().join("callers.toml"), callers).unwrap();
    let command = || {
        let mut command = wardian(&[
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--tokens",
            "callers.toml",
            "--audit",
            "log",
        ]);
        command.current_dir(&folder);
        command
    };
    command().finish().fails(2, "at least 16 characters in $FIRST");
    let server = Server::start_with(command().env("FIRST", "0123456789abcdef"));
    let (first, second) =
        ("Authorization: Bearer 0123456789abcdef\r\n", "Authorization: bearer abc\r\n");
    for (route, headers, status) in [
        ("POST /v1/run", "", 401),
        ("POST /mcp", "Authorization: Bearer abd\r\n", 401),
        ("GET /metrics", "", 401),
        ("GET /health", "", 200),
    ] {
        assert_eq!(server.ask(route, headers, Json::Null).0, status);
    }

    let session =
        server.ask("POST /v1/sessions", first, Json::Null).1["id"].as_str().unwrap().to_owned();
    let run = format!("POST /v1/sessions/{session}/run");
    assert_eq!(server.ask(&run, first, json!({"code": "import os; secret = 1"})).1["status"], "ok");
    assert_eq!(server.ask(&run, second, json!({"code": "secret"})).0, 404);
    let peek = json!({"name": "run_python", "arguments": {"code": "secret", "session": session}});
    assert_eq!(
        server.ask("POST /v1/call", second, peek).1["structuredContent"]["error"]["type"],
        "NameError"
    );
    assert_eq!(
        server.ask("POST /v1/run", second, json!({"code": "import os"})).1["status"],
        "rejected"
    );
    assert_eq!(
        [second, first].map(|who| server.ask("POST /v1/run", who, json!({"code": "1"})).0),
        [429, 200]
    );

    let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
    let who: Vec<_> = log
        .lines()
        .map(|line| serde_json::from_str::<Json>(line).unwrap()["caller"].take())
        .collect();
    assert_eq!(who, ["first", "second", "second", "first"]);
}

#[test]
fn large_bodies_and_slow_clients_are_cut_off() {
    let server = Server::start(&["--max-body", "1KiB", "--client-timeout", "300ms"]);
    let head = |length| {
        format!("POST /v1/run HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n")
    };
    assert_eq!([1025, 10].map(|length| reply(server.send(&head(length))).0), [413, 408]);
    assert_eq!(server.send("POST /v1/run HTTP/1.1\r\nHo").read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_full_queue_answers_429_and_a_client_that_leaves_frees_its_place() {
    let server = Server::start(&["--concurrency", "1", "--queue", "1", "--timeout", "1h"]);
    let held = [(); 2].map(|()| {
        server.begin("POST /v1/run", "", &json!({"code": "import time; time.sleep(3000)"}))
    });
    server.wait_for_calls(2);
    assert_eq!(server.ask("POST /v1/run", "", json!({"code": "1"})).0, 429);
    assert_eq!(server.ask("POST /mcp", "", json!({"method": "tools/call"})).0, 429);
    drop(held);
    server.wait_for_calls(0);
    assert_eq!(server.ask("POST /v1/run", "", json!({"code": "1"})).1["result"], 1);
}

#[test]
fn sigterm_lets_the_calls_under_way_finish() {
    let mut server = Server::start(&[]);
    let slow = server.begin(
        "POST /v1/run",
        "",
        &json!({"code": "import time; time.sleep(2); 'finished'"}),
    );
    server.wait_for_calls(1);
    kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
    assert_eq!(reply(slow).1["result"], "finished");
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
}

#[test]
fn a_page_of_an_allowed_origin_can_call_and_read_the_answer() {
    let server = Server::start(&["--allow-origin", "https://app.example"]);
    let head = |route, headers: &str| {
        std::io::read_to_string(server.begin(route, headers, &json!({"code": "1"}))).unwrap()
    };
    let (allowed, asking) = (
        "access-control-allow-origin: https://app.example\r\n",
        "Access-Control-Request-Method: POST\r\nAccess-Control-Request-Headers: authorization\r\n",
    );
    for route in ["OPTIONS /mcp", "OPTIONS /v1/run"] {
        let answer = head(route, &format!("Origin: https://app.example\r\n{asking}"));
        assert!(answer.starts_with("HTTP/1.1 204") && answer.contains(allowed), "{answer}");
        assert!(answer.contains("allow-headers: authorization") && answer.contains("POST"));
        let answer = head(route, &format!("Origin: https://evil.example\r\n{asking}"));
        assert!(answer.starts_with("HTTP/1.1 403") && !answer.contains("access-control"));
    }
    for route in ["POST /v1/run", "POST /absent"] {
        let answer = head(route, "Origin: https://app.example\r\n");
        assert!(answer.contains(allowed) && answer.contains("expose-headers: mcp-session-id"));
    }
}
