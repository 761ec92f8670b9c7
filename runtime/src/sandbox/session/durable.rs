//! Sessions whose state is in a log too, and so outlives the process.
//!
//! - Assumes: whoever changes such a session waits for `keep` before saying so.
//! - Does not trust: that a write succeeds, or that the future which waits for it is kept.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::Session;
use super::lifetime::Times;
use crate::base::executor::spawn_blocking;
use crate::base::line::Line;
use crate::base::{Error, Result};
use crate::sandbox::budgets::Durable;
use crate::sandbox::saved::{Label, Log, Shelf};
use crate::sandbox::shared::Sandbox;
use crate::sandbox::state::State;

fn on_the_wall(moment: Instant) -> SystemTime {
    SystemTime::now() - moment.elapsed()
}

fn in_this_process(time: SystemTime) -> Instant {
    let now = Instant::now();
    now.checked_sub(time.elapsed().unwrap_or_default()).unwrap_or(now)
}

impl Session {
    /// Those that have not expired, with their names. None is in memory yet.
    pub(crate) fn on_shelf(sandbox: &Sandbox, shelf: &Arc<Shelf>) -> Result<Vec<(String, Self)>> {
        let mut found = Vec::new();
        for (log, label, used) in
            shelf.sessions(|warning| sandbox.notices(&|_| {}).warn(warning))?
        {
            let (opened, last_used) = (in_this_process(label.opened), in_this_process(used));
            let times =
                Times { opened, last_used, suspended: label.suspended.map(in_this_process) };
            // A lower `sessions.max` only keeps new ones from starting.
            let share = sandbox.0.budgets.sessions.overdraw(1);
            let session = Self::assemble(sandbox, label.id, (None, times), share, Line::default())?;
            found.extend(session.attach(log).then_some((label.name, session)));
        }
        Ok(found)
    }

    /// It is written at the next [`keep`](Self::keep).
    pub(crate) fn put_on(&self, shelf: &Arc<Shelf>, name: &str) {
        self.attach(shelf.new_log(&self.id, name));
    }

    /// False if the session has ended, which removes the log.
    fn attach(&self, log: Log) -> bool {
        let log = Arc::new(log);
        self.sandbox
            .0
            .budgets
            .add_durable(Arc::downgrade(&(self.lifetime.clone() as Arc<dyn Durable>)));
        self.lifetime
            .with(|open| open.log = Some(log.clone()))
            .inspect_err(|_| log.remove())
            .is_ok()
    }

    fn log(&self) -> Option<Arc<Log>> {
        self.lifetime.with(|open| open.log.clone()).ok()?
    }

    /// Blocks if it has to be read from its log.
    pub(crate) fn state(&self) -> Result<Arc<State>> {
        let in_memory = || {
            let found = self.lifetime.with(|open| {
                open.times.last_used = Instant::now();
                open.state().cloned()
            });
            found.map_err(Error::Session)
        };
        loop {
            let log = match (in_memory()?, self.log()) {
                (Some(state), _) => return Ok(state),
                (None, Some(log)) => log,
                // It has just ended.
                (None, None) => continue,
            };
            let mut turn = log.turn();
            if in_memory()?.is_none() {
                let state =
                    Arc::new(turn.read(&self.sandbox)?.overdrawing(&self.sandbox.0.budgets.memory));
                self.lifetime
                    .with(|open| open.return_to_memory(state.clone()))
                    .map_err(Error::Session)?;
                return Ok(state);
            }
        }
    }

    /// The same, but another thread does the reading.
    pub(crate) async fn woken_state(&self) -> Result<Arc<State>> {
        if self.lifetime.with(|open| open.state().is_some()).unwrap_or(true) {
            return self.state();
        }
        self.on_a_thread(Self::state).await
    }

    /// If the session is durable, ends once its state is on the disk. The writing starts at once,
    /// and goes on if the future is dropped.
    #[doc(hidden)]
    pub fn keep(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let writing = self.log().map(|_| self.on_a_thread(Self::write_log));
        async { if let Some(writing) = writing { writing.await } else { Ok(()) } }
    }

    fn write_log(&self) -> Result<()> {
        let Some(log) = self.log() else { return Ok(()) };
        let mut turn = log.turn();
        let unlogged = self
            .lifetime
            .with(|open| Some((open.state().filter(|_| !open.is_logged())?.clone(), open.times)));
        let Ok(Some((state, Times { opened, suspended, .. }))) = unlogged else {
            log.note_use();
            return Ok(());
        };
        let (id, name) = (self.id.to_string(), log.name.clone());
        let label =
            Label { id, name, opened: on_the_wall(opened), suspended: suspended.map(on_the_wall) };
        let written = turn.write(&self.sandbox, &state, &label);
        let noted =
            self.lifetime.with(|open| written.map(|()| open.logged = Arc::downgrade(&state)));
        noted.unwrap_or(Ok(()))
    }

    fn on_a_thread<T: Send + 'static>(
        &self,
        work: fn(&Self) -> Result<T>,
    ) -> impl Future<Output = Result<T>> + Send + use<T> {
        let session = self.clone();
        let task = spawn_blocking(move || work(&session));
        async { task?.await.map_err(Error::engine("use the state folder"))? }
    }
}
