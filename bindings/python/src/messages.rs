//! Tells Python things, in order, for threads that run guests and so must not wait for the GIL.
//!
//! - Assumes: each message is brief.
//! - Does not trust: that Python is still alive.

use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use wardian_base::workers::messenger;

use crate::thread_state;

static HAS_SENT: AtomicBool = AtomicBool::new(false);

/// With no thread to carry it, it is dropped. Whoever waits for one starts the thread first.
pub fn send(message: impl FnOnce(Python<'_>) -> PyResult<()> + Send + 'static) {
    HAS_SENT.store(true, Ordering::Relaxed);
    let deliver = |py: Python<'_>| {
        thread_state::keep(py);
        message(py).unwrap_or_else(|error| error.write_unraisable(py, None));
    };
    if let Ok(thread) = messenger() {
        thread.spawn(async { Python::try_attach(deliver) });
    }
}

/// For the exit: Python would end a thread that is still inside it by unwinding through Rust.
#[pyfunction]
pub fn finish_messages(py: Python<'_>) -> PyResult<()> {
    if HAS_SENT.load(Ordering::Relaxed) {
        let (sender, receiver) = std::sync::mpsc::channel();
        messenger()?.spawn(async move { sender.send(()) });
        let _ = py.detach(move || receiver.recv());
    }
    Ok(())
}
