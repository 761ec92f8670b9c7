//! One call of a session: its wait in line, its run, and whether its state is kept.
//!
//! - Assumes: only the first in line changes the state, but for a restore, a cancel or a close.
//! - Does not trust: that a call ends well, or that its future is kept.

use std::sync::Arc;
use std::time::Instant;

use super::lifetime::Open;
use super::{Session, older};
use crate::sandbox::attempt::{Attempt, Halt};
use crate::sandbox::footing::{Footing, Remains};
use crate::sandbox::interpreter::Provenance;
use crate::sandbox::state::State;
use wardian_base::executor::unless_cancelled;
use wardian_base::line::Place;
use wardian_base::workers::sized_step;
use wardian_base::{Cancel, Error, Result, fork};
use wardian_data::{Outcome, Status, Stdin};
use wardian_run::functions::Nesting;
use wardian_run::{
    Awaited, Continuation, End, Journaling, KeptMemory, Order, PAGE, Progress, Start,
};

const ROLLED_BACK: &str =
    "the session was rolled back: its variables and files are as they were before this call";
const SEND_AGAIN: &str = "the files that came with this call are gone too, and must be sent again";
const ENDED: &str = "the session has ended, because a call was stopped midway and the policy's sessions.rollback is off";
pub(super) const CALLS_ITSELF: &str =
    "a host function cannot use the session whose call is waiting for it; fork the session";
pub(crate) const IS_SUSPENDED: &str =
    "an earlier call of this session is suspended; the application must resume or cancel it first";

/// Why a new state was not kept.
pub(super) enum NotKept {
    /// The session has been restored or closed since the call began.
    Superseded,
    OverBudget,
}

/// A call that may change its session. It acts when dropped, as the call's future may be.
pub(crate) struct CallUnderWay<'a> {
    session: &'a Session,
    before: Arc<State>,
    progress: Progress,
    /// Whether the session is as the code left it, or as someone else has chosen.
    is_concluded: bool,
}

/// A call that has its footing, with what its end has to know of its start.
pub(crate) struct SessionCall<'a> {
    under_way: CallUnderWay<'a>,
    cell: u32,
    /// How many functions the interpreter knows after it.
    defined: usize,
    needs_entropy: bool,
    has_input: bool,
    has_brought_files: bool,
}

pub(crate) async fn wait_for(place: &Place, cancel: Option<&Cancel>) -> Result<(), Halt> {
    unless_cancelled(cancel, place.wait()).await.ok_or_else(Halt::cancelled)
}

impl Session {
    /// Waits until `place` is first in this session's line.
    pub(crate) async fn wait_in_line(
        &self,
        place: &mut Place,
        cancel: Option<&Cancel>,
    ) -> Result<(), Halt> {
        if !self.line.has(place) {
            *place = self.line.join();
        }
        if Nesting::current().occupies(&self.id) {
            return Err(Outcome::invalid(CALLS_ITSELF).into());
        }
        wait_for(place, cancel).await
    }

    /// The state once `place` is first.
    pub(crate) async fn state_in_turn(
        &self,
        place: &mut Place,
        cancel: Option<&Cancel>,
    ) -> Result<Arc<State>, Halt> {
        self.wait_in_line(place, cancel).await?;
        match self.woken_state().await {
            Err(why) if why.kind().is_about_a_session() && !self.is_open() => {
                Err(Outcome::failed(Status::Rejected, "SessionClosed", why.to_string()).into())
            }
            state => Ok(state?),
        }
    }

