//! One call of a session: its wait in line, its run, and whether its state is kept.
//!
//! - Assumes: only the first in line changes the state, but for a restore or a close.
//! - Does not trust: that a call ends well, or that its future is kept.

use std::sync::Arc;
use std::time::Instant;

use super::{Session, State};
use crate::base::executor::unless_cancelled;
use crate::base::line::Place;
use crate::base::{Cancel, Result, fork};
use crate::data::{Outcome, Status};
use crate::run::functions::Nesting;
use crate::run::{Continuation, Job, Progress};
use crate::sandbox::attempt::Attempt;

const ROLLED_BACK: &str =
    "the session was rolled back: its variables and files are as they were before this call";
const ENDED: &str = "the session has ended, because a call was stopped midway and the policy's sessions.rollback is off";
const CALLS_ITSELF: &str =
    "a host function cannot use the session whose call is waiting for it; fork the session";

/// Why a new state was not kept.
pub(super) enum NotKept {
    /// The session has been restored or closed since the call began.
    Superseded,
    OverBudget,
}

/// The error is the outcome of a call that was cancelled meanwhile.
pub(crate) async fn wait_for(place: &Place, cancel: Option<&Cancel>) -> Result<(), Box<Outcome>> {
    unless_cancelled(cancel, place.wait()).await.ok_or_else(|| Outcome::cancelled().into())
}

impl Session {
    /// Waits until `place` is first in this session's line. The error is the call's outcome.
    pub(crate) async fn wait_in_line(
        &self,
        place: &mut Place,
        cancel: Option<&Cancel>,
    ) -> Result<(), Box<Outcome>> {
        if !self.line.has(place) {
            *place = self.line.join();
        }
        if Nesting::current().occupies(&self.id) {
            return Err(Outcome::invalid(CALLS_ITSELF).into());
        }
        wait_for(place, cancel).await
    }

    /// The place is given up after the record is written, so records keep the calls' order.
    pub(crate) async fn call(
        &self,
        mut place: Place,
        mut attempt: Attempt,
        job: Job,
    ) -> Result<Outcome> {
        attempt.set_session(&self.id);
        let outcome = match self.wait_in_line(&mut place, job.request.cancel.as_ref()).await {
            Ok(()) => self.run_and_keep(&mut attempt, job).await,
            Err(outcome) => Ok(*outcome),
        };
        attempt.finish(outcome)
    }

    async fn run_and_keep(&self, attempt: &mut Attempt, mut job: Job) -> Result<Outcome> {
        let before = match self.state() {
            Ok(state) => state,
            Err(why) => return Ok(Outcome::failed(Status::Rejected, "SessionClosed", why)),
        };
        let (mut os, cell, generation) = (before.os.clone(), before.cells + 1, fork::generation());
        os.start_next_call(&job.request);
        let needs_entropy =
            before.needs_entropy || before.generation != generation || job.request.seed.is_some();
        let has_input = job.request.stdin.is_some();
        if has_input || before.may_hold_input {
            job.settings.push(("new_input", true.into()));
        }
        let budget = self.sandbox.0.budgets.memory.clone();
        let (pages, session) = (before.pages.clone(), self.id.clone());
        job.continuation = Some(Continuation { pages, cell, needs_entropy, session, budget });

        let progress = attempt.progress.clone();
        let mut call = CallUnderWay { session: self, progress, is_concluded: false };
        let (mut outcome, kept) = attempt.execute(job, os).await?;
        call.is_concluded = outcome.status == Status::Rejected;
        if let Some((os, pages)) = kept {
            // A call in the microVM leaves the interpreter as it was.
            let is_as_before = Arc::ptr_eq(&pages, &before.pages);
            let after = State {
                os,
                pages,
                cells: cell,
                needs_entropy: needs_entropy && is_as_before,
                may_hold_input: if is_as_before { before.may_hold_input } else { has_input },
                generation,
                share: None,
            };
            match self.commit(before, after) {
                Ok(()) => call.is_concluded = true,
                Err(NotKept::Superseded) => (call.is_concluded, outcome.rolled_back) = (true, true),
                Err(NotKept::OverBudget) => {
                    outcome.end_as(Outcome::sessions_full(self.sandbox.0.budgets.memory.limit()));
                }
            }
        }
        if call.was_stopped_midway() {
            outcome.rolled_back = self.sandbox.policy().sessions.rollback;
            outcome.warnings.extend((!outcome.rolled_back).then(|| ENDED.into()));
        }
        outcome.warnings.extend(outcome.rolled_back.then(|| ROLLED_BACK.into()));
        Ok(outcome)
    }

    pub(super) fn commit(&self, before: Arc<State>, mut after: State) -> Result<(), NotKept> {
        let budget = &self.sandbox.0.budgets.memory;
        after.os.workspace().close_handles();
        after.share = Some(Arc::new(budget.overdraw(after.os.memory_bytes())));
        let replace = |open: &mut super::lifetime::Open| {
            if !Arc::ptr_eq(&open.state, &before) {
                return Err(NotKept::Superseded);
            }
            // The session and this call are the two holders of a state that nothing else shares.
            let freed = || if Arc::strong_count(&before) > 2 { 0 } else { before.unshared_bytes() };
            if budget.used() > budget.limit() && budget.used() - freed() > budget.limit() {
                return Err(NotKept::OverBudget);
            }
            open.state = Arc::new(after);
            Ok(())
        };
        self.lifetime.with(replace).unwrap_or(Err(NotKept::Superseded))
    }
}

/// It acts when dropped, as the call's future may be.
struct CallUnderWay<'a> {
    session: &'a Session,
    progress: Progress,
    /// Whether the session is as the code left it, or as someone else has chosen.
    is_concluded: bool,
}

impl CallUnderWay<'_> {
    fn was_stopped_midway(&self) -> bool {
        !self.is_concluded && self.progress.facts().started.is_some()
    }
}

impl Drop for CallUnderWay<'_> {
    fn drop(&mut self) {
        let _ = self.session.lifetime.with(|open| open.last_used = Instant::now());
        match self.was_stopped_midway() {
            true if self.session.sandbox.policy().sessions.rollback => {
                self.progress.facts().rolled_back = true;
            }
            true => self.session.lifetime.close(ENDED),
            false => {}
        }
    }
}
