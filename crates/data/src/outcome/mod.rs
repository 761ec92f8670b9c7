//! What a run did, and its JSON.
//!
//! - Assumes: a backend has bounded each part by the policy's limits.
//! - Does not trust: the result, the output, the error and the files, all of which a guest chose.

mod save;

use std::fmt;
use std::time::Duration;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::pending::Pending;
use super::policy::Limits;
use super::value::Value;
use wardian_base::units::{format_duration, format_size};
use wardian_base::{Error, ErrorKind};

const SUMMARY_BYTES: usize = 200;

/// What a run did. It serializes as the JSON that `wardian batch` prints.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The request's id, unchanged.
    pub id: Option<Value>,
    /// How the run ended.
    pub status: Status,
    /// The value of the final expression. If there is none or it is `None`, that of a variable
    /// named `result`.
    pub result: Option<Value>,
    /// The `repr` of the result.
    pub result_repr: Option<String>,
    /// What was written to descriptor 1, with U+FFFD for bytes that are not UTF-8.
    pub stdout: String,
    /// What was written to descriptor 2, likewise.
    pub stderr: String,
    /// Whether a size limit cut the output or the result.
    pub truncated: bool,
    /// The program's own code, when the status is [`Status::Exited`].
    pub exit_code: Option<i32>,
    /// What went wrong, for every status but [`Status::Ok`], [`Status::Exited`] and
    /// [`Status::Suspended`].
    pub error: Option<Failure>,
    /// Things to know that did not stop the run.
    pub warnings: Vec<String>,
    /// The files that the run made or changed, sorted by path.
    pub files: Vec<Artifact>,
    /// Whether this call's changes to its session were undone. JSON has it only when it is true.
    pub rolled_back: bool,
    /// What the call waits for, if the status is [`Status::Suspended`]. JSON has it only then.
    pub pending: Vec<Pending>,
    /// The boundary that the code ran behind.
    pub isolation: Isolation,
    /// What the run used.
    pub usage: Usage,
    #[doc(hidden)]
    pub cut: Cut,
}

/// Which of the answer's parts `truncated` is about. It may also be about `stderr` alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cut {
    pub stdout: bool,
    pub result: bool,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// It ran to its end.
    Ok,
    /// It raised an exception that nothing caught.
    Exception,
    /// It exited by itself, with any code.
    Exited,
    /// It reached the time limit.
    Timeout,
    /// It spent its fuel.
    OutOfFuel,
    /// It needed more than the memory limit.
    OutOfMemory,
    /// The caller stopped it.
    Cancelled,
    /// It never ran.
    Rejected,
    /// The interpreter itself broke down.
    Crashed,
    /// It waits for the application, until `Session::resume`.
    Suspended,
}

/// Why a run did not reach its end. It names no path of the host.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The exception's class, or the kind of limit or refusal.
    #[serde(rename = "type")]
    pub type_name: String,
    /// For a limit, this gives its value and the setting that raises it.
    pub message: String,
    /// As Python would print it, or empty if there is none.
    pub traceback: String,
    /// Where it is in the caller's source, counted from 1. Under a library's frames, it is the
    /// line that called the library.
    pub line: Option<u32>,
    /// Likewise, in characters.
    pub column: Option<u32>,
}

impl Failure {
    #[doc(hidden)]
    pub fn new(type_name: &str, message: impl Into<String>) -> Self {
        let type_name = type_name.into();
        let message = message.into();
        Self { type_name, message, traceback: String::new(), line: None, column: None }
    }
}

/// A file that a run left in its working directory.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Artifact {
    /// Relative to the working directory, with `/` between its parts.
    pub path: String,
    /// The whole file.
    pub content: Vec<u8>,
}

impl Artifact {
    #[doc(hidden)]
    pub fn new(path: String, content: Vec<u8>) -> Self {
        Self { path, content }
    }
}

/// The boundary that code ran behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// A WebAssembly instance.
    Wasm,
    /// A virtual machine under KVM.
    Microvm,
    /// An emulated virtual machine, which is the weaker boundary.
    MicrovmEmulated,
    /// WebAssembly, which has started programs in a virtual machine.
    Mixed,
}

/// What a run used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Units of fuel.
    pub fuel: u64,
    /// The size that the guest's memory reached, the interpreter's own share included.
    pub peak_memory_bytes: u64,
    /// Microseconds from the start of the instance to its end, without any wait for a turn.
    pub wall_us: u64,
}

impl Usage {
    #[doc(hidden)]
    pub fn new(fuel: u64, peak_memory_bytes: u64) -> Self {
        Self { fuel, peak_memory_bytes, wall_us: 0 }
    }

