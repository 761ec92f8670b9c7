//! QMP, QEMU's control protocol.
//!
//! - Assumes: it is used only before anyone's code runs in the VM.
//! - Does not trust: the length of a line, and that an answer comes.

use std::io::{self, BufRead, BufReader, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, recv, send, sendmsg,
};
use serde_json::{Value as Json, json};

use crate::vmm::TIMEOUT;

const LONGEST_LINE: u64 = 64 << 10;
const LARGEST_STATE: u64 = 64 << 20;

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

    /// For a QEMU that a guest may have taken over: this never waits, and discards all answers.
    pub fn order(&mut self, command: &str) -> io::Result<()> {
        let socket = self.socket.get_ref();
        let message = format!("{}\n", json!({"execute": command}));
        let _ = recv(socket, &mut [0; 4096], RecvFlags::DONTWAIT);
        let sent = send(socket, message.as_bytes(), SendFlags::NOSIGNAL | SendFlags::DONTWAIT)?;
        if sent == message.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
    }

    /// All of the machine but its RAM, which is a file of its own.
    pub fn save_state(&mut self) -> io::Result<Vec<u8>> {
        let mut state = Vec::new();
        self.start_migration("migrate")?.take(LARGEST_STATE).read_to_end(&mut state)?;
        if state.len() as u64 == LARGEST_STATE {
            return Err(io::Error::other("the machine's state is too large"));
        }
        self.finish_migration().map(|()| state)
    }

    pub fn load_state(&mut self, state: &[u8]) -> io::Result<()> {
        let socket = self.start_migration("migrate-incoming")?;
        // QEMU may close its end before the last part, which only describes the others.
        let mut unsent = state;
        while let Ok(sent @ 1..) = retry_on_intr(|| send(&socket, unsent, SendFlags::NOSIGNAL)) {
            unsent = &unsent[sent..];
        }
        drop(socket);
        self.finish_migration()
    }

    /// Gives our end of its socket. From QEMU 11, a descriptor cannot be a plain file.
    fn start_migration(&mut self, command: &str) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(TIMEOUT)).and(ours.set_write_timeout(Some(TIMEOUT)))?;
        let without_ram =
            json!({"capabilities": [{"capability": "x-ignore-shared", "state": true}]});
        self.execute("migrate-set-capabilities", Some(without_ram))?;
        self.execute("migrate-set-parameters", Some(json!({"max-bandwidth": 1u64 << 40})))?;
        self.execute_with("getfd", Some(json!({"fdname": "state"})), Some(theirs.as_fd()))?;
        self.execute(command, Some(json!({"uri": "fd:state"}))).map(|_| ours)
    }

    fn finish_migration(&mut self) -> io::Result<()> {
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
        file: Option<BorrowedFd<'_>>,
    ) -> io::Result<Json> {
        if !std::mem::replace(&mut self.has_greeted, true) {
            self.execute("qmp_capabilities", None)?;
        }
        let message =
            json!({"execute": command, "arguments": arguments.unwrap_or(json!({}))}).to_string();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if file.is_some() {
            control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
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
            let read = (&mut self.socket).take(LONGEST_LINE).read_line(&mut line);
            let unanswered =
                |cause| io::Error::other(format!("QEMU did not answer {command}: {cause}"));
            if read.map_err(unanswered)? == 0 {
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

#[cfg(test)]
mod tests {
    use std::io::{IoSliceMut, Write};

    use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, recvmsg};

    use super::*;

    /// Answers as QEMU 11 does, which refuses to migrate to a descriptor that is not a socket.
    fn serve_as_qemu_11(mut socket: UnixStream) {
        let mut state = Vec::new();
        let mut channel = None;
        let (mut line, mut space) =
            ([0; 999], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        loop {
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let into = &mut [IoSliceMut::new(&mut line)];
            let length =
                recvmsg(&socket, into, &mut control, RecvFlags::CMSG_CLOEXEC).unwrap().bytes;
            let Ok(message) = serde_json::from_slice::<Json>(&line[..length]) else { return };
            if let Some(RecvAncillaryMessage::ScmRights(mut passed)) = control.drain().next() {
                channel = passed.next().map(UnixStream::from);
            }
            let reply = match &channel {
                Some(passed) if passed.local_addr().is_err() => json!({"error": {}}),
                _ => json!({"return": {"status": "completed"}}),
            };
            writeln!(socket, "{reply}").unwrap();
            match message["execute"].as_str().unwrap() {
                "migrate" => channel.take().unwrap().write_all(&state).unwrap(),
                "migrate-incoming" => _ = channel.take().unwrap().read_to_end(&mut state).unwrap(),
                _ => {}
            }
        }
    }

    #[test]
    fn a_state_goes_in_and_comes_out_through_a_socket() {
        let (ours, theirs) = UnixStream::pair().unwrap();
        std::thread::spawn(|| serve_as_qemu_11(theirs));
        let mut monitor = Monitor::new(ours).unwrap();
        let state: Vec<u8> = (0..1_000_000u32).map(|n| (n % 251) as u8).collect();
        monitor.load_state(&state).unwrap();
        assert!(monitor.save_state().unwrap() == state);
    }
}
