//! State that a forked child must not go on with, because threads that it lacks have a part in it.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::fork;
use crate::error::Result;
use crate::lock::lock;

/// A value of which each process has its own.
pub(crate) struct PerProcess<T>(Mutex<Option<(u64, Arc<T>)>>);

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// `make` gets the value of the nearest ancestor that had one.
    pub fn get_or_try<E>(
        &self,
        make: impl FnOnce(Option<&T>) -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let (mut slot, generation) = (lock(&self.0), fork::generation());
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

/// A limit on how many do something at once. The others wait, in order.
pub(crate) struct Turns {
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

    pub async fn take(&self) -> Result<OwnedSemaphorePermit> {
        let semaphore = self.semaphore.get_or(|parents| {
            let parents = parents.filter(|_| self.is_inherited);
            let own = Semaphore::new(parents.map_or(self.count, Semaphore::available_permits));
            if own.available_permits() == 0 {
                own.close();
            }
            own
        });
        let taken = semaphore.acquire_owned().await;
        taken.map_err(|_| fork::refusal("its parent was using every instance when it forked"))
    }
}

/// A value that takes long to build. Threads wait for one another, and a fork waits for none.
pub(crate) struct BuiltOnce<T> {
    value: Mutex<Option<Arc<T>>>,
    building: PerProcess<Mutex<()>>,
}

impl<T> BuiltOnce<T> {
    pub fn get(&self) -> Option<Arc<T>> {
        lock(&self.value).clone()
    }

    pub fn get_or_build(&self, build: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        fork::allow(|| {
            let building = self.building.get();
            let _turn = building.lock().unwrap_or_else(PoisonError::into_inner);
            let built = self.get().map_or_else(|| build().map(Arc::new), Ok)?;
            Ok(lock(&self.value).insert(built).clone())
        })
    }
}

impl<T> Default for BuiltOnce<T> {
    fn default() -> Self {
        Self { value: Mutex::new(None), building: PerProcess::new() }
    }
}
