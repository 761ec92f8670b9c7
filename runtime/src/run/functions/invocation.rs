//! Takes one of a guest's calls through the approval and the log, to the function and back.
//!
//! - Assumes: the caller has counted it, and races it against the deadline.
//! - Does not trust: the frame.

use std::sync::Arc;
use std::time::Instant;

use super::open_calls::{Ticket, Waiting};
use super::registry::{Registry, Verdict};
use super::worker::Worker;
use super::{Call, Function, FunctionError, frames};
use crate::base::hash::sha256_hex;
use crate::data::{Context, Value};
use crate::run::entropy::random_id;
use crate::run::progress::{LoggedCall, Progress};
use crate::run::stop::Stop;

/// What all of one run's calls share.
pub(super) struct Origin {
    pub registry: Arc<Registry>,
    pub caller: Option<String>,
    pub context: Option<Context>,
    pub progress: Progress,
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
    pub async fn perform(self, worker: Worker) -> Result<Step, Stop> {
        let (registry, logged) = (&self.origin.registry, self.log_start());
        let verdict = match self.call(&worker) {
            Ok((function, call)) if self.approved_as.is_some() => function.run(&worker, call).await,
            Ok((function, call)) => registry.invoke(&worker, function, call).await,
            Err(error) => Ok(Verdict::Refused(error)),
        };
        let (result, answer) = match verdict {
            Ok(Verdict::Returned(value)) => {
                ("ok", frames::returning(&self.name, &value, &registry.limits))
            }
            Ok(Verdict::Raised(error)) => ("error", Err(error)),
            Ok(Verdict::Refused(error)) => ("refused", Err(error)),
            Ok(Verdict::Waits(kind)) => {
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

    fn call(&self, worker: &Worker) -> Result<(&Function, Call), FunctionError> {
        let (Origin { registry, caller, context, .. }, name) = (&*self.origin, &self.name);
        let function = registry.named(name).ok_or_else(|| {
            FunctionError::new("HostError", format!("{name}() is no longer a function of the host"))
        })?;
        let (args, kwargs) = frames::arguments(name, &self.frame, &registry.limits)?;
        let is_json = |value: &Value| value.clone().with_lists_for_tuples().as_json().is_some();
        if function.takes_json && !args.iter().chain(kwargs.iter().map(|it| &it.1)).all(is_json) {
            let message = format!("{name}() takes only values that JSON can hold");
            return Err(FunctionError::new("TypeError", message));
        }
        let (name, caller, context) = (name.clone(), caller.clone(), context.clone());
        Ok((function, Call { name, args, kwargs, caller, context, nesting: worker.nesting() }))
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
        if let Some((index, started)) = logged
            && let Some(log) = &mut self.origin.progress.facts().calls
        {
            let entry = &mut log[index];
            (entry.result, entry.wall_us) = (result, Some(started.elapsed().as_micros() as u64));
            entry.id = id.map(String::from).or(entry.id.take());
        }
    }
}
