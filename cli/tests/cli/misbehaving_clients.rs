//! Clients that leave, stall or crowd. `stress/test_memory.py` measures what they cost.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value as Json, json};

use crate::server::{Server, eventually, reply};
use crate::support::wardian;

const TOKEN: &str = "Authorization: Bearer 0123456789abcdef\r\n";

fn with_a_token(folder: &Path, settings: &str, flags: &[&str]) -> Server {
    let callers = format!("version = 1\n[[callers]]\nname = 'a'\ntoken_env = 'TOKEN'\n{settings}");
    std::fs::write(folder.join("callers"), callers).unwrap();
    let mut command = wardian(&["serve", "--listen", "127.0.0.1:0", "--tokens", "callers"]);
    Server::start_with(command.args(flags).env("TOKEN", "0123456789abcdef").current_dir(folder))
}

/// A server whose soft and hard limits on descriptors are these.
fn with_descriptors(soft: u32, hard: u32, flags: &[&str]) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", &format!("ulimit -Sn {soft}; ulimit -Hn {hard}; exec \"$@\""), "sh"]);
    command.args([env!("CARGO_BIN_EXE_wardian"), "serve", "--listen", "127.0.0.1:0"]).args(flags);
    command.stderr(Stdio::piped());
    command
}

#[test]
fn the_soft_limit_on_descriptors_is_raised() {
    let server = Server::start_with(&mut with_descriptors(64, 512, &[]));
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", server.process.id())).unwrap();
    let line = limits.lines().find(|line| line.starts_with("Max open files")).unwrap();
    assert_eq!(line.split_whitespace().skip(3).take(2).collect::<Vec<_>>(), ["512"; 2]);
}

#[test]
fn clients_without_a_token_give_way_to_callers() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--max-connections", "16", "--client-timeout", "1h"];
    let server = with_a_token(folder.path(), "", &flags);
    let slow = server.begin("POST /v1/run", TOKEN, &json!({"code": "__import__('time').sleep(3)"}));
    let requests = ["GET /health", "POST /v1/run"]
        .map(|route| format!("{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n"));
    let kinds = [&requests[0], &requests[1], "GET /hea", ""];
    let _crowd: Vec<_> = kinds.iter().cycle().take(80).map(|text| server.send(text)).collect();
    assert_eq!(server.ask("POST /v1/run", TOKEN, json!({"code": "6 * 7"})).1["result"], 42);
    assert_eq!(reply(slow).1["status"], "ok", "a caller's connection never gives way");
}

#[test]
fn starting_and_forking_sessions_count_against_the_rate() {
    let folder = tempfile::tempdir().unwrap();
    let server = with_a_token(folder.path(), "calls_per_minute = 2", &[]);
    let id = server.ask("POST /v1/sessions", TOKEN, Json::Null).1["id"].take();
    let fork = format!("POST /v1/sessions/{}/fork", id.as_str().unwrap());
    let routes = [&fork, &fork, "POST /v1/sessions"];
    assert_eq!(routes.map(|route| server.ask(route, TOKEN, Json::Null).0), [201, 429, 429]);
}

#[test]
fn a_body_that_has_no_room_is_refused_before_it_is_sent() {
    let server = Server::start(&["--max-buffered", "3MiB", "--client-timeout", "1h"]);
    let head = |length: u32| {
        let fields = format!("Content-Length: {length}\r\nExpect: 100-continue");
        server.send(&format!("POST /v1/run HTTP/1.1\r\nHost: localhost\r\n{fields}\r\n\r\n"))
    };
    let status = |stream: &mut std::net::TcpStream| {
        let mut line = [0; 12];
        stream.read_exact(&mut line).unwrap();
        String::from_utf8_lossy(&line[9..]).into_owned()
    };
    let mut first = head(2 << 20);
    assert_eq!(status(&mut first), "100");
    assert_eq!(status(&mut head(4 << 20)), "413");
    let mut second = head(2 << 20);
    let mut answer = Vec::new();
    while !String::from_utf8_lossy(&answer).contains("fill --max-buffered") {
        let mut byte = [0];
        second.read_exact(&mut byte).unwrap();
        answer.push(byte[0]);
    }
    assert_eq!(server.ask("POST /v1/run", "", json!({"code": "1"})).0, 200, "small ones get in");
    first.write_all(b"{").unwrap();
}

#[test]
fn an_answer_that_waits_on_the_disk_arrives_whole_and_one_that_is_never_read_is_dropped() {
    let flags = ["--max-buffered", "1MiB", "--client-timeout", "2s", "--concurrency", "1"];
    let server = Server::start(&[&flags[..], &["--queue", "0"]].concat());
    let large = json!({"code": "''.join(map(str, range(1000))) * 5000"});
    let expected = (0..1000).map(|n| n.to_string()).collect::<String>().repeat(5000);
    assert!(server.ask("POST /v1/run", "", large.clone()).1["result"] == expected);

    let mut unread = server.begin("POST /v1/run", "", &large);
    unread.read_exact(&mut [0]).unwrap();
    eventually(|| server.ask("POST /v1/run", "", json!({"code": "1"})).0 == 200);
    let mut received = Vec::new();
    let _ = unread.read_to_end(&mut received);
    assert!(received.len() < 2 * expected.len(), "its place was freed while it was still held");
}

#[test]
fn each_call_of_a_client_that_leaves_has_a_true_record() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let flags = ["--timeout", "1h", "--audit", log.path().to_str().unwrap()];
    let server = Server::start(&flags);
    let session = server.ask("POST /v1/sessions", "", Json::Null).1["id"].take();
    let code = "open('begun', 'w').write('x'); import time; time.sleep(3000)";
    let call = json!({"name": "run_python", "arguments": {"code": code, "session": session}});
    for (route, body, (calls, rolled_back)) in [
        ("/v1/run".into(), json!({"code": code}), (1, false)),
        (
            format!("/v1/sessions/{}/run", session.as_str().unwrap()),
            json!({"code": code}),
            (1, true),
        ),
        ("/v1/call".into(), json!([call, call, call]), (3, true)),
    ] {
        let client = server.begin(&format!("POST {route}"), "", &body);
        server.wait_for_a_written_file();
        drop(client);
        server.wait_for_calls(0);
        let read = || std::fs::read_to_string(log.path()).unwrap();
        eventually(|| read().lines().count() >= calls);
        let mut records: Vec<Json> = read().lines().map(|line| line.parse().unwrap()).collect();
        log.as_file().set_len(0).unwrap();
        records.sort_by_key(|record| record["usage"]["fuel"].as_u64());
        assert!(records.iter().all(|record| record["status"] == "cancelled"), "{records:?}");
        assert!(records.last().unwrap()["usage"]["fuel"].as_u64() > Some(0), "{records:?}");
        assert_eq!(records.len(), calls, "{records:?}");
        assert_eq!(records.last().unwrap()["rolled_back"], rolled_back);
    }
}
