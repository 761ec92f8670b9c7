//! The two ways to lock a mutex. Clippy refuses any other.
//!
//! - Assumes: no lock guards a state that a panic could leave unsound.
//! - Takes no untrusted input.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::fork;
use super::fork::HoldOff;

/// Unlocks when it is dropped.
pub struct Guard<'a, T> {
    // Unlocked first.
    guard: MutexGuard<'a, T>,
    _hold: HoldOff,
}

/// For a lock that is held briefly, and never while the application's code runs. A fork waits for
/// it. Poisoning is ignored, so that a panic in one run does not fail all the later ones.
pub fn lock<T>(mutex: &Mutex<T>) -> Guard<'_, T> {
    let _hold = fork::hold_off();
    Guard { guard: lock_while_blocking(mutex), _hold }
}

/// For a lock under which a thread may wait. A fork does not wait for it, so a child must not use it.
#[expect(clippy::disallowed_methods, reason = "everything else goes through here")]
pub fn lock_while_blocking<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
