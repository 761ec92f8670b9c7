//! The request and the reply of one call. `guest-python/shim/run.c` is the other side.

use std::sync::Arc;

use super::pages::Pages;
use crate::audit::Progress;
use crate::budget::Budget;
use crate::function::Door;
use crate::outcome::Failure;
use crate::policy::Limits;
use crate::process::headroom;
use crate::request::Source;
use crate::units::format_size;
use crate::value::wire::{Reader, WireError, Writer};
use crate::{Outcome, Request, Status, Value};

const WANT_RESULT: i64 = 1;
const STAY_ALIVE: i64 = 2;
const ONLY_COMPILE: i64 = 4;
const NEW_ENTROPY: i64 = 8;

/// Room for a traceback, or for warnings, whatever the limit on values is.
const TEXT_BYTES: u64 = 256 << 10;

/// A request, with what the guest needs to know beyond it.
pub(crate) struct Job {
    /// Without its inputs.
    pub request: Request,
    /// Encoded at once, which takes a sixth of the memory while the job waits. The error says why
    /// they cannot be sent.
    inputs: Result<Vec<u8>, String>,
    pub has_inputs: bool,
    pub progress: Progress,
    pub limits: Limits,
    /// For the prelude's `configure`. With none, the call never leaves C.
    pub settings: Vec<(&'static str, Value)>,
    pub door: Option<Door>,
    pub only_compiles: bool,
    pub continuation: Option<Continuation>,
}

/// Makes a call start where another ended, and leave the interpreter running.
pub(crate) struct Continuation {
    pub pages: Arc<Pages>,
    /// Counted from 1.
    pub cell: u32,
    pub needs_entropy: bool,
    pub session: Arc<str>,
    /// What the new pages count against.
    pub budget: Budget,
}

impl Job {
    pub fn new(mut request: Request, limits: Limits, progress: Progress) -> Self {
        let given = std::mem::take(&mut request.inputs);
        let (inputs, has_inputs) = (encode_inputs(&given, limits.value), !given.is_empty());
        let mut settings = Vec::new();
        if request.script_name.is_some() || !request.arguments.is_empty() {
            settings.push(("arguments", request.arguments.clone().into()));
        }
        Self {
            request,
            inputs,
            has_inputs,
            progress,
            limits,
            settings,
            door: None,
            only_compiles: false,
            continuation: None,
        }
    }

    /// The inner error says why the request cannot be sent.
    pub fn encode(&self) -> crate::Result<Result<Vec<u8>, String>> {
        let bytes = self.inputs.as_ref().map_or(0, Vec::len) + self.request.source.as_bytes().len();
        headroom::require(3 * bytes, "send the request")?;
        Ok(self.frame())
    }

    fn frame(&self) -> Result<Vec<u8>, String> {
        let (request, limit) = (&self.request, self.limits.value);
        let flag = |set: bool, flag: i64| if set { flag } else { 0 };
        let mut writer = Writer::new();
        writer.tuple(8);
        let continuation = self.continuation.as_ref();
        writer.int(
            flag(request.wants_result, WANT_RESULT)
                | flag(continuation.is_some(), STAY_ALIVE)
                | flag(self.only_compiles, ONLY_COMPILE)
                | flag(continuation.is_some_and(|c| c.needs_entropy), NEW_ENTROPY),
        );
        writer.int(limit.cast_signed());
        match &request.source {
            Source::Text(text) => writer.str(text),
            Source::File(bytes) => writer.bytes(bytes),
        }
        match (&request.script_name, continuation) {
            (Some(name), _) => writer.str(&format!("/work/{name}")),
            // Compiled code already has its file name.
            (None, Some(Continuation { cell, .. })) if request.bytecode.is_none() => {
                writer.str(&format!("<cell {cell}>"))
            }
            (None, _) => writer.str("/work/main.py"),
        }

        writer.encoded(self.inputs.as_ref()?);
        match &request.bytecode {
            Some(bytecode) => writer.bytes(&bytecode.bytes),
            None => writer.none(),
        }
        // A session keeps its functions, and whatever its code has since put in their place.
        match self.door.as_ref().filter(|_| continuation.is_none_or(|c| c.pages.memory_bytes == 0))
        {
            Some(Door { registry, .. }) => {
                writer.tuple(1 + registry.functions.len());
                writer.int(registry.limits.size.cast_signed());
                registry.functions.iter().for_each(|function| writer.str(&function.name));
            }
            None => writer.none(),
        }
        if self.settings.is_empty() {
            writer.none();
        } else {
            writer.dict(self.settings.len());
            for (name, value) in &self.settings {
                writer.str(name);
                writer
                    .value(value, limit.max(TEXT_BYTES))
                    .map_err(|why| format!("the list of {name} {why}"))?;
            }
        }
        Ok(writer.finish())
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

/// How the guest says that it ended. It can lie, but only about its own run.
pub(crate) struct Reply(pub Outcome);

impl Reply {
    pub fn decode(frame: &[u8], limits: &Limits) -> Result<Self, WireError> {
        let mut reader = Reader(frame);
        reader.tuple(5)?;
        let ending = reader.value(8)?.as_i64();
        let largest = limits.value + TEXT_BYTES;
        let (first, second) = (reader.value(largest)?, reader.plain_value(largest)?);
        let mut outcome = match (ending, first, second, reader.plain_value(largest)?) {
            (Some(0), _, Value::None, _) => Outcome::new(Status::Ok),
            (Some(0), result, Value::Str(repr), Value::Bool(truncated)) => Outcome {
                result: Some(result),
                result_repr: Some(repr),
                truncated,
                ..Outcome::new(Status::Ok)
            },
            (Some(2), Value::Int(code), ..) => Outcome::exited(code as i32),
            (Some(ending), Value::Str(type_name), Value::Str(message), Value::Str(traceback)) => {
                let failure = Failure { type_name, message, traceback };
                failed(ending, failure, limits)?
            }
            _ => return Err(WireError::Malformed),
        };
        let Value::List(warnings) = reader.value(TEXT_BYTES)? else {
            return Err(WireError::Malformed);
        };
        outcome.warnings = warnings.iter().filter_map(Value::as_str).map(String::from).collect();
        Ok(Self(outcome))
    }
}

fn failed(ending: i64, failure: Failure, limits: &Limits) -> Result<Outcome, WireError> {
    let status = match ending {
        1 => Status::Exception,
        4 => Status::Rejected,
        3 => return Ok(Outcome::out_of_memory(limits).with_traceback(failure.traceback)),
        _ => return Err(WireError::Malformed),
    };
    Ok(Outcome { error: Some(failure), ..Outcome::new(status) })
}