    /// The same, of a run that took so long.
    #[doc(hidden)]
    pub fn after(self, wall: Duration) -> Self {
        Self { wall_us: wall.as_micros() as u64, ..self }
    }
}

impl Outcome {
    /// True for [`Status::Ok`] alone, so an early `exit(0)` never looks like passed tests.
    pub fn ok(&self) -> bool {
        self.status == Status::Ok
    }

    #[doc(hidden)]
    pub fn new(status: Status) -> Self {
        Self {
            id: None,
            status,
            result: None,
            result_repr: None,
            stdout: String::new(),
            stderr: String::new(),
            truncated: false,
            exit_code: None,
            error: None,
            warnings: Vec::new(),
            files: Vec::new(),
            rolled_back: false,
            pending: Vec::new(),
            isolation: Isolation::Wasm,
            usage: Usage::default(),
            cut: Cut::default(),
        }
    }

    #[doc(hidden)]
    pub fn failed(status: Status, type_name: &str, message: impl Into<String>) -> Self {
        Self { error: Some(Failure::new(type_name, message)), ..Self::new(status) }
    }

    /// Replaces how it ended, and keeps what it printed, made and used.
    #[doc(hidden)]
    pub fn end_as(&mut self, ending: Self) {
        if self.result_repr.take().is_some() {
            // They were about the result.
            self.warnings.retain(|warning| !warning.starts_with("the result is only"));
        }
        self.status = ending.status;
        self.error = ending.error;
        self.result = None;
        self.exit_code = None;
        self.pending = Vec::new();
    }

    /// Takes the traceback and the position of the guest's own error.
    #[doc(hidden)]
    pub fn raised_at(mut self, cause: Option<Failure>) -> Self {
        if let Some((error, cause)) = self.error.as_mut().zip(cause) {
            error.traceback = cause.traceback;
            error.line = cause.line;
            error.column = cause.column;
        }
        self
    }

    /// If the plain form is too large, there is only the `repr`.
    #[doc(hidden)]
    pub fn make_result_plain(&mut self, limit: u64) {
        let Some(result) = &self.result else { return };
        self.result = result.to_plain(limit);
        if self.result.is_none() {
            self.truncated = true;
            self.warnings.push("the result's plain form is larger than limits.value".into());
        }
    }

    #[doc(hidden)]
    pub fn exited(code: i32) -> Self {
        Self { exit_code: Some(code), ..Self::new(Status::Exited) }
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::failed(Status::Rejected, "InvalidRequest", message)
    }

    #[doc(hidden)]
    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::failed(Status::Rejected, "PolicyViolation", message)
    }

    #[doc(hidden)]
    pub fn cancelled() -> Self {
        Self::failed(Status::Cancelled, "Cancelled", "the caller cancelled the run")
    }

    #[doc(hidden)]
    pub fn timed_out(limit: Duration) -> Self {
        let message = limit_message("time", &format_duration(limit), "timeout");
        Self::failed(Status::Timeout, "Timeout", message)
    }

    #[doc(hidden)]
    pub fn out_of_fuel(limits: &Limits) -> Self {
        let message = limit_message("fuel", &limits.fuel.to_string(), "fuel");
        Self::failed(Status::OutOfFuel, "OutOfFuel", message)
    }

    #[doc(hidden)]
    pub fn out_of_memory(limits: &Limits) -> Self {
        let message = limit_message("memory", &format_size(limits.memory), "memory");
        Self::failed(Status::OutOfMemory, "MemoryError", message)
    }

    /// If the limit that it reached was the request's own, says so in place of blaming the policy.
    #[doc(hidden)]
    pub fn name_own_limit(&mut self, own: &Limits, policy: &Limits) {
        let (reached, [of_call, of_policy]) = match self.status {
            Status::Timeout => {
                (Self::timed_out(own.timeout), [own.timeout, policy.timeout].map(format_duration))
            }
            Status::OutOfFuel => {
                (Self::out_of_fuel(own), [own.fuel, policy.fuel].map(|fuel| fuel.to_string()))
            }
            Status::OutOfMemory => {
                (Self::out_of_memory(own), [own.memory, policy.memory].map(format_size))
            }
            _ => return,
        };
        if let Some((error, reached)) = self.error.as_mut().zip(reached.error)
            && error.message == reached.message
            && of_call != of_policy
        {
            error.message.truncate(error.message.find(';').unwrap_or_default());
            error.message +=
                &format!(", which this call set itself; it may have up to {of_policy}");
        }
    }

    /// Leaves of the result only the start of its `repr`.
    #[doc(hidden)]
    pub fn summarize_result(&mut self, type_name: &str, why: &str) {
        let mut repr = self.result_repr.take().unwrap_or_default();
        if repr.len() > SUMMARY_BYTES {
            repr = format!("{}...", &repr[..repr.floor_char_boundary(SUMMARY_BYTES)]);
        }
        self.result = Some(Value::Opaque { type_name: type_name.into(), repr: repr.clone() });
        self.result_repr = Some(repr);
        self.truncated = true;
        self.cut.result = true;
        self.warnings.push(format!("the result is only a summary, because it {why}"));
    }

    #[doc(hidden)]
    pub fn sessions_full(limit: u64) -> Self {
        Self::failed(Status::OutOfMemory, "MemoryError", sessions_full(limit).to_string())
    }
}

