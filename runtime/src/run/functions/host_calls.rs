//! Takes a guest's call through the limits, the approval and the log, to the function and back.
//!
//! - Assumes: the caller races each call against the deadline.
//! - Does not trust: the function's index, the frame, and the number of calls.

use std::sync::Arc;
use std::time::Instant;

use super::registry::{Registry, Verdict};
use super::worker::Worker;
use super::{Call, Function, FunctionError};
use crate::base::hash::sha256_hex;
use crate::base::units::format_size;
use crate::data::value::wire::{Reader, WireError, Writer};
use crate::data::{Context, Request, Value};
use crate::run::progress::{LoggedCall, Progress};
use crate::run::stop::Stop;

/// One run's access to the functions.
pub(crate) struct HostCalls {
    pub registry: Arc<Registry>,
    caller: Option<String>,
    context: Option<Context>,
    progress: Progress,
    calls: u32,
    worker: Worker,
}

impl HostCalls {
    pub fn new(
        registry: Arc<Registry>,
        request: &Request,
        session: Option<Arc<str>>,
        progress: Progress,
    ) -> Self {
        let (caller, context) = (request.caller.clone(), request.context.clone());
        Self { registry, caller, context, progress, calls: 0, worker: Worker::new(session) }
    }

    /// `frame` is `(args, kwargs)`. The answer is `(None, value)` or `(exception's type, message)`.
    pub async fn answer(&mut self, index: u32, frame: &[u8]) -> Result<Vec<u8>, Stop> {
        let registry = self.registry.clone();
        let unknown = || Stop::Misbehaved("it called a function that does not exist".into());
        let function = registry.functions.get(index as usize).ok_or_else(unknown)?;
        let limits = &registry.limits;
        let beyond_size = |what: &str, why| {
            let (name, size) = (&function.name, format_size(limits.size));
            let why = match why {
                WireError::TooLarge => format!("is larger than functions.size, {size}"),
                other => other.to_string(),
            };
            FunctionError::new("ValueError", format!("{what} {name}() {why}"))
        };

        let answer = if self.calls >= limits.calls {
            let message = format!(
                "the run reached its limit of {} host calls; functions.calls in the policy raises it",
                limits.calls
            );
            Err(FunctionError::new("HostError", message))
        } else {
            self.calls += 1;
            let started = self.log_start(function, frame);
            let verdict = match self.decode(function, frame) {
                Ok(call) => registry.invoke(&self.worker, function, call).await,
                Err(why) => Ok(Verdict::Refused(beyond_size("the call of", why))),
            };
            let (result, answer) = match verdict {
                Ok(Verdict::Returned(value)) => ("ok", Ok(Ok(value))),
                Ok(Verdict::Raised(error)) => ("error", Ok(Err(error))),
                Ok(Verdict::Refused(error)) => ("refused", Ok(Err(error))),
                Err(stop) => ("panic", Err(stop)),
            };
            self.log_end(result, started);
            answer?
        };

        let encoded = answer.and_then(|value| {
            let mut writer = Writer::new();
            writer.tuple(2);
            writer.none();
            writer.value(&value, limits.size).map_err(|why| beyond_size("the result of", why))?;
            Ok(writer.finish())
        });
        Ok(encoded.unwrap_or_else(|error| {
            let mut writer = Writer::new();
            writer.tuple(2);
            for text in [&error.type_name, &error.message] {
                writer.str(&text[..text.floor_char_boundary(32 << 10)]);
            }
            writer.finish()
        }))
    }

    fn decode(&self, function: &Function, frame: &[u8]) -> Result<Call, WireError> {
        let Value::Tuple(parts) = Reader(frame).value(self.registry.limits.size)? else {
            return Err(WireError::Malformed);
        };
        let Ok([Value::Tuple(args), Value::Dict(pairs)]) = <[Value; 2]>::try_from(parts) else {
            return Err(WireError::Malformed);
        };
        // With a name given twice, the approver and the function could each pick another value.
        let mut names = std::collections::HashSet::new();
        if !pairs.iter().all(|(name, _)| name.as_str().is_some_and(|name| names.insert(name))) {
            return Err(WireError::Malformed);
        }
        let named =
            |(name, value): (Value, Value)| (name.as_str().unwrap_or_default().to_owned(), value);
        let (name, caller, context) =
            (function.name.clone(), self.caller.clone(), self.context.clone());
        let (kwargs, nesting) = (pairs.into_iter().map(named).collect(), self.worker.nesting());
        Ok(Call { name, args, kwargs, caller, context, nesting })
    }

    fn log_start(&self, function: &Function, frame: &[u8]) -> Option<Instant> {
        let mut facts = self.progress.facts();
        let log = facts.calls.as_mut()?;
        let arguments_sha256 =
            sha256_hex(&frame[..frame.len().min(self.registry.limits.size as usize)]);
        log.push(LoggedCall {
            name: function.name.clone(),
            arguments_sha256,
            result: "unfinished",
            wall_us: None,
        });
        Some(Instant::now())
    }

    fn log_end(&self, result: &'static str, started: Option<Instant>) {
        if let Some(started) = started
            && let Some(last) = self.progress.facts().calls.as_mut().and_then(|log| log.last_mut())
        {
            (last.result, last.wall_us) = (result, Some(started.elapsed().as_micros() as u64));
        }
    }
}
