//! State that a forked child must not go on with, because threads that it lacks have a part in it.
//!
//! - Assumes: every fork goes through libc, whose hooks tell the processes apart.
//! - Does not trust: an inherited value, which is never used or dropped.

use std::sync::{Arc, Mutex};

use super::error::Result;
use super::fork;
use super::lock::{lock, lock_while_blocking};

/// A value of which each process has its own.
pub struct PerProcess<T>(Mutex<Option<(u64, Arc<T>)>>);

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// `make` gets the value of the nearest ancestor that had one.
    pub fn get_or_try<E>(
        &self,
        make: impl FnOnce(Option<&T>) -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let mut slot = lock(&self.0);
        let generation = fork::generation();
        if let Some((_, own)) = slot.as_ref().filter(|(owner, _)| *owner == generation) {
            return Ok(own.clone());
        }
        let own = Arc::new(make(slot.as_ref().map(|(_, inherited)| &**inherited))?);
        // Dropping it might wait for those threads.
        std::mem::forget(slot.replace((generation, own.clone())));
        Ok(own)
    }

    pub fn get_or(&self, make: impl FnOnce(Option<&T>) -> T) -> Arc<T> {
        let Ok(own) = self.get_or_try::<std::convert::Infallible>(|old| Ok(make(old)));
        own
    }

    pub fn get(&self) -> Arc<T>
    where
        T: Default,
    {
        self.get_or(|_| T::default())
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Lets one thread at a time do something long. A fork waits for none of them.
#[derive(Default)]
pub struct OneAtATime(PerProcess<Mutex<()>>);

impl OneAtATime {
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        fork::allow(|| {
            let working = self.0.get();
            let _turn = lock_while_blocking(&working);
            work()
        })
    }
}

/// A value that takes long to build. Threads wait for one another, and a fork waits for none.
pub struct BuiltOnce<T> {
    value: Mutex<Option<Arc<T>>>,
    building: OneAtATime,
}

impl<T> BuiltOnce<T> {
    pub fn get(&self) -> Option<Arc<T>> {
        lock(&self.value).clone()
    }

    pub fn get_or_build(&self, build: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        self.building.run(|| {
            let built = self.get().map_or_else(|| build().map(Arc::new), Ok)?;
            Ok(lock(&self.value).insert(built).clone())
        })
    }
}

impl<T> Default for BuiltOnce<T> {
    fn default() -> Self {
        Self { value: Mutex::new(None), building: OneAtATime::default() }
    }
}
