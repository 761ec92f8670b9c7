//! State that lasts from one call to the next.
//!
//! A session holds no instance. Each call gets a fresh one with the session's pages written over
//! it, and leaves a new, immutable [`State`]. So a checkpoint or a fork shares a pointer, and a
//! rollback is not keeping the new state.

mod budget;
mod files;
mod life;

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use budget::Budgets;
use budget::Share;
use life::Life;

use crate::audit::Kind;
use crate::executor::{block_on, unless_cancelled};
use crate::python::{Continuation, Job, Pages, World};
use crate::sandbox::Attempt;
use crate::units::format_size;
use crate::{Error, Outcome, Request, Result, Sandbox, Status};

#[derive(Clone)]
pub(crate) struct State {
    pub world: World,
    pages: Arc<Pages>,
    cells: u32,
    /// Set by a fork, and cleared by the next call.
    needs_entropy: bool,
}

/// Variables, imports and files that last from one call to the next. Clones are the same session.
///
/// ```
/// use wardian::{Policy, Request, Sandbox};
///
/// let session = Sandbox::new(Policy::default())?.session()?;
/// session.run_blocking(Request::new("n = 1"))?;
/// let mark = session.checkpoint()?;
/// session.run_blocking(Request::new("n += 1"))?;
/// session.restore(&mark)?;
/// assert_eq!(session.run_blocking(Request::new("n"))?.result, Some(1.into()));
/// # Ok::<(), wardian::Error>(())
/// ```
#[derive(Clone)]
pub struct Session {
    sandbox: Sandbox,
    id: Arc<str>,
    life: Arc<Life>,
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// A session's memory and files at one moment. It counts against `sessions.checkpoints` until its
/// last clone is dropped.
#[derive(Clone)]
pub struct Checkpoint {
    state: Arc<State>,
    sandbox: Sandbox,
    _share: Arc<Share>,
}

impl Session {
    pub(crate) fn new(sandbox: &Sandbox) -> Result<Self> {
        let world = sandbox.new_world(&Request::new(""));
        Self::open(sandbox, State { world, pages: Arc::default(), cells: 0, needs_entropy: false })
    }

    fn open(sandbox: &Sandbox, state: State) -> Result<Self> {
        let limits = sandbox.policy().sessions;
        let share = sandbox.0.budgets.sessions.take(1, limits.max.into()).ok_or_else(|| {
            Error::Session(format!(
                "{} sessions are open; close one, or raise sessions.max in the policy",
                limits.max
            ))
        })?;
        let mut random = [0; 16];
        crate::python::Entropy::System.fill(&mut random).map_err(Error::io("get random bytes"))?;
        let (id, life) =
            (crate::cache::hex(&random).into(), Life::start(Arc::new(state), limits, share)?);
        Ok(Self { sandbox: sandbox.clone(), id, life, turn: Arc::default() })
    }

    /// Names the session in audit records. It cannot be guessed.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Runs code after any earlier calls have ended, with the policy's limits for one run.
    ///
    /// A call that hits a limit, crashes, or is cancelled or dropped leaves the session as it was
    /// before, files included. An exception keeps what the code did, as in a notebook. A request's
    /// seed or fixed clock also holds for later calls.
    pub async fn run(&self, request: Request) -> Result<Outcome> {
        let (mut attempt, job) = Attempt::begin(&self.sandbox, Kind::Run, request)?;
        let outcome = self.take_turn(&mut attempt, job).await;
        attempt.finish(outcome)
    }

    /// [`run`](Self::run), on the calling thread.
    pub fn run_blocking(&self, request: Request) -> Result<Outcome> {
        block_on(self.run(request))
    }

    /// Captures the state after the last call that has ended.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let state = self.state().map_err(Error::Session)?;
        let (limit, bytes) =
            (self.sandbox.policy().sessions.checkpoints, state.pages.bytes() + state.world.bytes());
        let share = self.sandbox.0.budgets.checkpoint_bytes.take(bytes, limit).ok_or_else(|| {
            Error::Session(format!(
                "a checkpoint of {bytes} bytes does not fit the budget of {}; drop others, or raise \
                 sessions.checkpoints in the policy",
                format_size(limit)
            ))
        })?;
        Ok(Checkpoint { state, sandbox: self.sandbox.clone(), _share: Arc::new(share) })
    }

