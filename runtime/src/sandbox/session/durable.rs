//! Sessions whose state is in a log too, and so outlives the process.
//!
//! - Assumes: whoever changes such a session waits for `keep` before saying so.
//! - Does not trust: that a write succeeds, or that the future which waits for it is kept.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::Session;
use super::lifetime::{InMemory, Open, Times};
use crate::sandbox::budgets::Departure;
use crate::sandbox::saved::{Label, Log, SessionFile, Shelf};
use crate::sandbox::shared::Sandbox;
use crate::sandbox::state::State;
use wardian_base::Result;
use wardian_base::executor::on_a_thread;
use wardian_base::line::Line;

fn on_the_wall(moment: Instant) -> SystemTime {
    SystemTime::now() - moment.elapsed()
}

fn in_this_process(time: SystemTime) -> Instant {
    let now = Instant::now();
    now.checked_sub(time.elapsed().unwrap_or_default()).unwrap_or(now)
}

impl Session {
    /// It is not in memory yet, and may turn out to have expired.
    pub(crate) fn of_file(
        sandbox: &Sandbox,
        shelf: &Arc<Shelf>,
        found: &SessionFile,
    ) -> Result<Self> {
        let label = &found.label;
        let limits = &sandbox.policy().sessions;
        let times = Times {
            opened: in_this_process(label.opened),
            last_used: in_this_process(found.last_used),
            suspended: label.suspended.map(in_this_process),
        };
        let expiry = match label.expiry {
            Some(stored) => limits.lengthen(stored),
            None => limits.expiry_when_unknown(),
        };
        let line = Line::default();
        let mut open = Open::new(None, times, expiry, limits.resident, line.clone());
        open.log = Some(Log::of_file(shelf, found).into());
        open.departure = Some(Departure::ToItsFile);
        let session = Self::assemble(sandbox, label.id.clone(), open, line)?;
        shelf.add(Arc::downgrade(&session.lifetime) as _);
        Ok(session)
    }

    /// It is written at the next [`keep`](Self::keep). One that is durable already keeps its file.
    pub(crate) fn put_on(&self, shelf: &Arc<Shelf>, caller: Option<&str>, name: &str) {
        let _ = self.lifetime.with(|open| {
            if open.log.is_none() {
                open.log = Some(Log::new(shelf, &self.id, caller, name).into());
                open.expiry = self.sandbox.policy().sessions.expiry_when_stored();
            }
        });
        shelf.add(Arc::downgrade(&self.lifetime) as _);
        self.may_give_way(Departure::ToItsFile);
    }

    fn log(&self) -> Option<Arc<Log>> {
        self.lifetime.with(|open| open.log.clone()).ok()?
    }

    /// Blocks if it has to be read from its log.
    pub(crate) fn state(&self) -> Result<Arc<State>> {
        let in_memory = || {
            self.lifetime.with(|open| {
                open.times.last_used = Instant::now();
                open.state().cloned()
            })
        };
        loop {
            let log = match (in_memory()?, self.log()) {
                (Some(state), _) => return Ok(state),
                (None, Some(log)) => log,
                // It has just ended.
                (None, None) => continue,
            };
            log.check()?;
            let mut turn = log.turn();
            if in_memory()?.is_none() {
                return self.return_to_memory(turn.read(&self.sandbox)?);
            }
        }
    }

    fn return_to_memory(&self, state: State) -> Result<Arc<State>> {
        let budgets = &self.sandbox.0.budgets;
        let state = Arc::new(state.overdrawing(&budgets.memory));
        self.sandbox.trim_paused_vms();
        // If all the others are busy, the number of calls under way bounds the excess.
        let place = budgets.place_for_a_session().unwrap_or_else(|| budgets.sessions.overdraw(1));
        let in_memory = InMemory { state: state.clone(), _place: place };
        self.lifetime.with(|open| open.return_to_memory(in_memory))?;
        budgets.add_resident(Arc::downgrade(&self.lifetime) as _);
        self.lifetime.start_timer().map(|()| state)
    }

    /// The same, but another thread does the reading.
    pub(crate) async fn woken_state(&self) -> Result<Arc<State>> {
        if self.lifetime.with(|open| open.state().is_some()).unwrap_or(true) {
            return self.state();
        }
        let session = self.clone();
        on_a_thread(move || session.state()).await
    }

    /// Fails before a call has had any effect, if its state could not be kept.
    pub(super) fn check_log(&self) -> Result<()> {
        self.log().map_or(Ok(()), |log| log.check())
    }

    /// If the session is durable, ends once its state is on the disk. The writing starts at once,
    /// and goes on if the future is dropped.
    pub fn keep(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let writing = self.log().map(|_| {
            let session = self.clone();
            on_a_thread(move || session.keep_now())
        });
        async { if let Some(writing) = writing { writing.await } else { Ok(()) } }
    }

    /// The same, on this thread.
    pub(crate) fn keep_now(&self) -> Result<()> {
        let Some(log) = self.log() else { return Ok(()) };
        log.check()?;
        let mut turn = log.turn();
        let unlogged = self.lifetime.with(|open| {
            let state = open.state().filter(|_| !open.is_logged())?.clone();
            Some((state, open.times, open.expiry))
        });
        let Ok(Some((state, times, expiry))) = unlogged else {
            log.note_use();
            return Ok(());
        };
        let label = Label {
            id: self.id.to_string(),
            name: log.name.clone(),
            caller: log.caller.clone(),
            opened: on_the_wall(times.opened),
            suspended: times.suspended.map(on_the_wall),
            expiry: Some(expiry),
        };
        let written = turn.write(&self.sandbox, &state, &label);
        let noted =
            self.lifetime.with(|open| written.map(|()| open.logged = Arc::downgrade(&state)));
        noted.unwrap_or(Ok(()))
    }
}