pub fn sessions_full(limit: u64) -> Error {
    let message = format!(
        "all sessions together would hold more than {}; close some, or raise sessions.memory in the policy",
        format_size(limit)
    );
    Error::new(ErrorKind::SessionLimit, message)
}

fn limit_message(limit: &str, value: &str, setting: &str) -> String {
    format!(
        "the run reached its {limit} limit of {value}; \
         limits.{setting} in the policy, or --{setting}, raises it"
    )
}

impl Status {
    /// Whether the code came to an end by itself, so that a session can go on from there.
    #[doc(hidden)]
    pub fn leaves_a_state(self) -> bool {
        matches!(self, Self::Ok | Self::Exception | Self::Exited)
    }

    /// The name in JSON, such as `out_of_fuel`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Exception => "exception",
            Self::Exited => "exited",
            Self::Timeout => "timeout",
            Self::OutOfFuel => "out_of_fuel",
            Self::OutOfMemory => "out_of_memory",
            Self::Cancelled => "cancelled",
            Self::Rejected => "rejected",
            Self::Crashed => "crashed",
            Self::Suspended => "suspended",
        }
    }
}

impl Isolation {
    /// The name in JSON, such as `wasm`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Wasm => "wasm",
            Self::Microvm => "microvm",
            Self::MicrovmEmulated => "microvm-emulated",
            Self::Mixed => "mixed",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.type_name, self.message)
    }
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({} bytes)", self.path, self.content.len())
    }
}

#[derive(serde::Serialize)]
struct JsonFile<'a> {
    path: &'a str,
    size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_base64: Option<Base64<'a>>,
}

struct Base64<'a>(&'a [u8]);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0, &BASE64_STANDARD))
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.write_json(serializer, false)
    }
}

impl Outcome {
    /// Its usual JSON, with a `content_base64` for each file.
    pub fn to_json_with_contents(&self) -> String {
        let mut json = Vec::new();
        let written = self.write_json_with_contents(&mut json);
        written.ok().and_then(|()| String::from_utf8(json).ok()).unwrap_or_default()
    }

    /// The same, written piece by piece.
    pub fn write_json_with_contents(&self, to: impl std::io::Write) -> std::io::Result<()> {
        Ok(self.write_json(&mut serde_json::Serializer::new(to), true)?)
    }

    fn write_json<S: Serializer>(
        &self,
        serializer: S,
        with_contents: bool,
    ) -> Result<S::Ok, S::Error> {
        let files = self.files.iter().map(|Artifact { path, content }| JsonFile {
            path,
            size: content.len(),
            content_base64: with_contents.then_some(Base64(content)),
        });
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id.as_ref().and_then(Value::as_json))?;
        map.serialize_entry("ok", &self.ok())?;
        map.serialize_entry("status", self.status.as_str())?;
        map.serialize_entry("result", &self.result.as_ref().and_then(Value::as_json))?;
        map.serialize_entry("result_repr", &self.result_repr)?;
        map.serialize_entry("stdout", &self.stdout)?;
        map.serialize_entry("stderr", &self.stderr)?;
        map.serialize_entry("truncated", &self.truncated)?;
        map.serialize_entry("exit_code", &self.exit_code)?;
        map.serialize_entry("error", &self.error)?;
        map.serialize_entry("warnings", &self.warnings)?;
        map.serialize_entry("files", &files.collect::<Vec<_>>())?;
        if self.rolled_back {
            map.serialize_entry("rolled_back", &true)?;
        }
        if !self.pending.is_empty() {
            map.serialize_entry("pending", &self.pending)?;
        }
        map.serialize_entry("isolation", self.isolation.as_str())?;
        map.serialize_entry("usage", &self.usage)?;
        map.end()
    }
}
