//! QMP, QEMU's control protocol.
//!
//! - Assumes: it is used only before anyone's code runs in the VM.
//! - Does not trust: the length of a line, and that an answer comes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde_json::{Value as Json, json};

use super::TIMEOUT;

const LONGEST_LINE: u64 = 64 << 10;

pub(super) struct Monitor {
    socket: BufReader<UnixStream>,
    has_greeted: bool,
}

impl Monitor {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_read_timeout(Some(TIMEOUT))?;
        Ok(Self { socket: BufReader::new(socket), has_greeted: false })
    }

    pub fn execute(&mut self, command: &str, arguments: Option<Json>) -> io::Result<Json> {
        self.execute_with(command, arguments, None)
    }

    /// Saves or loads the machine's state, all but its RAM, which is a file of its own.
    pub fn migrate(&mut self, command: &str, state: &File) -> io::Result<()> {
        let without_ram =
            json!({"capabilities": [{"capability": "x-ignore-shared", "state": true}]});
        self.execute("migrate-set-capabilities", Some(without_ram))?;
        self.execute("migrate-set-parameters", Some(json!({"max-bandwidth": 1u64 << 40})))?;
        self.execute_with("getfd", Some(json!({"fdname": "state"})), Some(state))?;
        self.execute(command, Some(json!({"uri": "fd:state"})))?;
        let started = Instant::now();
        loop {
            let progress = self.execute("query-migrate", None)?;
            match progress["status"].as_str() {
                Some("completed") => return Ok(()),
                Some("failed") => return Err(io::Error::other(progress["error-desc"].to_string())),
                _ if started.elapsed() > TIMEOUT => return Err(io::ErrorKind::TimedOut.into()),
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    fn execute_with(
        &mut self,
        command: &str,
        arguments: Option<Json>,
        file: Option<&File>,
    ) -> io::Result<Json> {
        if !std::mem::replace(&mut self.has_greeted, true) {
            self.execute("qmp_capabilities", None)?;
        }
        let message =
            json!({"execute": command, "arguments": arguments.unwrap_or(json!({}))}).to_string();
        let (mut space, files) =
            ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], file.map(File::as_fd));
        let mut control = SendAncillaryBuffer::new(&mut space);
        if files.is_some() {
            control.push(SendAncillaryMessage::ScmRights(files.as_slice()));
        }
        sendmsg(
            self.socket.get_ref(),
            &[IoSlice::new(message.as_bytes())],
            &mut control,
            SendFlags::NOSIGNAL,
        )?;
        // The greeting and events come in between.
        loop {
            let mut line = String::new();
            if (&mut self.socket).take(LONGEST_LINE).read_line(&mut line)? == 0 {
                return Err(io::Error::other("QEMU has ended"));
            }
            let mut reply: Json = serde_json::from_str(&line)?;
            if let Some(error) = reply.get("error") {
                return Err(io::Error::other(format!("QEMU refused {command}: {}", error["desc"])));
            } else if let Some(answer) = reply.get_mut("return") {
                return Ok(answer.take());
            }
        }
    }
}
