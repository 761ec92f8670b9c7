//! Lets the same futures run on any executor, and block on any thread.

use std::future::{Future, poll_fn};
use std::io;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::task::Poll;
use std::time::Instant;

use tokio::runtime::{Builder, Handle};

use crate::Cancel;

/// Unlike tokio's own `block_on`, this also works inside a runtime and inside itself.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    // A spent tokio budget would wait for a scheduler that this call is blocking.
    pollster::block_on(tokio::task::coop::unconstrained(future))
}

/// A runtime of our own, started when something first has to wait. It never runs a guest.
///
/// The caller's runtime would not do: it may have no timers, or be the one that is blocked.
pub(crate) fn background() -> io::Result<Handle> {
    static STARTED: Mutex<Option<(u32, Handle)>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    // A forked child has the handle but not its thread.
    let process = std::process::id();
    if let Some((_, handle)) = started.as_ref().filter(|(owner, _)| *owner == process) {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("wardian")
        .enable_all()
        .build()?;
    let handle = Box::leak(Box::new(runtime)).handle().clone();
    std::mem::forget(started.replace((process, handle.clone())));
    Ok(handle)
}

pub(crate) async fn sleep_until(when: Instant) -> io::Result<()> {
    let timer = {
        let runtime = background()?;
        let _context = runtime.enter();
        tokio::time::sleep_until(when.into())
    };
    timer.await;
    Ok(())
}

/// Goes to the back of the executor's queue.
pub(crate) async fn yield_now() {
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
pub(crate) async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    let (mut first, mut second) = (pin!(first), pin!(second));
    poll_fn(|context| match first.as_mut().poll(context) {
        Poll::Pending => second.as_mut().poll(context),
        ready => ready,
    })
    .await
}

pub(crate) async fn unless_cancelled<F: Future>(
    cancel: Option<&Cancel>,
    work: F,
) -> Option<F::Output> {
    let Some(cancel) = cancel else { return Some(work.await) };
    let cancelled = async {
        cancel.cancelled().await;
        None
    };
    race(cancelled, async { Some(work.await) }).await
}
