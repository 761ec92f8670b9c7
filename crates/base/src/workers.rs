//! Runtimes whose threads run guests, and the steps that are too long to take on them.
//!
//! - Assumes: a front end that serves many callers runs them on such a runtime.
//! - Does not trust: the size of a step, which a guest or a client chooses.

use std::cell::Cell;
use std::io;

use tokio::runtime::{Builder, Handle, Runtime};

use super::executor::{one_thread, start_runtime};
use super::per_process::PerProcess;

/// Copying or decoding so much takes about a millisecond.
const LONG_STEP_BYTES: u64 = 1 << 20;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// For a runtime that has one thread for each core.
pub fn guest_runtime() -> Builder {
    let mut builder = Builder::new_multi_thread();
    // A busy guest is always ready, and by default tokio would poll it 61 times, for about 10 ms,
    // before it looked for new work.
    builder.event_interval(2).global_queue_interval(2);
    builder.on_thread_start(|| IS_WORKER.set(true));
    builder
}

/// The process's one such runtime, for the libraries' async calls.
pub fn guest_threads() -> io::Result<Handle> {
    static STARTED: PerProcess<Runtime> = PerProcess::new();
    start_runtime(&STARTED, || {
        let mut builder = guest_runtime();
        builder.thread_name("wardian-guest");
        builder
    })
}

/// One thread, whose tasks run in order, and may wait for another language's lock.
pub fn messenger() -> io::Result<Handle> {
    static STARTED: PerProcess<Runtime> = PerProcess::new();
    start_runtime(&STARTED, || one_thread("wardian-tell"))
}

/// Takes a step that may block. Meanwhile another thread takes over this one's other tasks.
pub fn blocking_step<T>(step: impl FnOnce() -> T) -> T {
    // An application's own runtime may not allow that.
    if IS_WORKER.get() { tokio::task::block_in_place(step) } else { step() }
}

/// Takes a step whose time follows `bytes`.
pub fn sized_step<T>(bytes: u64, step: impl FnOnce() -> T) -> T {
    if bytes < LONG_STEP_BYTES { step() } else { blocking_step(step) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_tasks_go_on_during_a_long_step() {
        let runtime = guest_runtime().worker_threads(1).build().unwrap();
        let long = runtime.spawn(async {
            let (sender, receiver) = std::sync::mpsc::channel();
            tokio::spawn(async move { sender.send(()) });
            sized_step(1 << 30, || receiver.recv_timeout(std::time::Duration::from_secs(60)))
        });
        assert!(runtime.block_on(long).unwrap().is_ok());
    }
}
