//! The request and the reply of one call. `run.c` and `reply.c` in the shim are the other side.
//!
//! - Assumes: the guest speaks one of `PROTOCOL_VERSIONS`.
//! - Does not trust: all of a reply.

use super::job::{Continuation, Job};
use crate::base::headroom;
use crate::data::policy::Limits;
use crate::data::value::check_objects;
use crate::data::value::wire::{Reader, WireError, Writer};
use crate::data::{Failure, Outcome, ResultFormat, Source, Status, Value};

/// Those that this host speaks. A guest says which one it was built for.
pub(crate) const PROTOCOL_VERSIONS: [u32; 1] = [1];

const WANT_RESULT: i64 = 1;
const STAY_ALIVE: i64 = 2;
const ONLY_COMPILE: i64 = 4;
const NEW_ENTROPY: i64 = 8;
const MAP_ROWS: i64 = 16;

/// Room for a traceback, or for warnings, whatever the limit on values is.
const TEXT_BYTES: u64 = 256 << 10;

impl Job {
    /// The inner error says why the request cannot be sent.
    pub fn encode(&self) -> crate::base::Result<Result<Vec<u8>, String>> {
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
            flag(request.result_format != ResultFormat::None, WANT_RESULT)
                | flag(self.rows.is_some(), MAP_ROWS)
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
        let defined = continuation.and_then(|c| c.functions.as_ref()).map_or(0, |known| known.1);
        match &self.host_calls {
            Some(host_calls) => host_calls.bindings.write(defined, &mut writer),
            None => writer.none(),
        }
        if self.settings.is_empty() {
            writer.none();
        } else {
            writer.dict(self.settings.len());
            for (name, value) in &self.settings {
                writer.str(name);
                writer.value(value, limit.max(TEXT_BYTES)).map_err(|why| match *name {
                    "call" => format!("the list of the call's arguments {why}"),
                    _ => format!("the list of {name} {why}"),
                })?;
            }
        }
        Ok(writer.finish())
    }
}

/// How the guest says that it ended. It can lie, but only about its own run.
pub(crate) struct ClaimedOutcome {
    pub outcome: Outcome,
    pub need: Option<Need>,
}

/// What a guest lacks, if that is why it ran none of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    Microvm,
}

const FINISHED: i64 = 0;
const RAISED: i64 = 1;
const EXITED: i64 = 2;
const OUT_OF_MEMORY: i64 = 3;
const REJECTED: i64 = 4;
const NEEDS_MICROVM: i64 = 5;

impl ClaimedOutcome {
    pub fn decode(frame: &[u8], limits: &Limits) -> Result<Self, WireError> {
        let mut reader = Reader(frame);
        // A saved session's guest may be one that gives no position.
        let length @ 5..=6 = reader.tuple()? else { return Err(WireError::Malformed) };
        let ending = reader.value(8)?.as_i64();
        let largest = limits.value + TEXT_BYTES;
        let from_first = reader.0;
        let first = reader.value(largest)?;
        let first_frame = &from_first[..from_first.len() - reader.0.len()];
        let second = reader.plain_value(largest)?;
        let mut outcome = match (ending, first, second, reader.plain_value(largest)?) {
            (Some(FINISHED), _, Value::None, _) => Outcome::new(Status::Ok),
            (Some(FINISHED), result, Value::Str(repr), Value::Bool(truncated)) => {
                let mut outcome = Outcome::new(Status::Ok);
                (outcome.result, outcome.result_repr) = (Some(result), Some(repr));
                (outcome.truncated, outcome.cut.result) = (truncated, truncated);
                outcome
            }
            (Some(EXITED), Value::Int(code), ..) => Outcome::exited(code as i32),
            (Some(ending), Value::Str(type_name), Value::Str(message), Value::Str(traceback)) => {
                let failure = Failure { traceback, ..Failure::new(&type_name, message) };
                failed(ending, failure, limits)?
            }
            _ => return Err(WireError::Malformed),
        };
        let Value::List(warnings) = reader.value(TEXT_BYTES)? else {
            return Err(WireError::Malformed);
        };
        outcome.warnings = warnings.iter().filter_map(Value::as_str).map(String::from).collect();
        if let Some(result) = &outcome.result
            && let Err(why) = check_objects(first_frame, limits.value, "limits.value")
        {
            outcome.summarize_result(result.container_name().unwrap_or("object"), &why);
        }
        if length == 6
            && let (Value::Tuple(position), Some(error)) = (reader.value(64)?, &mut outcome.error)
        {
            let number =
                |at: usize| position.get(at)?.as_i64()?.try_into().ok().filter(|it| *it > 0);
            (error.line, error.column) = number(0).zip(number(1)).unzip();
        }
        Ok(Self { outcome, need: (ending == Some(NEEDS_MICROVM)).then_some(Need::Microvm) })
    }
}

fn failed(ending: i64, failure: Failure, limits: &Limits) -> Result<Outcome, WireError> {
    let status = match ending {
        RAISED => Status::Exception,
        REJECTED | NEEDS_MICROVM => Status::Rejected,
        OUT_OF_MEMORY => {
            return Ok(Outcome::out_of_memory(limits).raised_at(Some(failure)));
        }
        _ => return Err(WireError::Malformed),
    };
    Ok(Outcome { error: Some(failure), ..Outcome::new(status) })
}
