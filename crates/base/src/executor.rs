//! Lets the same futures run on any executor, and block on any thread.
//!
//! - Assumes: nothing of the caller's runtime: it may be absent, blocked, or without timers.
//! - Does not trust: that the system has a thread to give.

use std::future::{Future, poll_fn};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Instant;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

use super::cancel::Cancel;
use super::error::{Error, Result, memory_cap};
use super::per_process::PerProcess;

pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

pub const START_A_THREAD: &str = "start a thread";

/// Unlike tokio's own `block_on`, this also works inside a runtime and inside itself.
pub fn block_on<F: Future>(future: F) -> F::Output {
    // A spent tokio budget would wait for a scheduler that this call is blocking.
    pollster::block_on(tokio::task::coop::unconstrained(future))
}

/// Makes a large future on the heap. `Box::pin(future)` would keep room for it in the caller's frame
/// during every poll, and a thread's stack may be as small as 128 KiB.
#[inline(never)]
pub fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::pin(make())
}

/// A runtime of our own, started when something first has to wait. Its one thread fires every
/// timer, so nothing that takes long may run on it.
///
/// The caller's runtime would not do: it may have no timers, or be the one that is blocked.
pub fn background() -> io::Result<Handle> {
    static STARTED: PerProcess<Runtime> = PerProcess::new();
    start_runtime(&STARTED, || one_thread("wardian"))
}

pub fn one_thread(name: &str) -> Builder {
    let mut builder = Builder::new_multi_thread();
    // Each user of these threads has its own limit. With a shared one, they would wait for each other.
    builder.max_blocking_threads(u32::MAX as usize);
    builder.worker_threads(1).thread_name(name).enable_all();
    builder
}

/// Starts it once in each process.
pub fn start_runtime(
    started: &PerProcess<Runtime>,
    builder: impl FnOnce() -> Builder,
) -> io::Result<Handle> {
    let build = |_: Option<&Runtime>| {
        catch_unwind(AssertUnwindSafe(|| builder().build())).unwrap_or_else(|_| Err(no_thread()))
    };
    Ok(started.get_or_try(build)?.handle().clone())
}

/// tokio panics when the system has no thread to give, as under a cap on memory or on processes.
pub fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let spawned = background().and_then(|runtime| {
        catch_unwind(AssertUnwindSafe(|| runtime.spawn_blocking(work))).map_err(|_| no_thread())
    });
    spawned.map_err(Error::io(START_A_THREAD))
}

/// Waits for work that blocks. It starts at once, and goes on if the future is dropped.
pub fn on_a_thread<T, F>(work: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
where
    T: Send + 'static,
    F: FnOnce() -> Result<T> + Send + 'static,
{
    let task = spawn_blocking(work);
    async { task?.await.map_err(Error::engine("finish work on another thread"))? }
}

fn no_thread() -> io::Error {
    io::Error::other(memory_cap().unwrap_or_else(|| "the system has none to spare".into()))
}

pub async fn sleep_until(when: Instant) -> io::Result<()> {
    let timer = {
        let runtime = background()?;
        let _context = runtime.enter();
        tokio::time::sleep_until(when.into())
    };
    timer.await;
    Ok(())
}

/// Goes to the back of the executor's queue.
pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// The output of whichever finishes first. `second` is not started if `first` is ready at once.
pub async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    let mut first = pin!(first);
    let mut second = pin!(second);
    poll_fn(|context| match first.as_mut().poll(context) {
        Poll::Pending => second.as_mut().poll(context),
        ready => ready,
    })
    .await
}

pub async fn unless_cancelled<F: Future>(cancel: Option<&Cancel>, work: F) -> Option<F::Output> {
    let Some(cancel) = cancel else { return Some(work.await) };
    let cancelled = async {
        cancel.cancelled().await;
        None
    };
    race(cancelled, async { Some(work.await) }).await
}
