//! Takes one of a guest's calls through the approval and the log, to the function and back.
//!
//! - Assumes: the caller has counted it, and races it against the deadline.
//! - Does not trust: the frame.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use super::open_calls::{Ticket, Waiting};
use super::registry::{Invoked, Registry};
use super::worker::Worker;
use super::{Call, Function, FunctionError, Group, Member, frames};
use crate::deadline::Deadline;
use crate::entropy::random_id;
use crate::progress::{LoggedCall, Progress};
use crate::stop::Stop;
use wardian_base::hash::sha256_hex;
use wardian_data::{Attachments, Value};

/// What all of one run's calls share.
pub struct Origin {
    pub registry: Arc<Registry>,
    pub attachments: Attachments,
    pub progress: Progress,
    pub deadline: Deadline,
}

impl Origin {
    /// A model's call of one of the application's tools. It cannot wait for an asker.
    pub fn tool_call(
        &self,
        tool: &Function,
        kwargs: Vec<(String, Value)>,
        worker: &Worker,
        most_bytes: u64,
    ) -> Call {
        let call = self.call(&tool.name, Vec::new(), kwargs, worker);
        Call { defers_approval: false, most_bytes, ..call }
    }

    fn call(
        &self,
        name: &str,
        args: Vec<Value>,
        kwargs: Vec<(String, Value)>,
        worker: &Worker,
    ) -> Call {
        Call {
            name: name.into(),
            args,
            kwargs,
            caller: self.attachments.caller.clone(),
            context: self.attachments.context.clone(),
            nesting: worker.nesting(),
            end: self.deadline.end(),
            defers_approval: self.attachments.asker.is_some(),
            progress: self.progress.clone(),
            most_bytes: self.registry.limits.size,
        }
    }
}

pub(super) enum Step {
    Answered(Vec<u8>),
    Waits(Waiting),
}

pub(super) struct Invocation {
    pub origin: Arc<Origin>,
    pub ticket: Ticket,
    pub name: String,
    pub frame: Vec<u8>,
    /// The id under which the application has approved it.
    pub approved_as: Option<String>,
}

impl Invocation {
    pub async fn perform(mut self, worker: Worker) -> Result<Step, Stop> {
        let origin = self.origin.clone();
        let registry = &*origin.registry;
        let logged = self.log_start();
        let found = match self.call(registry, &worker) {
            Ok((Function { group: Some(group), .. }, call)) => {
                let member = self.member(&**group, call, logged).await;
                member.map(|(function, call)| (Cow::Owned(function), call))
            }
            found => found.map(|(function, call)| (Cow::Borrowed(function), call)),
        };
        let verdict = match found {
            Ok((function, call)) if self.approved_as.is_some() => function.run(&worker, call).await,
            Ok((function, call)) => registry.invoke(&worker, &function, call).await,
            Err(error) => Ok(Invoked::Refused(error)),
        };
        let (result, answer) = match verdict {
            Ok(Invoked::Returned(value)) => {
                ("ok", frames::returning(&self.name, &value, &registry.limits))
            }
            Ok(Invoked::Raised(error)) => ("error", Err(error)),
            Ok(Invoked::Refused(error)) => ("refused", Err(error)),
            Ok(Invoked::Waits(kind)) => {
                let id = random_id(8).map_err(Stop::Host)?;
                self.log_end(logged, "pending", Some(&id));
                let Self { ticket, name, frame, .. } = self;
                return Ok(Step::Waits(Waiting { ticket, id, kind, name, frame }));
            }
            Err(stop) => {
                self.log_end(logged, "panic", None);
                return Err(stop);
            }
        };
        self.log_end(logged, result, None);
        Ok(Step::Answered(answer.unwrap_or_else(frames::raising)))
    }

    fn call<'a>(
        &self,
        registry: &'a Registry,
        worker: &Worker,
    ) -> Result<(&'a Function, Call), FunctionError> {
        let name = &self.name;
        let function = registry.named(name).ok_or_else(|| {
            FunctionError::new("HostError", format!("{name}() is no longer a function of the host"))
        })?;
        let (args, kwargs) = frames::arguments(name, &self.frame, &registry.limits)?;
        let is_json = |value: &Value| value.clone().with_lists_for_tuples().as_json().is_some();
        if function.takes_json && !args.iter().chain(kwargs.iter().map(|it| &it.1)).all(is_json) {
            let message = format!("{name}() takes only values that JSON can hold");
            return Err(FunctionError::new("TypeError", message));
        }
        Ok((function, self.origin.call(name, args, kwargs, worker)))
    }

    /// Becomes the member's call, with the arguments that the member will get.
    async fn member(
        &mut self,
        group: &dyn Group,
        mut call: Call,
        logged: Option<(usize, Instant)>,
    ) -> Result<(Function, Call), FunctionError> {
        let name = match (self.name.split_once('.'), call.args.first()) {
            (Some((_, name)), _) => name.to_owned(),
            (None, Some(Value::Str(_))) => call.args.remove(0).as_str().unwrap_or_default().into(),
            _ => return Err(FunctionError::new("TypeError", "a tool's name must be a str")),
        };
        let Member { function, check } = group.member(name, call.time_left()).await?;
        (self.name, call.name) = (function.name.clone(), function.name.clone());
        self.log(logged, |entry| entry.name = self.name.clone());
        call.kwargs = check(&std::mem::take(&mut call.args), call.kwargs)?;
        let frame = frames::calling(&self.name, &call.kwargs, &self.origin.registry.limits)?;
        // The tool's schema may have changed while the person was thinking.
        if self.approved_as.is_some() && frame != self.frame {
            return Err(FunctionError::not_approved(&self.name));
        }
        self.frame = frame;
        self.log(logged, |entry| entry.arguments_sha256 = sha256_hex(&self.frame));
        Ok((function, call))
    }

    fn log_start(&self) -> Option<(usize, Instant)> {
        let mut facts = self.origin.progress.facts();
        let log = facts.calls.as_mut()?;
        log.push(LoggedCall {
            name: self.name.clone(),
            arguments_sha256: sha256_hex(&self.frame),
            result: "unfinished",
            wall_us: None,
            id: self.approved_as.clone(),
        });
        Some((log.len() - 1, Instant::now()))
    }

    fn log_end(&self, logged: Option<(usize, Instant)>, result: &'static str, id: Option<&str>) {
        self.log(logged, |entry| {
            entry.wall_us = logged.map(|(_, started)| started.elapsed().as_micros() as u64);
            entry.result = result;
            entry.id = id.map(String::from).or(entry.id.take());
        });
    }

    fn log(&self, logged: Option<(usize, Instant)>, change: impl FnOnce(&mut LoggedCall)) {
        if let Some((index, _)) = logged
            && let Some(log) = &mut self.origin.progress.facts().calls
        {
            change(&mut log[index]);
        }
    }
}
