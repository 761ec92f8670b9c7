//! The request and the reply of one call. `run.c` and `reply.c` in the shim are the other side.
//!
//! - Assumes: the guest speaks one of `PROTOCOL_VERSIONS`.
//! - Does not trust: all of a reply.

use super::functions::Bindings;
use super::job::{End, Job};
use super::settings::Settings;
use super::work::{Dialect, Script, Work};
use wardian_base::headroom;
use wardian_data::policy::Limits;
use wardian_data::value::check_objects;
use wardian_data::value::wire::{Reader, WireError, Writer};
use wardian_data::{Failure, Outcome, ResultFormat, Source, Status, Value};

/// Those that this host speaks. A guest says which one it was built for.
pub const PROTOCOL_VERSIONS: [u32; 1] = [1];

const WANT_RESULT: i64 = 1;
const STAY_ALIVE: i64 = 2;
const ONLY_COMPILE: i64 = 4;
const NEW_ENTROPY: i64 = 8;
const MAP_ROWS: i64 = 16;
const LIKE_A_NOTEBOOK: i64 = 32;

/// Room for a traceback, or for warnings, whatever the limit on values is.
const TEXT_BYTES: u64 = 256 << 10;

impl Job {
    /// The request for a guest that has `functions`. The inner error says why it cannot be sent.
    pub fn encode(
        &self,
        script: &Script,
        functions: Option<&Bindings>,
    ) -> wardian_base::Result<Result<Vec<u8>, String>> {
        let input_bytes = script.inputs.as_ref().map_or(0, Vec::len);
        headroom::require(
            3 * (input_bytes + script.code.source.as_bytes().len()),
            "send the request",
        )?;
        Ok(self.frame(script, functions))
    }

    fn frame(&self, script: &Script, functions: Option<&Bindings>) -> Result<Vec<u8>, String> {
        let mut writer = Writer::new();
        writer.tuple(8);
        writer.int(self.flags());
        writer.int(self.order.limits.value.cast_signed());
        match &script.code.source {
            Source::Text(text) => writer.str(text),
            Source::File(bytes) => writer.bytes(bytes),
        }
        let continuation = self.start.continuation();
        match (&script.code.script_name, &self.end) {
            (Some(name), _) => writer.str(&format!("/work/{name}")),
            // Compiled code already has its file name.
            (None, End::Keep(_)) if script.code.bytecode.is_none() && continuation.is_some() => {
                writer.str(&format!("<cell {}>", continuation.map_or(0, |it| it.cell)))
            }
            (None, _) => writer.str("/work/main.py"),
        }
        writer.encoded(script.inputs.as_ref()?);
        match &script.code.bytecode {
            Some(bytecode) => writer.bytes(&bytecode.bytes),
            None => writer.none(),
        }
        // A session keeps its functions, and whatever its code has since put in their place.
        let known = continuation.map_or(0, |it| it.known_functions);
        match functions {
            Some(functions) => functions.write(known, &mut writer),
            None => writer.none(),
        }
        self.write_settings(script, &mut writer)?;
        Ok(writer.finish())
    }

    fn flags(&self) -> i64 {
        let mut flags = match self.order.work {
            Work::Compile(_) => ONLY_COMPILE,
            Work::Map(..) => MAP_ROWS,
            Work::Run(ref script) if may_be_for_a_notebook(script) => LIKE_A_NOTEBOOK,
            _ => 0,
        };
        if self.order.options.result_format != ResultFormat::None {
            flags |= WANT_RESULT;
        }
        if let End::Keep(_) = self.end {
            flags |= STAY_ALIVE;
        }
        if self.start.continuation().is_some_and(|it| it.needs_entropy) {
            flags |= NEW_ENTROPY;
        }
        flags
    }

    fn write_settings(&self, script: &Script, writer: &mut Writer) -> Result<(), String> {
        let mut own = Settings::new();
        if script.code.script_name.is_some() || !script.code.arguments.is_empty() {
            own.push(("arguments", script.code.arguments.clone().into()));
        }
        if let Work::Case(_, trial) = &self.order.work {
            own.extend(trial.groundwork.settings(trial.task.role()));
            own.extend(trial.task.settings());
        }
        if self.start.continuation().is_some_and(|it| it.renews_input) {
            own.push(("new_input", true.into()));
        }
        let count = own.len() + self.settings.len();
        if count == 0 {
            writer.none();
            return Ok(());
        }
        writer.dict(count);
        let limit = self.order.limits.value.max(TEXT_BYTES);
        for (name, value) in own.iter().chain(&self.settings) {
            writer.str(name);
            // The guest's memory bounds code.
            let limit = if ["prelude", "test"].contains(name) { u32::MAX.into() } else { limit };
            writer.value(value, limit).map_err(|why| match *name {
                "call" => format!("the list of the call's arguments {why}"),
                _ => format!("the list of {name} {why}"),
            })?;
        }
        Ok(())
    }
}

/// A wrong yes costs only time.
fn may_be_for_a_notebook(script: &Script) -> bool {
    let (Source::Text(text), Dialect::Notebook) = (&script.code.source, script.dialect) else {
        return false;
    };
    let is_magic = |line: &str| line.trim_start().starts_with(['%', '!']) || line.contains("= !");
    text.contains("display") || text.lines().any(is_magic)
}

/// How the guest says that it ended. It can lie, but only about its own run.
pub struct ClaimedOutcome {
    pub outcome: Outcome,
    pub need: Option<Need>,
}

/// What a guest lacks, if that is why it ran none of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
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
                outcome.result = Some(result);
                outcome.result_repr = Some(repr);
                (outcome.truncated, outcome.cut.result) = (truncated, truncated);
                outcome
            }
            (Some(EXITED), Value::Int(code), ..) => Outcome::exited(code as i32),
            (Some(ending), Value::Str(type_name), Value::Str(message), Value::Str(traceback)) => {
                let mut failure = Failure::new(&type_name, message);
                failure.traceback = traceback;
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
    let mut outcome = Outcome::new(status);
    outcome.error = Some(failure);
    Ok(outcome)
}
