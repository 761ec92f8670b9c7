//! State that lasts from one call to the next.
//!
//! A session holds no instance. Each call gets a fresh one with the session's pages written over
//! it, and leaves a new, immutable [`State`]. So a checkpoint or a fork shares a pointer, and a
//! rollback is not keeping the new state.
//!
//! - Assumes: a state never changes once it is shared.
//! - Does not trust: the state's contents, which a guest made.

mod between_calls;
mod call;
mod durable;
mod files;
mod lifetime;
mod older;
mod resume;
mod saving;

use std::fmt;
use std::sync::Arc;

pub(crate) use call::{IS_SUSPENDED, wait_for};
pub use files::Upload;
use lifetime::{InMemory, Lifetime, Open, Times};
pub use resume::Answers;

use super::budgets::Departure;
use super::shared::Sandbox;
use super::state::State;
use wardian_base::budget::Share;
use wardian_base::line::Line;
use wardian_base::units::format_size;
use wardian_base::workers::blocking_step;
use wardian_base::{Error, ErrorKind, Result, fork};
use wardian_data::{Options, sessions_full};
use wardian_run::functions::{Bindings, Function};
use wardian_run::random_id;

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
    pub(crate) sandbox: Sandbox,
    id: Arc<str>,
    lifetime: Arc<Lifetime>,
    pub(crate) line: Line,
    /// For the audit records of what this handle does with files.
    caller: Option<Arc<str>>,
    /// What must not be dropped before this handle is.
    _kept_alive: Option<Arc<dyn Send + Sync>>,
}

/// A session's memory and files at one moment. It counts against `sessions.checkpoints` until its
/// last clone is dropped.
#[derive(Clone)]
pub struct Checkpoint {
    state: Arc<State>,
    sandbox: Sandbox,
    _share: Arc<Share>,
}

impl Sandbox {
    /// Starts a session, unless the policy's `sessions.max` are open and none of a dispatcher's can
    /// give way.
    pub fn session(&self) -> Result<Session> {
        Session::new(self, Line::default())
    }

    /// With external functions of its own, each a name, a description and whether it is awaitable.
    pub fn session_with(&self, functions: Vec<(String, String, bool)>) -> Result<Session> {
        let function = |(name, description, is_awaitable)| {
            Function::of_a_client(name, description, is_awaitable)
        };
        let registry = self.0.functions.with(functions.into_iter().map(function).collect())?;
        Session::open(self, self.empty_state(Bindings::new(registry, Vec::new())), Line::default())
    }

    fn empty_state(&self, functions: Arc<Bindings>) -> State {
        let mut os = self.0.new_os(&Options::default());
        os.workspace().keep_files_in(&self.0.session_files);
        State::new(self.0.interpreter.clone(), os, functions)
    }
}

impl Session {
    pub(crate) fn new(sandbox: &Sandbox, line: Line) -> Result<Self> {
        Self::open(sandbox, sandbox.empty_state(sandbox.0.bindings.clone()), line)
    }

    fn open(sandbox: &Sandbox, state: State, line: Line) -> Result<Self> {
        fork::check()?;
        let limits = &sandbox.policy().sessions;
        let state = within_budget(sandbox, state)?;
        let place = sandbox.0.budgets.place_for_a_session().ok_or_else(|| {
            let message = format!(
                "{} sessions are open; close one, or raise sessions.max in the policy",
                limits.max
            );
            Error::new(ErrorKind::SessionLimit, message)
        })?;
        let times = Times::starting(&state);
        let expiry = limits.expiry_in_memory();
        let in_memory = Some(InMemory { state, _place: place });
        let open = Open::new(in_memory, times, expiry, limits.resident, line.clone());
        Self::assemble(sandbox, random_id(16)?, open, line)
    }

    fn assemble(sandbox: &Sandbox, id: String, open: Open, line: Line) -> Result<Self> {
        let sandbox = sandbox.clone();
        let lifetime = Lifetime::start(open)?;
        Ok(Self { sandbox, id: id.into(), lifetime, line, caller: None, _kept_alive: None })
    }

