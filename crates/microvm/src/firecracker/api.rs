//! Firecracker's control protocol, which is a small part of HTTP.
//!
//! - Assumes: it is used only before anyone's code runs in the VM.
//! - Does not trust: the length of an answer.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;

use serde_json::Value as Json;

use super::sockets::send_text;

const LONGEST_ANSWER: u64 = 64 << 10;

pub(super) struct Api(BufReader<UnixStream>);

impl Api {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    pub fn put(&mut self, path: &str, body: &Json) -> io::Result<()> {
        self.ask("PUT", path, &body.to_string())
    }

    pub fn patch(&mut self, path: &str, body: &Json) -> io::Result<()> {
        self.ask("PATCH", path, &body.to_string())
    }

    fn ask(&mut self, method: &str, path: &str, body: &str) -> io::Result<()> {
        let head = format!("{method} {path} HTTP/1.1\r\nContent-Length: {}\r\n", body.len());
        send_text(self.0.get_ref(), &format!("{head}\r\n{body}"))?;

        let mut answer = (&mut self.0).take(LONGEST_ANSWER);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if answer.read_line(&mut head)? == 0 {
                return Err(io::Error::other("Firecracker has ended"));
            }
        }
        if head.starts_with("HTTP/1.1 204") {
            return Ok(());
        }
        let fault = serde_json::Deserializer::from_reader(answer).into_iter::<Json>().next();
        let fault = fault.transpose()?.unwrap_or_default();
        Err(io::Error::other(format!("Firecracker refused {path}: {}", fault["fault_message"])))
    }
}
