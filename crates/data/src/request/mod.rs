//! Code to run, and everything that it is given.
//!
//! - Assumes: paths of the host come only from the application's own calls.
//! - Does not trust: the program. Its limits can only tighten the policy's.

mod attachments;
mod json;
pub mod named;
mod options;
mod program;
mod stdin;

use std::any::Any;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::io::AsyncRead;

pub use attachments::{Asker, Attachments, Context};
pub use json::Fields;
pub use json::InvalidRequest;
pub(crate) use json::{files_of, with_limits};
pub use options::ResultFormat;
pub use options::{Options, Tightening};
pub use program::{Bytecode, Code, InputFile, Language, Program, SandboxId, Source};
pub use stdin::Stdin;

use super::stream::Stream;
use super::value::Value;
use wardian_base::Cancel;
use wardian_base::turns::KeptTurn;

/// Code to run, and everything that it is given.
#[must_use]
pub struct Request {
    #[doc(hidden)]
    pub id: Option<Value>,
    #[doc(hidden)]
    pub program: Program,
    #[doc(hidden)]
    pub options: Options,
    #[doc(hidden)]
    pub attachments: Attachments,
    /// About how it was read, for its outcome.
    #[doc(hidden)]
    pub warnings: Vec<String>,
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

    /// A bash script. It runs in process if the policy has the bundle `unix`. Otherwise the policy must
    /// grant the microVM, and the feature `microvm` be on.
    pub fn shell(script: impl Into<String>) -> Self {
        let mut request = Self::new(script);
        request.program.code.language = Language::Shell;
        request
    }

    fn with_source(source: Source) -> Self {
        Self {
            id: None,
            program: Program::new(source),
            options: Options::default(),
            attachments: Attachments::default(),
            warnings: Vec::new(),
        }
    }

    /// The same request for one more run.
    #[doc(hidden)]
    pub fn again(&self) -> Self {
        Self {
            id: self.id.clone(),
            program: self.program.again(),
            options: self.options,
            // A turn that is kept would keep the next run from getting one.
            attachments: Attachments { kept_turn: None, ..self.attachments.clone() },
            warnings: self.warnings.clone(),
        }
    }

    /// A label that the outcome repeats.
    pub fn id(mut self, id: impl Into<Value>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Who is asking, for the audit record.
    pub fn caller(mut self, caller: impl Into<String>) -> Self {
        self.attachments.caller = Some(caller.into());
        self
    }

    /// Anything that this run's host functions should know, such as whose data they may reach.
    /// The guest never sees it.
    pub fn context(mut self, context: impl Any + Send + Sync) -> Self {
        self.attachments.context = Some(Arc::new(context));
        self
    }

    /// The name in `sys.argv[0]`, `__file__` and tracebacks. The default is `main.py`.
    pub fn script_name(mut self, name: impl Into<String>) -> Self {
        self.program.code.script_name = Some(name.into());
        self
    }

    /// The rest of `sys.argv`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.program.code.arguments.extend(args.into_iter().map(Into::into));
        self
    }

    /// A global variable. It goes in as data and is never part of the source.
    pub fn input(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.program.inputs.push((name.into(), value.into()));
        self
    }

    /// The whole of standard input, which is empty by default.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.program.stdin = Stdin::whole(bytes.into().into());
        self
    }

    /// Standard input that is read as the code asks for it. Waiting counts against the time limit.
    pub fn stdin_from(mut self, reader: impl AsyncRead + Send + Sync + 'static) -> Self {
        self.program.stdin = Stdin::streamed(reader);
        self
    }

    /// What `fstat` says of [streamed](Self::stdin_from) input that comes from a file.
    pub fn stdin_size(mut self, bytes: Option<u64>) -> Self {
        self.program.stdin.size = bytes;
        self
    }

    /// A file in the working directory. `name` is relative, and may have folders.
    pub fn file(mut self, name: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        self.program.files.push((name.into(), InputFile::Bytes(content.into())));
        self
    }

    /// A copy of one of the host's files, in the working directory.
    pub fn host_file(mut self, name: impl Into<String>, host_path: impl Into<PathBuf>) -> Self {
        self.program.files.push((name.into(), InputFile::Copied(host_path.into())));
        self
    }

    /// One of the host's files or folders, read-only and not copied. It must lie below one of the
    /// policy's `workspace.mount_roots`.
    pub fn mount(mut self, name: impl Into<String>, host_path: impl Into<PathBuf>) -> Self {
        self.program.files.push((name.into(), InputFile::Mounted(host_path.into())));
        self
    }

    /// Makes every source of randomness repeat, `os.urandom` and `secrets` included. Code that
    /// reads the clock, or whose tasks sleep, repeats only with a [fixed one](Self::fixed_clock).
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = Some(seed);
        self
    }

    /// Stops the guest's clocks at `time`. Only sleeping moves them on.
    pub fn fixed_clock(mut self, time: SystemTime) -> Self {
        self.options.fixed_clock = Some(time.max(SystemTime::UNIX_EPOCH));
        self
    }

    /// Tightens the policy's time limit. A looser one has no effect but a warning.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.limits.timeout = Some(timeout);
        self
    }

    /// Tightens the policy's fuel limit.
    pub fn fuel(mut self, fuel: u64) -> Self {
        self.options.limits.fuel = Some(fuel);
        self
    }

    /// Tightens the policy's memory limit.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.options.limits.memory = Some(bytes);
        self
    }

    /// Leaves the result in the guest, which saves copying it and calling its `repr`.
    pub fn without_result(self) -> Self {
        self.result_format(ResultFormat::None)
    }

    /// Chooses what the outcome's `result` holds.
    pub fn result_format(mut self, format: ResultFormat) -> Self {
        self.options.result_format = format;
        self
    }

    /// Streams output, which the outcome also holds. The listener hears the first half of the
    /// output limit as it is written and the rest when the run ends. The guest waits for it, so it
    /// should not block.
    pub fn on_output(mut self, listener: impl Fn(Stream, &[u8]) + Send + Sync + 'static) -> Self {
        self.attachments.listener = Some(Arc::new(listener));
        self
    }

    /// Lets `cancel` stop the run. Dropping the run's future stops it too.
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.attachments.cancel = Some(cancel.clone());
        self
    }

    /// Has the run count against the sandbox's concurrency until `turn` is dropped too.
    pub fn keep_turn(mut self, turn: &KeptTurn) -> Self {
        self.attachments.kept_turn = Some(turn.clone());
        self
    }

    /// Sets the caller, the context, the listener and the rest of them at once.
    pub fn attach(mut self, attachments: Attachments) -> Self {
        self.attachments = attachments;
        self
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Inputs may be secret, so they stay out of logs.
        f.debug_struct("Request").field("id", &self.id).finish_non_exhaustive()
    }
}