    /// The call is first in line, and `before` is the state that it has found.
    pub(crate) fn begin_call(
        &self,
        before: Arc<State>,
        order: &Order,
        stdin: &Stdin,
        attempt: &mut Attempt,
    ) -> Result<(SessionCall<'_>, Footing)> {
        let budgets = &self.sandbox.0.budgets;
        attempt.warnings.extend_from_slice(&before.warnings);
        self.check_log()?;
        budgets.make_room(order.limits.memory);

        let resumed = order.work.resumed();
        let os = match resumed {
            Some(suspension) => suspension.os.clone(),
            None => before.os.for_next_call(&order.options),
        };
        // One that is resumed has drawn from its seed already.
        let has_new_seed = resumed.is_none() && order.options.seed.is_some();
        let call = SessionCall {
            cell: before.cells.saturating_add(1),
            defined: resumed.map_or(before.functions.bound.len(), |it| it.place.defined),
            needs_entropy: before.needs_entropy
                || before.generation != fork::generation()
                || has_new_seed,
            has_input: stdin.is_given(),
            has_brought_files: order.work.has_brought_files(),
            under_way: CallUnderWay::new(self, before.clone(), attempt.progress.clone())?,
        };
        let continuation = Continuation {
            session: Some(self.id.clone()),
            cell: call.cell,
            pages: before.pages.clone(),
            budget: budgets.memory.clone(),
            known_functions: before.defined,
            needs_entropy: call.needs_entropy,
            renews_input: call.has_input || before.may_hold_input,
        };
        let may_be_suspended = resumed.is_some()
            || order.attachments.asker.is_some()
            || before.functions.registry.may_suspend();
        let limit = self.sandbox.policy().sessions.journal;
        let footing = Footing {
            start: Start::Pages(continuation),
            end: End::Keep(budgets.memory.clone()),
            journal: may_be_suspended
                .then_some(Journaling { limit, waits_for: Awaited::AnyAnswer }),
            os,
            interpreter: before.interpreter.clone(),
            functions: before.functions.clone(),
        };
        Ok((call, footing))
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
        self.lifetime.with(replace).unwrap_or(Err(NotKept::Superseded))?;
        self.sandbox.trim_paused_vms();
        Ok(after)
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

impl SessionCall<'_> {
    /// Keeps what remains as the session's state, or else rolls the session back.
    pub async fn end(mut self, mut outcome: Outcome, remains: Remains) -> Result<Outcome> {
        let session = self.under_way.session;
        if let Provenance::Loaded { .. } = self.under_way.before.interpreter.provenance {
            older::explain_missing_module(&mut outcome, &session.sandbox.0.interpreter);
        }
        match self.state_after(remains) {
            Some(after) => self.under_way.keep(after, &mut outcome).await?,
            None => self.under_way.is_concluded = outcome.status == Status::Rejected,
        }
        if self.under_way.was_stopped_midway() {
            outcome.rolled_back = session.sandbox.policy().sessions.rollback;
            if !outcome.rolled_back {
                outcome.warnings.push(ENDED.into());
            }
        }
        if outcome.rolled_back {
            outcome.files.clear();
            outcome.warnings.push(ROLLED_BACK.into());
            if self.has_brought_files {
                outcome.warnings.push(SEND_AGAIN.into());
            }
        }
        // It may be the last holder of a large earlier state.
        let replaced = session.lifetime.with(|open| open.state().map(|it| it.pages.changed.len()));
        sized_step((replaced.ok().flatten().unwrap_or(0) * PAGE) as u64, || drop(self));
        session.keep().await.map(|()| outcome)
    }

    fn state_after(&self, remains: Remains) -> Option<State> {
        let before = &self.under_way.before;
        Some(match remains {
            Remains::Nothing => return None,
            Remains::State(os, KeptMemory::Captured(pages)) => State {
                pages,
                cells: self.cell,
                defined: self.defined,
                may_hold_input: self.has_input,
                ..State::new(before.interpreter.clone(), os, before.functions.clone())
            },
            Remains::State(os, KeptMemory::AsBefore) => State {
                os,
                cells: self.cell,
                needs_entropy: self.needs_entropy,
                warnings: Vec::new(),
                ..State::clone(before)
            },
            Remains::Suspension(suspension) => State {
                needs_entropy: suspension.calls.needs_entropy,
                suspension: Some(suspension.into()),
                generation: fork::generation(),
                warnings: Vec::new(),
                ..State::clone(before)
            },
        })
    }
}

impl<'a> CallUnderWay<'a> {
    /// Only one at a time can take up a suspended call, to resume it or to cancel it.
    pub fn new(session: &'a Session, before: Arc<State>, progress: Progress) -> Result<Self> {
        let take =
            |open: &mut Open| open.has(&before) && !std::mem::replace(&mut open.is_resuming, true);
        if before.suspension.is_some() && !session.lifetime.with(take)? {
            return Err(Error::resume("the call is no longer suspended, or is being resumed"));
        }
        Ok(Self { session, before, progress, is_concluded: false })
    }

    /// Says whether that undid it.
    pub fn give_up(mut self) -> bool {
        self.is_concluded = true;
        self.session.give_up(&self.before)
    }

    /// If the state cannot be kept, the outcome says why.
    async fn keep(&mut self, after: State, outcome: &mut Outcome) -> Result<()> {
        let session = self.session;
        match session.commit(&self.before, after) {
            Ok(after) => {
                self.is_concluded = true;
                match session.keep_or_undo(&self.before, &after).await {
                    Err(why) if why.kind().is_about_a_session() && session.is_open() => {
                        self.is_concluded = false;
                        let why = why.to_string();
                        outcome.end_as(Outcome::failed(Status::OutOfMemory, "DiskFull", why));
                    }
                    kept => kept?,
                }
            }
            Err(NotKept::Superseded) => {
                self.is_concluded = true;
                outcome.rolled_back = true;
                if outcome.status == Status::Suspended {
                    outcome.end_as(Outcome::cancelled());
                }
            }
            Err(NotKept::OverBudget) => {
                outcome.end_as(Outcome::sessions_full(session.sandbox.0.budgets.memory.limit()));
            }
        }
        Ok(())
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