    /// Goes to a checkpoint of any session of the same sandbox. A call under way is rolled back.
    pub fn restore(&self, checkpoint: &Checkpoint) -> Result<()> {
        if !Arc::ptr_eq(&checkpoint.sandbox.0, &self.sandbox.0) {
            return Err(Error::Session("the checkpoint belongs to another sandbox".into()));
        }
        // A copy, so that a call under way can tell that its starting state has been replaced.
        let state = Arc::new(State::clone(&checkpoint.state));
        self.life
            .with(|open| (open.state, open.last_used) = (state, Instant::now()))
            .map_err(Error::Session)
    }

    /// An independent copy. It gets other random numbers, unless they were seeded.
    pub fn fork(&self) -> Result<Self> {
        let state = self.state().map_err(Error::Session)?;
        Self::open(&self.sandbox, State { needs_entropy: true, ..State::clone(&state) })
    }

    /// Frees its memory and files. Later calls are rejected. Dropping the last clone does the same.
    pub fn close(&self) {
        self.life.close("the session is closed");
    }

    /// [`close`](Self::close), after the calls that are under way or waiting have ended.
    pub async fn close_when_idle(&self) {
        let _turn = self.turn.lock().await;
        self.close();
    }

    /// False once it has been closed or has expired.
    pub fn is_open(&self) -> bool {
        self.life.with(|_| ()).is_ok()
    }

    pub(crate) fn state(&self) -> Result<Arc<State>, String> {
        self.life.with(|open| {
            open.last_used = Instant::now();
            open.state.clone()
        })
    }

    async fn take_turn(&self, attempt: &mut Attempt<'_>, mut job: Job) -> Result<Outcome> {
        attempt.draft.iter_mut().for_each(|draft| draft.set_session(&self.id));
        let mut call = CallUnderWay::new(self);
        let Some(_turn) = unless_cancelled(job.request.cancel.as_ref(), self.turn.lock()).await
        else {
            return Ok(Outcome::cancelled());
        };
        let before = match self.state() {
            Ok(state) => state,
            Err(why) => return Ok(Outcome::failed(Status::Rejected, "SessionClosed", why)),
        };
        let (mut world, cell) = (before.world.clone(), before.cells + 1);
        world.apply_seed_and_clock(&job.request);
        let needs_entropy = before.needs_entropy || job.request.seed.is_some();
        job.continuation = Some(Continuation { pages: before.pages.clone(), cell, needs_entropy });

        call.may_have_run = true;
        let (mut outcome, kept) = attempt.execute(job, world).await?;
        call.may_have_run = outcome.status != Status::Rejected && kept.is_none();
        if let Some((world, pages)) = kept {
            // A call in the microVM leaves the interpreter as it was.
            let needs_entropy = needs_entropy && Arc::ptr_eq(&pages, &before.pages);
            let after = State { world, pages, cells: cell, needs_entropy };
            outcome.rolled_back = !self.commit(&before, after);
        } else if call.may_have_run {
            outcome.rolled_back = self.sandbox.policy().sessions.rollback;
            outcome.warnings.extend((!outcome.rolled_back).then(|| ENDED.into()));
        }
        outcome.warnings.extend(outcome.rolled_back.then(|| ROLLED_BACK.into()));
        Ok(outcome)
    }

    /// Fails if the session has been restored or closed since `before`.
    fn commit(&self, before: &Arc<State>, mut after: State) -> bool {
        after.world.workspace().close_handles();
        let replace = |open: &mut life::Open| {
            Arc::ptr_eq(&open.state, before).then(|| open.state = Arc::new(after))
        };
        self.life.with(replace).is_ok_and(|replaced| replaced.is_some())
    }
}

const ROLLED_BACK: &str =
    "the session was rolled back: its variables and files are as they were before this call";
const ENDED: &str = "the session has ended, because a call was stopped midway and the policy's sessions.rollback is off";

/// Keeps the session from counting as idle. It acts when dropped, as the call's future may be.
struct CallUnderWay<'a> {
    session: &'a Session,
    /// Whether code may have run whose state was not kept.
    may_have_run: bool,
}

impl<'a> CallUnderWay<'a> {
    fn new(session: &'a Session) -> Self {
        let _ = session.life.with(|open| open.calls += 1);
        Self { session, may_have_run: false }
    }
}

impl Drop for CallUnderWay<'_> {
    fn drop(&mut self) {
        let _ = self
            .session
            .life
            .with(|open| (open.calls, open.last_used) = (open.calls - 1, Instant::now()));
        if self.may_have_run && !self.session.sandbox.policy().sessions.rollback {
            self.session.life.close(ENDED);
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("id", &self.id).finish_non_exhaustive()
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").field("calls", &self.state.cells).finish_non_exhaustive()
    }
}
