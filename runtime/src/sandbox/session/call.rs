//! One call of a session: its wait in line, its run, and whether its state is kept.
//!
//! - Assumes: only the first in line changes the state, but for a restore, a cancel or a close.
//! - Does not trust: that a call ends well, or that its future is kept.

use std::sync::Arc;
use std::time::Instant;

use super::lifetime::Open;
use super::{Session, older};
use crate::base::executor::unless_cancelled;
use crate::base::line::Place;
use crate::base::workers::sized_step;
use crate::base::{Cancel, Error, Result, fork};
use crate::data::{Outcome, Status};
use crate::run::functions::{Nesting, OpenCalls};
use crate::run::{Continuation, Job, PAGE, Progress};
use crate::sandbox::attempt::{Attempt, Kept};
use crate::sandbox::state::State;

pub(crate) const ROLLED_BACK: &str =
    "the session was rolled back: its variables and files are as they were before this call";
pub(crate) const SEND_AGAIN: &str =
    "the files that came with this call are gone too, and must be sent again";
const ENDED: &str = "the session has ended, because a call was stopped midway and the policy's sessions.rollback is off";
const CALLS_ITSELF: &str =
    "a host function cannot use the session whose call is waiting for it; fork the session";
pub(super) const IS_SUSPENDED: &str =
    "an earlier call of this session is suspended; the application must resume or cancel it first";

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

    /// The state once `place` is first. The inner error is the call's outcome.
    pub(super) async fn state_in_turn(
        &self,
        place: &mut Place,
        cancel: Option<&Cancel>,
    ) -> Result<Result<Arc<State>, Box<Outcome>>> {
        if let Err(outcome) = self.wait_in_line(place, cancel).await {
            return Ok(Err(outcome));
        }
        match self.woken_state().await {
            Err(Error::Session(why)) if !self.is_open() => {
                Ok(Err(Outcome::failed(Status::Rejected, "SessionClosed", why).into()))
            }
            state => state.map(Ok),
        }
    }

    /// The place is given up after the record is written, so records keep the calls' order.
    pub(crate) async fn call(
        &self,
        mut place: Place,
        attempt: Attempt,
        job: Job,
    ) -> Result<Outcome> {
        self.call_in(&mut place, attempt, job).await
    }

    pub(super) async fn call_in(
        &self,
        place: &mut Place,
        mut attempt: Attempt,
        job: Job,
    ) -> Result<Outcome> {
        attempt.set_session(&self.id);
        let outcome = match self.state_in_turn(place, job.request.cancel.as_ref()).await {
            Ok(Ok(state)) if state.suspension.is_some() => {
                Ok(Outcome::failed(Status::Rejected, "SessionSuspended", IS_SUSPENDED))
            }
            Ok(Ok(state)) => self.run_and_keep(&mut attempt, job, state, None).await,
            refused => refused.map(|refused| *refused.err().expect("a state is matched above")),
        };
        attempt.finish(outcome)
    }

    /// With `answered`, the call is the one that is suspended.
    pub(super) async fn run_and_keep(
        &self,
        attempt: &mut Attempt,
        mut job: Job,
        before: Arc<State>,
        answered: Option<OpenCalls>,
    ) -> Result<Outcome> {
        let (policy, budgets) = (self.sandbox.policy(), &self.sandbox.0.budgets);
        let (resumed, cell) =
            (before.suspension.clone().zip(answered), before.cells.saturating_add(1));
        let mut os = resumed.as_ref().map_or(&before.os, |(call, _)| &call.os).clone();
        let needs_entropy = before.needs_entropy
            || before.generation != fork::generation()
            || job.request.seed.is_some();
        let has_input = job.request.stdin.is_some() || resumed.is_some();
        if resumed.is_none() {
            os.start_next_call(&job.request);
        }
        if has_input || before.may_hold_input {
            job.settings.push(("new_input", true.into()));
        }
        let defined =
            resumed.as_ref().map_or(before.functions.bound.len(), |(call, _)| call.place.defined);
        let may_suspend = resumed.is_some()
            || job.request.defers_approvals
            || before.functions.registry.may_suspend();
        job.continuation = Some(Continuation {
            pages: before.pages.clone(),
            cell,
            needs_entropy,
            functions: Some((before.functions.clone(), before.defined)),
            journal: may_suspend.then_some(policy.sessions.journal),
            resumed,
            ..Continuation::new(self.id.clone(), budgets.memory.clone())
        });
        attempt.interpreter = before.interpreter.clone();
        attempt.warnings.extend_from_slice(&before.warnings);
        let is_older = !Arc::ptr_eq(&before.interpreter, &self.sandbox.0.interpreter);
        if is_older {
            older::name_its_own_packages(&mut job, &before.interpreter);
        }
        let brought_files = !job.request.files.is_empty();
        self.check_log()?;
        budgets.make_room(job.limits.memory);

        let mut call = CallUnderWay::new(self, before, attempt.progress.clone())?;
        let (mut outcome, kept) = attempt.execute(job, os).await?;
        if is_older {
            older::explain_missing_module(&mut outcome, &self.sandbox.0.interpreter);
        }
        let before = &call.before;
        let after = kept.map(|kept| match kept {
            // A call in the microVM leaves the interpreter as it was.
            Kept::Ended(os, pages) if Arc::ptr_eq(&pages, &before.pages) => State {
                os,
                cells: cell,
                needs_entropy,
                warnings: Vec::new(),
                ..State::clone(before)
            },
            Kept::Ended(os, pages) => {
                let state = State::new(before.interpreter.clone(), os, before.functions.clone());
                State { pages, cells: cell, defined, may_hold_input: has_input, ..state }
            }
            Kept::Suspended(mut suspension) => {
                suspension.os.workspace().close_handles();
                outcome.pending = suspension.calls.pending(&policy.functions);
                attempt.progress.facts().part.get_or_insert((suspension.place.id.clone(), 1));
                let needs_entropy = suspension.calls.needs_entropy;
                let (suspension, generation) = (Some(Arc::from(suspension)), fork::generation());
                let warnings = Vec::new();
                State { suspension, needs_entropy, generation, warnings, ..State::clone(before) }
            }
        });
        match after.map(|after| self.commit(before, after)) {
            None => call.is_concluded = outcome.status == Status::Rejected,
            Some(Ok(after)) => {
                call.is_concluded = true;
                match self.keep_or_undo(&call.before, &after).await {
                    Err(Error::Session(why)) if self.is_open() => {
                        call.is_concluded = false;
                        outcome.end_as(Outcome::failed(Status::OutOfMemory, "DiskFull", why));
                    }
                    kept => kept?,
                }
            }
            Some(Err(NotKept::Superseded)) => {
                (call.is_concluded, outcome.rolled_back) = (true, true);
                if outcome.status == Status::Suspended {
                    outcome.end_as(Outcome::cancelled());
                }
            }
            Some(Err(NotKept::OverBudget)) => {
                outcome.end_as(Outcome::sessions_full(budgets.memory.limit()))
            }
        }
        if call.was_stopped_midway() {
            outcome.rolled_back = policy.sessions.rollback;
            outcome.warnings.extend((!outcome.rolled_back).then(|| ENDED.into()));
        }
        if outcome.rolled_back {
            outcome.files.clear();
            outcome.warnings.push(ROLLED_BACK.into());
            let began_earlier = call.before.suspension.as_ref();
            if brought_files || began_earlier.is_some_and(|it| it.place.brought_files) {
                outcome.warnings.push(SEND_AGAIN.into());
            }
        }
        // It may be the last holder of a large earlier state.
        let replaced = self.lifetime.with(|open| open.state().map(|it| it.pages.changed.len()));
        sized_step((replaced.ok().flatten().unwrap_or(0) * PAGE) as u64, || drop(call));
        self.keep().await.map(|()| outcome)
    }

    pub(super) fn commit(
        &self,
        before: &Arc<State>,
        mut after: State,
    ) -> Result<Arc<State>, NotKept> {
        let budgets = &self.sandbox.0.budgets;
        after.os.workspace().close_handles();
        let after = Arc::new(after.overdrawing(&budgets.memory));
        // The session and this call are the two holders of a state that nothing else shares.
        let freed = || if Arc::strong_count(before) > 2 { 0 } else { before.unshared_bytes() };
        let has_room = budgets.admit(&after, freed);
        let replace = |open: &mut Open| {
            if !open.has(before) {
                return Err(NotKept::Superseded);
            } else if !has_room {
                return Err(NotKept::OverBudget);
            }
            open.replace(after.clone());
            after.pages.settle();
            Ok(())
        };
        self.lifetime.with(replace).unwrap_or(Err(NotKept::Superseded)).map(|()| after)
    }

    /// An error then means that nothing has changed, as it would after a restart.
    pub(super) async fn keep_or_undo(&self, before: &Arc<State>, after: &Arc<State>) -> Result<()> {
        let undo = |open: &mut Open| open.has(after).then(|| open.replace(before.clone()));
        self.keep().await.inspect_err(|_| _ = self.lifetime.with(undo))
    }

    /// Undoes a call that began with `before`, or else ends the session. Says whether it undid it.
    fn give_up(&self, before: &Arc<State>) -> bool {
        if !self.sandbox.policy().sessions.rollback {
            self.lifetime.close(ENDED);
            return false;
        }
        if before.suspension.is_some() {
            // The call may have been the one that was to draw it.
            let undone = State { suspension: None, needs_entropy: true, ..State::clone(before) };
            let undone = Arc::new(undone.overdrawing(&self.sandbox.0.budgets.memory));
            let _ = self.lifetime.with(|open| open.has(before).then(|| open.replace(undone)));
            drop(self.keep());
        }
        true
    }
}

