//! A server's process, which ends with ours, however ours ends.
//!
//! - Assumes: the command is the operator's.
//! - Does not trust: that it, or what it starts, ends when its input does.

use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{self, ChildStderr, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;

use super::config::Command;
use wardian_base::lock::lock;

/// Leads the server's process group, and ends that when its own input closes.
const WATCHER: &str = "read _; trap '' TERM; sleep 0.2; kill -TERM 0; sleep 1; kill -KILL 0";
/// Ours may hold tokens that are for others.
const INHERITED: [&str; 8] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
const KEPT_OF_STDERR: usize = 4096;

pub(super) struct Child {
    process: process::Child,
    _watcher: process::Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    reading: JoinHandle<()>,
}

impl Child {
    pub fn start(command: &Command) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let with_own_variables = |program: &str| {
            let inherited = INHERITED.iter().filter_map(|it| Some((it, std::env::var_os(it)?)));
            let mut command = process::Command::new(program);
            command.env_clear().envs(inherited).stdin(Stdio::piped());
            command
        };
        let mut watcher = with_own_variables("/bin/sh");
        watcher.args(["-c", WATCHER]).stdout(Stdio::null()).stderr(Stdio::null());
        let watcher = watcher.process_group(0).spawn()?;
        let group = watcher.id().ok_or(io::ErrorKind::NotFound)?;

        let mut server = with_own_variables(&command.program);
        server.args(&command.args).envs(command.env.clone()).process_group(group.cast_signed());
        if let Some(folder) = &command.cwd {
            server.current_dir(folder);
        }
        let mut process = server.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = (process.stdout.take(), process.stdin.take(), process.stderr.take());
        let (Some(output), Some(input), Some(errors)) = pipes else {
            unreachable!("all are piped")
        };
        let stderr = Arc::default();
        let reading = tokio::spawn(keep_the_end(errors, Arc::clone(&stderr)));
        Ok((Self { process, _watcher: watcher, stderr, reading }, output, input))
    }

    /// What it has started may keep its output open beyond this.
    pub async fn ended(&mut self) {
        let _ = self.process.wait().await;
    }

    /// Its status if it has ended, and the last whole lines of its standard error.
    pub async fn last_words(mut self) -> (Option<std::process::ExitStatus>, String) {
        let closing = async { (self.ended().await, (&mut self.reading).await) };
        let _ = tokio::time::timeout(Duration::from_millis(200), closing).await;
        let text = String::from_utf8_lossy(&lock(&self.stderr)).trim().into();
        (self.process.try_wait().ok().flatten(), text)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.reading.abort();
    }
}

async fn keep_the_end(mut pipe: ChildStderr, kept: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = vec![0; KEPT_OF_STDERR];
    while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
        let mut kept = lock(&kept);
        kept.extend(&chunk[..count]);
        if let Some(excess @ 1..) = kept.len().checked_sub(KEPT_OF_STDERR) {
            // The rest of a secret that has been cut would not be recognized.
            let end = kept[excess..].iter().position(|byte| *byte == b'\n');
            let end = end.map_or(kept.len(), |at| excess + at);
            kept.drain(..end);
        }
    }
}
