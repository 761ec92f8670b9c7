//! Makes `fork` wait for a moment at which no thread holds a lock of ours, tokio's or Wasmtime's.
//!
//! A child has only the thread that forked, so a lock that another one held would never be freed.
//! Library code therefore runs under [`hold_off`], in short steps, and calls the application only
//! under [`allow`], because a callback may wait for the very thread that is forking.
//!
//! - Assumes: `register_handlers` has run before any thread takes a lock of ours.
//! - Does not trust: that a step ends. After ten seconds the fork goes ahead.

mod children;

use std::cell::Cell;
use std::future::Future;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

pub use children::{Inheritable, Moment};

use super::error::{Error, ErrorKind, Result};

/// After this the fork goes ahead, and its child is refused.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_micros(50);

static BUSY_THREADS: AtomicUsize = AtomicUsize::new(0);
static IS_FORKING: AtomicBool = AtomicBool::new(false);
static IS_CLEAN_FORK: AtomicBool = AtomicBool::new(true);
static IS_UNUSABLE: AtomicBool = AtomicBool::new(false);
static GENERATION: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Differs between a process and each of its ancestors. A process id may not.
pub fn generation() -> u64 {
    GENERATION.load(SeqCst)
}

/// Fails in a child that may have inherited a lock.
pub fn check() -> Result<()> {
    if !IS_UNUSABLE.load(SeqCst) {
        return Ok(());
    }
    Err(refusal("its parent was stuck inside Wardian, or out of descriptors, when it forked"))
}

pub fn refusal(why: &str) -> Error {
    let message = format!(
        "this forked process cannot run that, because {why}; start workers with `spawn` instead"
    );
    Error::new(ErrorKind::Forked, message)
}

/// Must come before the first thread enters the library.
pub fn register_handlers() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: The handlers never unwind, and the child's only changes atomics and descriptors.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    });
}

extern "C" fn before_fork() {
    if DEPTH.get() > 0 {
        leave();
    }
    while IS_FORKING.swap(true, SeqCst) {
        std::thread::sleep(PAUSE);
    }
    let started = Instant::now();
    while BUSY_THREADS.load(SeqCst) > 0 && started.elapsed() < LONGEST_WAIT {
        std::thread::sleep(PAUSE);
    }
    IS_CLEAN_FORK.store(BUSY_THREADS.load(SeqCst) == 0 && children::before_fork(), SeqCst);
}

extern "C" fn in_parent() {
    children::in_parent();
    BUSY_THREADS.fetch_add(usize::from(DEPTH.get() > 0), SeqCst);
    IS_FORKING.store(false, SeqCst);
}

extern "C" fn in_child() {
    children::in_child();
    GENERATION.fetch_add(1, SeqCst);
    IS_UNUSABLE.fetch_or(!IS_CLEAN_FORK.load(SeqCst), SeqCst);
    BUSY_THREADS.store(usize::from(DEPTH.get() > 0), SeqCst);
    IS_FORKING.store(false, SeqCst);
}

fn enter() {
    loop {
        BUSY_THREADS.fetch_add(1, SeqCst);
        if !IS_FORKING.load(SeqCst) {
            return;
        }
        leave();
        while IS_FORKING.load(SeqCst) {
            std::thread::sleep(PAUSE);
        }
    }
}

fn leave() {
    BUSY_THREADS.fetch_sub(1, SeqCst);
}

/// Other threads' forks wait until this is dropped.
pub struct HoldOff(PhantomData<*const ()>);

pub fn hold_off() -> HoldOff {
    if DEPTH.get() == 0 {
        enter();
    }
    DEPTH.set(DEPTH.get() + 1);
    HoldOff(PhantomData)
}

impl Drop for HoldOff {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
        if DEPTH.get() == 0 {
            leave();
        }
    }
}

/// Runs the application's code, or anything else that may block. The caller holds no lock.
pub fn allow<T>(work: impl FnOnce() -> T) -> T {
    struct Resume(usize);
    impl Drop for Resume {
        fn drop(&mut self) {
            if self.0 > 0 {
                enter();
            }
            DEPTH.set(self.0);
        }
    }
    let resume = Resume(DEPTH.replace(0));
    if resume.0 > 0 {
        leave();
    }
    work()
}

/// A call's future, each step of which holds off forks. A child can neither go on with it nor
/// record it a second time.
pub struct Guarded<F> {
    future: Option<Pin<Box<F>>>,
    generation: u64,
}

/// `start` does the part of the call that needs no waiting. Inlined, this would keep room for the
/// future in the caller's frame.
#[inline(never)]
pub fn guarded<F: Future>(start: impl FnOnce() -> F) -> Guarded<F> {
    let _hold = hold_off();
    Guarded { future: check().is_ok().then(|| Box::pin(start())), generation: generation() }
}

impl<T, F: Future<Output = Result<T>>> Future for Guarded<F> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let _hold = hold_off();
        let is_ours = self.generation == generation();
        match self.future.as_mut().filter(|_| is_ours) {
            Some(future) => future.as_mut().poll(context),
            None => Poll::Ready(check().and(Err(refusal("the call began in its parent")))),
        }
    }
}

impl<F> Drop for Guarded<F> {
    fn drop(&mut self) {
        let _hold = hold_off();
        let future = self.future.take();
        if self.generation != generation() {
            std::mem::forget(future);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::own_process::passes_alone;

    #[test]
    fn a_child_cannot_go_on_with_its_parents_call() {
        passes_alone(|| {
            let call = guarded(|| async { Ok(()) });
            in_child();
            assert_eq!(pollster::block_on(call).unwrap_err().kind(), ErrorKind::Forked);
        });
    }
}