/// It acts when dropped, as the call's future may be.
pub(super) struct CallUnderWay<'a> {
    session: &'a Session,
    before: Arc<State>,
    progress: Progress,
    /// Whether the session is as the code left it, or as someone else has chosen.
    is_concluded: bool,
}

impl<'a> CallUnderWay<'a> {
    /// Only one at a time can take up a suspended call, to resume it or to cancel it.
    pub fn new(session: &'a Session, before: Arc<State>, progress: Progress) -> Result<Self> {
        let take =
            |open: &mut Open| open.has(&before) && !std::mem::replace(&mut open.is_resuming, true);
        if before.suspension.is_some() && !session.lifetime.with(take).map_err(Error::Session)? {
            return Err(Error::Resume(
                "the call is no longer suspended, or is being resumed".into(),
            ));
        }
        Ok(Self { session, before, progress, is_concluded: false })
    }

    /// Says whether that undid it.
    pub fn give_up(mut self) -> bool {
        self.is_concluded = true;
        self.session.give_up(&self.before)
    }

    fn was_stopped_midway(&self) -> bool {
        !self.is_concluded && self.progress.facts().started.is_some()
    }
}

impl Drop for CallUnderWay<'_> {
    fn drop(&mut self) {
        let _ = self.session.lifetime.with(|open| open.times.last_used = Instant::now());
        if self.was_stopped_midway() {
            let rolled_back = self.session.give_up(&self.before);
            self.progress.facts().rolled_back = rolled_back;
        }
        if self.before.suspension.is_some() {
            let _ = self.session.lifetime.with(|open| open.is_resuming = false);
        }
    }
}
