//! The part of a call that needs no waiting: its record is begun, and its limits are settled.
//!
//! - Assumes: it happens when the call arrives, so that records and places keep the calls' order.
//! - Does not trust: the request's sizes, and the answers' ids.

use std::sync::Arc;

use super::routing::Route;
use crate::sandbox::attempt::Attempt;
use crate::sandbox::audit::RecordKind;
use crate::sandbox::session::Answers;
use crate::sandbox::shared::Sandbox;
use wardian_base::{Error, Result};
use wardian_data::{Attachments, Request, Stdin};
use wardian_run::functions::Decision;
use wardian_run::{Backend, Order, Resumption, Script, Suspension, Work};

/// A call that has arrived. Dropping it records it as cancelled.
pub(crate) struct Admitted {
    pub attempt: Attempt,
    pub(super) asked: Asked,
}

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(super) enum Asked {
    New(Order, Stdin),
    /// The rest of its order is in the suspension, which is known only when its turn has come.
    Resume(Vec<(String, Decision)>, Attachments),
}

impl Admitted {
    /// `work` says what is to be done with the request's program.
    pub fn new(
        sandbox: &Sandbox,
        request: Request,
        work: impl FnOnce(Script) -> Work,
    ) -> Result<Self> {
        let Request { id, program, options, attachments, warnings } = request;
        let mut attempt =
            Attempt::new(sandbox, RecordKind::Run, id, attachments.caller.as_deref())?;
        attempt.warnings = warnings;
        let limits = options.limits.apply(&sandbox.policy().limits, &mut attempt.warnings);
        if let Some(draft) = &mut attempt.draft {
            draft.describe_program(&program, &limits);
        }
        let (script, stdin) = Script::new(program, &limits);
        let work = work(script);
        if let Some(draft) = &mut attempt.draft {
            draft.describe_work(&work, &limits);
        }
        if let Some(Route::Microvm(microvm)) = Route::of(&sandbox.0, &work) {
            attempt.progress.facts().isolation = Some(microvm.isolation());
        }
        let order = Order { work, options, limits, attachments };
        Ok(Self { attempt, asked: Asked::New(order, stdin) })
    }

    /// A judge's case may give as much as it is expected to.
    pub fn with_room(mut self, output: u64, value: u64) -> Self {
        if let Asked::New(Order { limits, .. }, _) = &mut self.asked {
            limits.output = limits.output.max(output);
            limits.value = limits.value.max(value);
        }
        self
    }

    pub fn resuming(sandbox: &Sandbox, answers: Answers) -> Result<Self> {
        let Answers { id, decisions, attachments } = answers;
        let attempt = Attempt::new(sandbox, RecordKind::Resume, id, attachments.caller.as_deref())?;
        Ok(Self { attempt, asked: Asked::Resume(decisions, attachments) })
    }

    pub fn attachments(&self) -> &Attachments {
        self.asked.attachments()
    }
}

impl Asked {
    pub fn attachments(&self) -> &Attachments {
        match self {
            Self::New(order, _) => &order.attachments,
            Self::Resume(_, attachments) => attachments,
        }
    }

    /// `suspended` is the call that waits in its venue.
    pub fn into_order(
        self,
        suspended: Option<&Arc<Suspension>>,
        attempt: &Attempt,
    ) -> Result<(Order, Stdin)> {
        let (decisions, mut attachments) = match self {
            Self::New(order, stdin) => return Ok((order, stdin)),
            Self::Resume(decisions, attachments) => (decisions, attachments),
        };
        let Some(suspension) = suspended.cloned() else {
            return Err(Error::resume("no call of this session is suspended"));
        };
        attempt.follow(&suspension);
        let policy = attempt.sandbox.policy();
        let answered = suspension.calls.answered(decisions, &policy.functions);
        let (calls, logged) = answered.map_err(Error::resume)?;
        if let Some(log) = &mut attempt.progress.facts().calls {
            *log = logged;
        }
        let place = &suspension.place;
        let stdin = Stdin::resumed(suspension.stdin.as_deref(), place.stdin_size);
        // Host functions go on seeing whoever made the call, and not whoever answers.
        if place.caller.is_some() {
            attachments.caller = place.caller.clone();
        }
        let order = Order {
            options: place.options,
            limits: suspension.limits(&policy.limits),
            attachments,
            work: Work::Resume(Resumption { suspension, calls }),
        };
        Ok((order, stdin))
    }
}