    /// For one that nobody may ever close.
    pub(crate) fn may_end_for_others(&self, caller: Option<&str>) {
        self.may_give_way(Departure::Ends { caller: caller.map(Arc::from) });
    }

    fn may_give_way(&self, departure: Departure) {
        let _ = self.lifetime.with(|open| open.departure = Some(departure));
        self.sandbox.0.budgets.add_resident(Arc::downgrade(&self.lifetime) as _);
    }

    pub(crate) fn keeping_alive(self, other: Arc<dyn Send + Sync>) -> Self {
        Self { _kept_alive: Some(other), ..self }
    }

    pub(crate) fn keeping_nothing_alive(self) -> Self {
        Self { _kept_alive: None, ..self }
    }

    /// Names the session in audit records. It cannot be guessed.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Captures the state after the last call that has ended.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let state = self.state()?;
        let limit = self.sandbox.policy().sessions.checkpoints;
        let bytes = state.bytes();
        let share = self.sandbox.0.budgets.checkpoints.take(bytes).ok_or_else(|| {
            let message = format!(
                "a checkpoint of {bytes} bytes does not fit the budget of {}; drop others, or raise \
                 sessions.checkpoints in the policy",
                format_size(limit)
            );
            Error::new(ErrorKind::CheckpointLimit, message)
        })?;
        Ok(Checkpoint { state, sandbox: self.sandbox.clone(), _share: Arc::new(share) })
    }

    /// Goes to a checkpoint of any session of the same sandbox. A call under way is rolled back.
    pub fn restore(&self, checkpoint: &Checkpoint) -> Result<()> {
        if checkpoint.sandbox.0.id != self.sandbox.0.id {
            let message = "the checkpoint belongs to another sandbox";
            return Err(Error::new(ErrorKind::ForeignCheckpoint, message));
        }
        // A copy, so that a call under way can tell that its starting state has been replaced.
        let state = Arc::new(State::clone(&checkpoint.state));
        // A durable session may leave memory at any moment.
        loop {
            self.state()?;
            let earlier = self.lifetime.with(|open| open.replace(state.clone()));
            if earlier?.is_some() {
                return self.keep_now();
            }
        }
    }

    /// An independent copy. It gets other random numbers, unless they were seeded.
    pub fn fork(&self) -> Result<Self> {
        Self::succeeding(&self.sandbox, &*self.state()?, Line::default())
    }

    /// Its state, for a [successor](Self::succeeding). From now on, this one gives way to any other.
    pub(crate) async fn hand_on(&self) -> Result<Arc<State>> {
        let state = self.woken_state().await?;
        self.lifetime.with(|open| open.is_superseded = true)?;
        Ok(state)
    }

    pub(crate) fn succeeding(sandbox: &Sandbox, state: &State, line: Line) -> Result<Self> {
        Self::open(sandbox, State { needs_entropy: true, ..state.clone() }, line)
    }

    /// Frees its memory and files. Later calls are rejected. Dropping the last clone does the same.
    pub fn close(&self) {
        blocking_step(|| self.lifetime.close("the session is closed"));
    }

    /// [`close`](Self::close), after the calls that are under way or waiting have ended.
    pub async fn close_when_idle(&self) {
        let place = self.line.join();
        place.wait().await;
        self.close();
    }

    /// False once it has been closed or has expired.
    pub fn is_open(&self) -> bool {
        self.lifetime.with(|_| ()).is_ok()
    }
}

fn within_budget(sandbox: &Sandbox, state: State) -> Result<Arc<State>> {
    let budgets = &sandbox.0.budgets;
    let state = state.overdrawing(&budgets.memory);
    if !budgets.admit(&state, || 0) {
        return Err(sessions_full(budgets.memory.limit()));
    }
    sandbox.trim_paused_vms();
    Ok(Arc::new(state))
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
