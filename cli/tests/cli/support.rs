use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::Value as Json;

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn wardian(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wardian"));
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub trait Drive {
    fn feed(&mut self, stdin: impl Into<Vec<u8>>) -> Finished;

    fn finish(&mut self) -> Finished {
        self.feed("")
    }
}

impl Drive for Command {
    fn feed(&mut self, stdin: impl Into<Vec<u8>>) -> Finished {
        let mut child = self.spawn().unwrap();
        let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.into());
        std::thread::spawn(move || pipe.write_all(&stdin));
        wait(child)
    }
}

pub fn wait(child: Child) -> Finished {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished {
        code: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// Reads one line of a running child's output, and not a byte more.
pub fn next_line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    line
}

impl Finished {
    #[track_caller]
    pub fn success(&self) -> &str {
        assert_eq!(self.code, 0, "{}", self.stderr);
        &self.stdout
    }

    #[track_caller]
    pub fn fails(&self, code: i32, message: &str) {
        assert!(
            self.code == code && self.stderr.contains(message),
            "exit {}: {}",
            self.code,
            self.stderr
        );
    }

    pub fn json_lines(&self) -> Vec<Json> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
