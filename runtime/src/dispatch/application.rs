//! Runs one of the application's tools.
//!
//! - Assumes: the arguments have passed the tool's schema.
//! - Does not trust: that it returns in time, or with what its output schema says.

use std::time::Instant;
use wardian_formats::text::{cut, json_text};

use jsonschema::Validator;

use super::call::ToolCall;
use super::content::{Content, would_be_rounded};
use crate::sandbox::{Attempt, Sandbox};
use wardian_base::Result;
use wardian_data::{Outcome, Status, Value};
use wardian_run::functions::{Function, FunctionError, Invoked, Origin, Worker};
use wardian_run::{Deadline, Stop};

pub(super) struct Application {
    pub function: Function,
    pub output: Option<Validator>,
}

impl Application {
    pub async fn run(
        &self,
        sandbox: &Sandbox,
        call: &ToolCall,
        attempt: Attempt,
        arguments: Value,
    ) -> Result<Content> {
        let worker = Worker::new(None);
        let policy = sandbox.policy();
        let Value::Dict(pairs) = arguments else {
            unreachable!("arguments are checked to be an object")
        };
        let kwargs = pairs
            .into_iter()
            .map(|(name, value)| (name.as_str().unwrap_or_default().into(), value))
            .collect();

        let started = *attempt.progress.facts().started.insert(Instant::now());
        let deadline =
            Deadline::new(started, policy.limits.timeout, call.attachments.cancel.clone());
        let origin = Origin {
            registry: sandbox.0.functions.clone(),
            attachments: call.attachments.clone(),
            progress: attempt.progress.clone(),
            deadline: deadline.clone(),
        };
        let asked = origin.tool_call(&self.function, kwargs, &worker, policy.tools.output);
        let invoking = sandbox.0.functions.invoke(&worker, &self.function, asked);
        let limit = policy.tools.output as usize;
        let verdict = deadline.wait(invoking).await.and_then(|verdict| verdict);
        // An async function can keep the thread past the deadline.
        let ended = match verdict.and_then(|verdict| deadline.check().map(|_| verdict)) {
            Ok(Invoked::Returned(value)) => self
                .present(value, limit)
                .map_err(|why| Outcome::failed(Status::Exception, "InvalidOutput", why)),
            Ok(Invoked::Raised(error)) => {
                Err(Outcome::failed(Status::Exception, &error.type_name, error.message))
            }
            Ok(Invoked::Refused(error)) => Err(Outcome::forbidden(error.message)),
            Ok(Invoked::Waits(kind)) => {
                let why = "a tool cannot wait";
                Err(Outcome::forbidden(
                    FunctionError::cannot_wait(&self.function.name, kind, why).message,
                ))
            }
            Err(Stop::Host(error)) => {
                return attempt.finish(Err(error)).map(|_| Content::default());
            }
            Err(Stop::Timeout) => Err(Outcome::timed_out(policy.limits.timeout)),
            Err(Stop::Cancelled) => Err(Outcome::cancelled()),
            Err(other) => {
                Err(Outcome::failed(Status::Crashed, "HostFunctionPanic", other.to_string()))
            }
        };
        let mut outcome = ended.as_ref().err().cloned().unwrap_or_else(|| Outcome::new(Status::Ok));
        outcome.usage = attempt.progress.facts().usage_so_far();
        attempt.finish(Ok(outcome))?;
        Ok(ended.unwrap_or_else(|failed| {
            Content::error(cut(&failed.error.map(|e| e.to_string()).unwrap_or_default(), limit))
        }))
    }

    fn present(&self, value: Value, limit: usize) -> Result<Content, &'static str> {
        let value = value.with_lists_for_tuples();
        let json = value.as_json().and_then(|json| serde_json::to_value(json).ok());
        let json = json.ok_or("the tool's result is not something that JSON can hold")?;
        if self.output.as_ref().is_some_and(|schema| !schema.is_valid(&json)) {
            return Err("the tool's result does not match its output schema");
        }
        let text = value.as_str().map_or_else(|| json_text(&value), String::from);
        match value {
            // Some clients show only the structured form, which an output schema makes a duty.
            Value::Dict(_)
                if text.len() <= limit && (self.output.is_some() || !would_be_rounded(&value)) =>
            {
                Ok(Content::object(value))
            }
            _ if text.len() > limit && self.output.is_some() => {
                Err("the tool's result is larger than the policy's tools.output")
            }
            _ => Ok(Content { text: cut(&text, limit), ..Content::default() }),
        }
    }
}
