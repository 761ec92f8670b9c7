//! A running `serve`, and a client of it over raw sockets on loopback.

use std::fs::DirEntry;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::support::wardian;

pub struct Server {
    pub process: Child,
    address: String,
    temp: TempDir,
}

impl Server {
    pub fn start(flags: &[&str]) -> Self {
        Self::start_with(wardian(&["serve", "--listen", "127.0.0.1:0"]).args(flags))
    }

    pub fn start_with(command: &mut Command) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let mut process = command.env("TMPDIR", temp.path()).spawn().unwrap();
        let mut said = BufReader::new(process.stderr.as_mut().unwrap()).lines();
        let address =
            said.find_map(|line| Some(line.unwrap().split_once("http://")?.1.to_owned())).unwrap();
        Self { process, address, temp }
    }

    pub fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        // So that a hang fails the test, and does not stop the suite.
        stream.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    pub fn begin(&self, route: &str, headers: &str, body: &Json) -> TcpStream {
        let host = if headers.contains("Host:") {
            String::new()
        } else {
            format!("Host: {}\r\n", self.address)
        };
        let body = body.to_string();
        self.send(&format!("{route} HTTP/1.1\r\n{host}{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()))
    }

    pub fn ask(&self, route: &str, headers: &str, body: Json) -> (u16, Json) {
        reply(self.begin(route, headers, &body))
    }

    pub fn wait_for_calls(&self, count: usize) {
        let line = format!("wardian_calls_in_flight {count}\n");
        eventually(|| self.ask("GET /metrics", "", Json::Null).1.as_str().unwrap().contains(&line));
    }

    /// Which shows that a guest is running.
    pub fn wait_for_a_written_file(&self) {
        let has_files =
            |folder: DirEntry| folder.path().read_dir().is_ok_and(|all| all.count() > 0);
        eventually(|| self.temp.path().read_dir().unwrap().flatten().any(has_files));
    }
}

#[track_caller]
pub fn eventually(is_so: impl Fn() -> bool) {
    assert!((0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        is_so()
    }));
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn reply(mut stream: TcpStream) -> (u16, Json) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let body = text.split_once("\r\n\r\n").unwrap().1;
    (text[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or(body.into()))
}
