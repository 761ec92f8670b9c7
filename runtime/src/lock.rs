use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::process::fork::{self, HoldOff};

pub(crate) struct Guard<'a, T> {
    // Unlocked first.
    guard: MutexGuard<'a, T>,
    _hold: HoldOff,
}

/// For a lock that is held briefly, and never while the application's code runs. A fork waits for
/// it. Poisoning is ignored, so that a panic in one run does not fail all the later ones.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> Guard<'_, T> {
    let _hold = fork::hold_off();
    Guard { guard: mutex.lock().unwrap_or_else(PoisonError::into_inner), _hold }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}
