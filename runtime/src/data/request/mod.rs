//! Code to run, and everything that it is given.
//!
//! - Assumes: paths of the host come only from the application's own calls.
//! - Does not trust: the code, the inputs, the files and their names. Its limits can only tighten
//!   the policy's.

mod json;

use std::any::Any;
use std::fmt;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::io::AsyncRead;

pub(crate) use json::Fields;
pub use json::InvalidRequest;

use super::policy::Limits;
use super::stream::{Listener, Stream};
use super::value::Value;
use crate::base::turns::KeptTurn;
use crate::base::units::{format_duration, format_size};
use crate::base::{Cancel, units};

/// Code to run, and everything that it is given.
#[must_use]
pub struct Request {
    pub(crate) id: Option<Value>,
    pub(crate) caller: Option<String>,
    pub(crate) source: Source,
    pub(crate) language: Language,
    pub(crate) bytecode: Option<Bytecode>,
    pub(crate) context: Option<Context>,
    pub(crate) tool: Option<ToolUse>,
    pub(crate) script_name: Option<String>,
    pub(crate) arguments: Vec<String>,
    pub(crate) inputs: Vec<(String, Value)>,
    pub(crate) stdin: Option<Stdin>,
    /// All of standard input, if it is known ahead.
    pub(crate) stdin_bytes: Option<Arc<[u8]>>,
    pub(crate) stdin_size: Option<u64>,
    pub(crate) files: Vec<(String, InputFile)>,
    pub(crate) seed: Option<u64>,
    pub(crate) fixed_clock: Option<SystemTime>,
    pub(crate) limits: Tightening,
    pub(crate) result_format: ResultFormat,
    pub(crate) listener: Option<Listener>,
    pub(crate) cancel: Option<Cancel>,
    pub(crate) warnings: Vec<String>,
    pub(crate) kept_turn: Option<KeptTurn>,
    /// Whether a call that needs an approval waits for one, although there is no approver.
    pub(crate) defers_approvals: bool,
}

/// What an outcome's `result` holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResultFormat {
    /// The value, without loss. In JSON that is null unless JSON can hold it.
    #[default]
    Exact,
    /// Its [plain](Value::to_plain) form, which JSON can always hold.
    Plain,
    /// Nothing. The value stays in the guest, and its `repr` is not called.
    None,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    Shell,
}

/// It comes from a guest and only goes back to one. The host never looks inside.
#[derive(Clone, Debug)]
pub(crate) struct Bytecode {
    pub bytes: Arc<[u8]>,
    /// The sandbox whose static checks it has passed.
    pub checked_by: Weak<dyn Any + Send + Sync>,
}

/// The tool call that a request comes from, for the audit record.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ToolUse {
    pub name: Option<String>,
    pub version: Option<String>,
    pub arguments_sha256: Option<String>,
}

pub(crate) type Context = Arc<dyn Any + Send + Sync>;
pub(crate) type Stdin = Pin<Box<dyn AsyncRead + Send + Sync>>;

#[derive(Clone)]
pub(crate) enum Source {
    Text(String),
    /// A file's bytes, whose encoding CPython works out.
    File(Vec<u8>),
}

#[derive(Clone)]
pub(crate) enum InputFile {
    Bytes(Vec<u8>),
    Copied(PathBuf),
    Mounted(PathBuf),
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object with timeout, fuel or memory")]
pub(crate) struct Tightening {
    #[serde(deserialize_with = "units::duration::optional")]
    timeout: Option<Duration>,
    fuel: Option<u64>,
    #[serde(deserialize_with = "units::size::optional")]
    memory: Option<u64>,
}

impl Request {
    /// Python source, to run as `python script.py` would run it.
    pub fn new(code: impl Into<String>) -> Self {
        let mut code = code.into();
        if code.starts_with('\u{feff}') {
            code.remove(0);
        }
        Self::with_source(Source::Text(code))
    }

