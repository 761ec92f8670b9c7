//! Limits on how many do something at once.
//!
//! - Assumes: a turn is given back by dropping it.
//! - Does not trust: turns that a parent's threads held at a fork.

use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::Result;
use super::fork;
use super::lock::lock;
use super::per_process::PerProcess;

/// A limit on how many do something at once. The others wait, in order.
pub struct Turns {
    count: usize,
    /// Whether a turn stands for something that stays taken in a forked child.
    is_inherited: bool,
    semaphore: PerProcess<Semaphore>,
}

impl Turns {
    /// A forked child has all of them free.
    pub fn new(count: usize) -> Self {
        Self { count, is_inherited: false, semaphore: PerProcess::new() }
    }

    /// A forked child has only those that were free at the fork.
    pub fn inherited(count: usize) -> Self {
        Self { is_inherited: true, ..Self::new(count) }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn taken(&self) -> usize {
        self.count - self.semaphore().available_permits()
    }

    pub async fn take(&self) -> Result<OwnedSemaphorePermit> {
        self.take_several(1).await
    }

    /// `count` is at most all of them.
    pub async fn take_several(&self, count: u32) -> Result<OwnedSemaphorePermit> {
        let taken = self.semaphore().acquire_many_owned(count).await;
        taken.map_err(|_| fork::refusal("its parent was using every instance when it forked"))
    }

    pub fn try_take(&self, count: u32) -> Option<OwnedSemaphorePermit> {
        self.semaphore().try_acquire_many_owned(count).ok()
    }

    fn semaphore(&self) -> Arc<Semaphore> {
        self.semaphore.get_or(|parents| {
            let parents = parents.filter(|_| self.is_inherited);
            let own = Semaphore::new(parents.map_or(self.count, Semaphore::available_permits));
            if own.available_permits() == 0 {
                own.close();
            }
            own
        })
    }
}

/// Makes a run count against its sandbox's concurrency until this is dropped too. A server keeps
/// it until the outcome has left its memory, so that outcomes cannot pile up.
#[derive(Clone, Default)]
pub struct KeptTurn(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

impl KeptTurn {
    #[doc(hidden)]
    pub fn keep(&self, turn: Option<OwnedSemaphorePermit>) {
        *lock(&self.0) = turn;
    }
}
