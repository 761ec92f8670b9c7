use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning, so that a panic in one run does not fail all the later ones.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