    /// The bytes of a source file. A BOM or a coding line names their encoding, as in CPython.
    pub fn from_source_file(bytes: impl Into<Vec<u8>>) -> Self {
        Self::with_source(Source::File(bytes.into()))
    }

    /// A bash script, for the microVM. The policy must grant that, and the feature `microvm` be on.
    pub fn shell(script: impl Into<String>) -> Self {
        Self { language: Language::Shell, ..Self::new(script) }
    }

    fn with_source(source: Source) -> Self {
        Self {
            id: None,
            caller: None,
            source,
            language: Language::Python,
            bytecode: None,
            context: None,
            tool: None,
            script_name: None,
            arguments: Vec::new(),
            inputs: Vec::new(),
            stdin: None,
            stdin_bytes: None,
            stdin_size: None,
            files: Vec::new(),
            seed: None,
            fixed_clock: None,
            limits: Tightening::default(),
            result_format: ResultFormat::Exact,
            listener: None,
            cancel: None,
            warnings: Vec::new(),
            kept_turn: None,
            defers_approvals: false,
        }
    }

    /// The same request for one more run. Input that is streamed cannot be given again.
    pub(crate) fn again(&self) -> Self {
        let stdin = self.stdin_bytes.clone().map(std::io::Cursor::new);
        Self {
            id: self.id.clone(),
            caller: self.caller.clone(),
            source: self.source.clone(),
            bytecode: self.bytecode.clone(),
            context: self.context.clone(),
            tool: self.tool.clone(),
            script_name: self.script_name.clone(),
            arguments: self.arguments.clone(),
            inputs: self.inputs.clone(),
            stdin_size: self.stdin_size.filter(|_| stdin.is_some()),
            stdin: stdin.map(|bytes| Box::pin(bytes) as Stdin),
            stdin_bytes: self.stdin_bytes.clone(),
            files: self.files.clone(),
            listener: self.listener.clone(),
            cancel: self.cancel.clone(),
            warnings: self.warnings.clone(),
            kept_turn: None,
            ..*self
        }
    }

    /// A label that the outcome repeats.
    pub fn id(mut self, id: impl Into<Value>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Who is asking, for the audit record.
    pub fn caller(mut self, caller: impl Into<String>) -> Self {
        self.caller = Some(caller.into());
        self
    }

    /// Anything that this run's host functions should know, such as whose data they may reach.
    /// The guest never sees it.
    pub fn context(mut self, context: impl Any + Send + Sync) -> Self {
        self.context = Some(Arc::new(context));
        self
    }

    /// The name in `sys.argv[0]`, `__file__` and tracebacks. The default is `main.py`.
    pub fn script_name(mut self, name: impl Into<String>) -> Self {
        self.script_name = Some(name.into());
        self
    }

    /// The rest of `sys.argv`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(args.into_iter().map(Into::into));
        self
    }

    /// A global variable. It goes in as data and is never part of the source.
    pub fn input(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.inputs.push((name.into(), value.into()));
        self
    }

    /// The whole of standard input, which is empty by default.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = Arc::<[u8]>::from(bytes.into());
        let stdin_size = Some(bytes.len() as u64);
        Self {
            stdin_bytes: Some(bytes.clone()),
            stdin_size,
            ..self.stdin_from(std::io::Cursor::new(bytes))
        }
    }

    /// Standard input that is read as the code asks for it. Waiting counts against the time limit.
    pub fn stdin_from(mut self, reader: impl AsyncRead + Send + Sync + 'static) -> Self {
        self.stdin = Some(Box::pin(reader));
        (self.stdin_bytes, self.stdin_size) = (None, None);
        self
    }

    /// What `fstat` says of [streamed](Self::stdin_from) input that comes from a file.
    #[doc(hidden)]
    pub fn stdin_size(mut self, bytes: Option<u64>) -> Self {
        self.stdin_size = bytes;
        self
    }

