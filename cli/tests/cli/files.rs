//! A session's files over HTTP.

use std::io::Read;
use std::net::Shutdown;

use serde_json::{Value as Json, json};

use crate::server::{Server, reply};

fn files_of_a_new_session(server: &Server) -> String {
    let id = server.ask("POST /v1/sessions", "", Json::Null).1["id"].clone();
    format!("/v1/sessions/{}/files", id.as_str().unwrap())
}

#[test]
fn a_file_goes_in_is_listed_comes_out_and_is_removed() {
    let server = Server::start(&["--max-body", "1KiB"]);
    let files = files_of_a_new_session(&server);
    let ask = |method, path: &str, body| server.ask(&format!("{method} {files}{path}"), "", body);
    let large = json!(["x".repeat(600_000)]);
    assert_eq!(ask("PUT", "/in/a%20b.json", large.clone()).0, 200);
    assert_eq!(
        ask("GET", "", Json::Null).1["files"],
        json!([{"path": "in/a b.json", "size": 600_004}])
    );
    assert_eq!(ask("GET", "/in/a%20b.json", Json::Null), (200, large));
    assert_eq!(ask("DELETE", "/in/a%20b.json", Json::Null).0, 204);
    for (path, status) in
        [("/in/a%20b.json", 404), ("/in", 400), ("/..%2Fx", 400), ("//etc/passwd", 400)]
    {
        assert_eq!(ask("GET", path, Json::Null).0, status, "{path}");
    }
    assert_eq!(server.ask("PUT /v1/sessions/other/files/a", "", Json::Null).0, 404);
}

#[test]
fn a_name_stays_text_in_the_headers() {
    let server = Server::start(&[]);
    let file = files_of_a_new_session(&server) + "/a%22%0D%0ASet-Cookie:%20x.html";
    assert_eq!(server.ask(&format!("PUT {file}"), "", json!("<script>")).0, 200);
    let mut answer = String::new();
    server.begin(&format!("GET {file}"), "", &Json::Null).read_to_string(&mut answer).unwrap();
    assert!(
        answer.contains("attachment; filename*=UTF-8''a%22__Set-Cookie%3A%20x.html\r\n"),
        "{answer}"
    );
    assert!(answer.contains("application/octet-stream") && answer.contains("nosniff"), "{answer}");
}

#[test]
fn an_upload_that_is_too_large_breaks_off_or_stalls_changes_nothing() {
    let server = Server::start(&["--client-timeout", "2s"]);
    let file = files_of_a_new_session(&server) + "/a";
    assert_eq!(server.ask(&format!("PUT {file}"), "", json!(1)).0, 200);
    let begin = |length: u64| {
        let headers = format!("Host: localhost\r\nConnection: close\r\nContent-Length: {length}");
        server.send(&format!("PUT {file} HTTP/1.1\r\n{headers}\r\n\r\nsome"))
    };
    assert_eq!(reply(begin(1 << 40)).0, 413);
    begin(100).shutdown(Shutdown::Write).unwrap();
    let stalled = begin(100);
    assert_eq!(server.ask(&format!("GET {file}"), "", Json::Null), (200, json!(1)));
    assert_eq!(reply(stalled).0, 408);
    assert_eq!(server.ask(&format!("GET {file}"), "", Json::Null), (200, json!(1)));
}
