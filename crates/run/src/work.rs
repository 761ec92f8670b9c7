//! What a call is to do.
//!
//! - Assumes: its limits are the policy's, tightened by the request.
//! - Does not trust: the inputs' size and depth.

use std::sync::{Arc, Mutex};

use super::functions::OpenCalls;
use super::rows::Rows;
use super::suspension::Suspension;
use super::trial::Trial;
use wardian_base::units::format_size;
use wardian_data::policy::Limits;
use wardian_data::value::wire::{WireError, Writer};
use wardian_data::{Attachments, Code, InputFile, Language, Options, Program, Stdin, Value};

/// All that the caller decides about a call.
pub struct Order {
    pub work: Work,
    pub options: Options,
    pub limits: Limits,
    pub attachments: Attachments,
}

pub enum Work {
    /// Runs Python as a script, and gives the value of its last line.
    Run(Script),
    /// Parses and checks Python, and gives its bytecode. None of it runs.
    Compile(Script),
    /// Runs Python once for each row, each with limits of its own. The rows share an interpreter,
    /// and those that are left when it ends go to another job.
    Map(Script, Arc<Mutex<Rows>>),
    /// Runs Python for one case of a judge.
    Case(Script, Trial),
    /// Runs a script of bash. A session keeps its files and its environment.
    Command(Script),
    /// Runs a suspended call again from its journal, and then lets it go on.
    Resume(Resumption),
}

/// A program that waits for its turn. It holds about as many bytes as the request's JSON.
pub struct Script {
    pub code: Code,
    pub files: Vec<(String, InputFile)>,
    pub has_inputs: bool,
    pub dialect: Dialect,
    /// Encoded, which takes a sixth of the memory. The error says why they cannot be sent.
    pub(super) inputs: Result<Vec<u8>, String>,
}

/// Whether a run may use the habits of a notebook, such as `%time` and `display`.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Notebook,
    Plain,
}

impl Script {
    /// The text for bash. The error says why it cannot be run.
    pub fn command(&self) -> Result<String, String> {
        if self.has_inputs {
            return Err(
                "a shell command takes no inputs; give it arguments, files or standard input"
                    .into(),
            );
        }
        let text = String::from_utf8_lossy(self.code.source.as_bytes());
        if text.contains('\0') || self.code.arguments.iter().any(|one| one.contains('\0')) {
            return Err("a shell command and its arguments cannot have a NUL in them".into());
        }
        // To bash, a byte order mark and the carriage return of a CRLF would be parts of words.
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }
}

pub struct Resumption {
    pub suspension: Arc<Suspension>,
    /// Its calls of host functions, as they stand after the answers.
    pub calls: OpenCalls,
}

impl Work {
    /// `Run` or `Command`, as its language is.
    pub fn run(script: Script) -> Self {
        match script.code.language {
            Language::Python => Self::Run(script),
            Language::Shell => Self::Command(script),
        }
    }

    /// A call that is resumed has its script in its journal.
    pub fn script(&self) -> Option<&Script> {
        match self {
            Self::Run(script)
            | Self::Compile(script)
            | Self::Map(script, _)
            | Self::Case(script, _)
            | Self::Command(script) => Some(script),
            Self::Resume(_) => None,
        }
    }

    /// Where it stopped, if it has begun before.
    pub fn resumed(&self) -> Option<&Suspension> {
        match self {
            Self::Resume(resumption) => Some(&resumption.suspension),
            _ => None,
        }
    }

    /// Whether its request had files, in this part or in the first.
    pub fn has_brought_files(&self) -> bool {
        match self {
            Self::Resume(resumption) => resumption.suspension.place.brought_files,
            _ => self.script().is_some_and(|script| !script.files.is_empty()),
        }
    }
}

impl Script {
    /// Its inputs with other code, for an instance that has its files already.
    pub fn with_code(&self, code: Code) -> Self {
        let Self { has_inputs, dialect, .. } = *self;
        Self { code, files: Vec::new(), has_inputs, dialect, inputs: self.inputs.clone() }
    }

    /// Standard input comes apart, since reading uses it up.
    pub fn new(program: Program, limits: &Limits) -> (Self, Stdin) {
        let Program { code, inputs, files, stdin } = program;
        let has_inputs = !inputs.is_empty();
        let inputs = encode_inputs(&inputs, limits.value);
        let is_a_cell = code.script_name.is_none() && code.bytecode.is_none();
        let dialect = if is_a_cell { Dialect::Notebook } else { Dialect::Plain };
        (Self { code, files, has_inputs, dialect, inputs }, stdin)
    }
}

fn encode_inputs(inputs: &[(String, Value)], limit: u64) -> Result<Vec<u8>, String> {
    let mut writer = Writer::new();
    writer.dict(inputs.len());
    let start = writer.len();
    for (name, value) in inputs {
        writer.str(name);
        let room = limit.saturating_sub((writer.len() - start) as u64);
        writer.value(value, room).map_err(|why| match why {
            WireError::TooLarge => {
                format!("the inputs are larger than limits.value, {}", format_size(limit))
            }
            other => format!("the input {name:?} {other}"),
        })?;
    }
    Ok(writer.finish())
}