    /// A file in the working directory. `name` is relative, and may have folders.
    pub fn file(mut self, name: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.into(), InputFile::Bytes(content.into())));
        self
    }

    /// A copy of one of the host's files, in the working directory.
    pub fn host_file(mut self, name: impl Into<String>, host_path: impl Into<PathBuf>) -> Self {
        self.files.push((name.into(), InputFile::Copied(host_path.into())));
        self
    }

    /// One of the host's files or folders, read-only and not copied. It must lie below one of the
    /// policy's `workspace.mount_roots`.
    pub fn mount(mut self, name: impl Into<String>, host_path: impl Into<PathBuf>) -> Self {
        self.files.push((name.into(), InputFile::Mounted(host_path.into())));
        self
    }

    /// Makes every source of randomness repeat, `os.urandom` and `secrets` included. Code that
    /// reads the clock, or whose tasks sleep, repeats only with a [fixed one](Self::fixed_clock).
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Stops the guest's clocks at `time`. Only sleeping moves them on.
    pub fn fixed_clock(mut self, time: SystemTime) -> Self {
        self.fixed_clock = Some(time);
        self
    }

    /// Tightens the policy's time limit. A looser one has no effect but a warning.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = Some(timeout);
        self
    }

    /// Tightens the policy's fuel limit.
    pub fn fuel(mut self, fuel: u64) -> Self {
        self.limits.fuel = Some(fuel);
        self
    }

    /// Tightens the policy's memory limit.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.limits.memory = Some(bytes);
        self
    }

    /// Leaves the result in the guest, which saves copying it and calling its `repr`.
    pub fn without_result(self) -> Self {
        self.result_format(ResultFormat::None)
    }

    /// Chooses what the outcome's `result` holds.
    pub fn result_format(mut self, format: ResultFormat) -> Self {
        self.result_format = format;
        self
    }

    /// Streams output, which the outcome also holds. The listener hears the first half of the
    /// output limit as it is written and the rest when the run ends. The guest waits for it, so it
    /// should not block.
    pub fn on_output(mut self, listener: impl Fn(Stream, &[u8]) + Send + Sync + 'static) -> Self {
        self.listener = Some(Arc::new(listener));
        self
    }

    /// Lets `cancel` stop the run. Dropping the run's future stops it too.
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.cancel = Some(cancel.clone());
        self
    }

    #[doc(hidden)]
    pub fn keep_turn(mut self, turn: &KeptTurn) -> Self {
        self.kept_turn = Some(turn.clone());
        self
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Inputs may be secret, so they stay out of logs.
        f.debug_struct("Request").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Source {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::File(bytes) => bytes,
        }
    }

    pub fn is_longer_than(&self, characters: u64) -> bool {
        let bytes = self.as_bytes();
        let length = bytes.len() as u64;
        length > characters
            && (length / 4 > characters
                || String::from_utf8_lossy(bytes).chars().count() as u64 > characters)
    }
}

impl Tightening {
    pub fn apply(&self, policy: &Limits, warnings: &mut Vec<String>) -> Limits {
        let mut limits = *policy;
        tighten(&mut limits.timeout, self.timeout, "timeout", format_duration, warnings);
        tighten(&mut limits.fuel, self.fuel, "fuel", |fuel| fuel.to_string(), warnings);
        tighten(&mut limits.memory, self.memory, "memory", format_size, warnings);
        limits
    }
}

fn tighten<T: Copy + Ord>(
    limit: &mut T,
    wanted: Option<T>,
    name: &str,
    show: fn(T) -> String,
    warnings: &mut Vec<String>,
) {
    match wanted {
        Some(wanted) if wanted > *limit => warnings.push(format!(
            "a request may only tighten the policy, so {name} stays at {}, not {}",
            show(*limit),
            show(wanted)
        )),
        Some(wanted) => *limit = wanted,
        None => {}
    }
}
