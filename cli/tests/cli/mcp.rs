//! MCP as a client that does not wait writes it. The official client is among the Python tests.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value as Json, json};

use crate::server::Server;
use crate::support::{next_line, wardian};

const HEADERS: &str =
    "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n";

fn initialize() -> Json {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    json!({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": params})
}

fn call(id: u32, code: &str) -> Json {
    let params = json!({"name": "run_python", "arguments": {"code": code, "session": "s"}});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

/// Its result is how many came before it. Some are large, and so take longer to read.
fn step(id: u32) -> Json {
    let padding = " ".repeat(if id.is_multiple_of(7) { 100_000 } else { 0 });
    call(id, &format!("n = globals().get('n', -1) + 1; n #{padding}"))
}

fn whole(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

/// The headers of a request within a new connection.
fn connect(server: &Server) -> String {
    let answer = whole(server.begin("POST /mcp", HEADERS, &initialize()));
    let name = answer.lines().find(|line| line.starts_with("mcp-session-id")).unwrap();
    let headers = format!("{HEADERS}{name}\r\n");
    let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    whole(server.begin("POST /mcp", &headers, &ready));
    headers
}

fn result(stream: TcpStream) -> Json {
    let text = whole(stream);
    let event = text.lines().find_map(|line| line.strip_prefix("data: ")?.parse::<Json>().ok());
    event.expect(&text)["result"]["structuredContent"]["result"].take()
}

#[test]
fn calls_on_one_session_that_are_written_at_once_run_in_order() {
    let mut server = wardian(&["mcp"]).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let messages = [initialize(), ready].into_iter().chain((0..100).map(step));
    let text: String = messages.map(|message| format!("{message}\n")).collect();
    let writer = std::thread::spawn(move || input.write_all(text.as_bytes()).map(|()| input));
    next_line(&mut server);
    for _ in 0..100 {
        let answer: Json = next_line(&mut server).parse().unwrap();
        assert_eq!(answer["result"]["structuredContent"]["result"], answer["id"], "{answer}");
    }
    drop(writer.join());
    assert!(server.wait().unwrap().success());
}

#[test]
fn over_http_a_call_whose_client_leaves_stops_and_the_others_keep_their_order() {
    let server = Server::start(&["--timeout", "1h", "--fuel", "1000000000000000"]);
    let headers = connect(&server);
    let begin = |(before, message): (usize, Json)| {
        let stream = server.begin("POST /mcp", &headers, &message);
        server.wait_for_calls(before + 1);
        stream
    };
    let endless = begin((0, call(99, "n = 1000\nwhile True: pass")));
    let mut waiting: Vec<_> = (1..).zip((0..20).map(step)).map(begin).collect();
    drop(waiting.remove(5));
    server.wait_for_calls(20);
    drop(endless);
    server.wait_for_calls(0);
    assert_eq!(waiting.into_iter().map(result).collect::<Vec<_>>(), Vec::from_iter(0..19));
}

#[test]
fn on_stdio_every_request_is_answered_and_read_as_python_would() {
    let mut server = wardian(&["mcp"]).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut ask = |line: String| {
        input.write_all(format!("{line}\r\n\n").as_bytes()).unwrap();
        next_line(&mut server).parse::<Json>().unwrap()
    };
    ask(format!("\u{feff}{}", initialize()));
    let calling =
        |params| format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":7}}"#);
    let arguments =
        r#"{"code":"[ord(s), n % 10]","inputs":{"s":"\ud800","n":36893488147419103233}}"#;
    let answer = ask(calling(format!(r#"{{"name":"run_python","arguments":{arguments}}}"#)));
    assert_eq!(answer["result"]["structuredContent"]["result"], json!([0xd800, 3]), "{answer}");
    for name in ["\\ud800".into(), "x".repeat(17 << 20)] {
        let answer = ask(calling(format!(r#"{{"name":"{name}"}}"#)));
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&json!(7), &json!(-32600)));
    }
    drop(input);
    assert!(server.wait().unwrap().success());
}
