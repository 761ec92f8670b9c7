//! Keeps Python's state for one of the library's threads until the thread ends.
//!
//! Python would otherwise make one for each callback, and map and unmap a stack for it.
//!
//! - Assumes: it is called only on the library's own threads.
//! - Does not trust: that Python outlives them.

use pyo3::ffi::{PyGILState_Ensure, PyGILState_Release, PyGILState_STATE};
use pyo3::prelude::*;

struct Claim(PyGILState_STATE);

impl Drop for Claim {
    fn drop(&mut self) {
        // SAFETY: This undoes `keep` on the same thread, attached as it was then. If Python is
        // shutting down, this is skipped, and Python frees the state itself.
        Python::try_attach(|_| unsafe { PyGILState_Release(self.0) });
    }
}

pub fn keep(_attached: Python<'_>) {
    thread_local! {
        // SAFETY: The thread is attached, so this only counts one more user of its state.
        static CLAIM: Claim = Claim(unsafe { PyGILState_Ensure() });
    }
    // Only glibc is known to drop this before it clears Python's own key for the thread.
    if cfg!(target_env = "gnu") {
        CLAIM.with(|_| {});
    }
}
