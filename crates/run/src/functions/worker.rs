//! Runs the application's callbacks so that neither blocking nor a panic can harm the caller.
//!
//! - Assumes: the caller stops waiting at the deadline.
//! - Does not trust: that a callback returns, or that it does not panic.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::nesting::{Nesting, WaitingRun};
use super::{Begun, BoxFuture, Call, Callback};
use wardian_base::executor::{START_A_THREAD, background, spawn_blocking};
use wardian_base::lock::lock;
use wardian_base::{Error, Result, fork};

/// Waking a thread takes about this long, so each side first waits that long without sleeping.
const SPIN_TIME: Duration = Duration::from_micros(60);

#[derive(Debug)]
pub struct Panicked;

fn catching_panics<T>(nesting: &Nesting, callback: impl FnOnce() -> T) -> Result<T, Panicked> {
    let run = || catch_unwind(AssertUnwindSafe(callback));
    nesting.enter(|| fork::allow(run)).map_err(|_| Panicked)
}

/// Serves one run, one callback at a time. Clones are the same worker.
#[derive(Clone)]
pub struct Worker {
    turn: Option<Arc<OwnedSemaphorePermit>>,
    inbox: Arc<Mutex<Inbox>>,
    run: Arc<WaitingRun>,
}

#[derive(Default)]
struct Inbox {
    job: Option<Box<dyn FnOnce() + Send>>,
    has_thread: bool,
}

impl Worker {
    /// `session` is the one that the run is a call of.
    pub fn new(session: Option<Arc<str>>) -> Self {
        Self { turn: None, inbox: Arc::default(), run: WaitingRun::new(session) }
    }

    /// For a call that runs beside this one's, and can be cancelled by itself.
    pub fn sibling(&self) -> Self {
        Self { turn: None, inbox: Arc::default(), run: self.run.sibling() }
    }

    /// Keeps `turn` for as long as a callback runs.
    pub fn holding(self, turn: Option<OwnedSemaphorePermit>) -> Self {
        Self { turn: turn.map(Arc::new), ..self }
    }

    pub fn nesting(&self) -> Nesting {
        self.run.nesting()
    }

    pub async fn call<T: Send + 'static>(
        &self,
        callback: &Callback<T>,
        call: Call,
    ) -> Result<Result<T, Panicked>> {
        let nesting = self.nesting();
        let future = match callback.clone() {
            Callback::Sync(body, threads) => {
                let held = (threads.take().await?, self.turn.clone());
                let nesting = nesting.clone();
                let begin = move || {
                    let _held = held;
                    catching_panics(&nesting, || body(call))
                };
                match self.on_a_thread(begin).await? {
                    Ok(Begun::GoesOn(future)) => future,
                    Ok(Begun::Done(answer)) => return Ok(Ok(answer)),
                    Err(panicked) => return Ok(Err(panicked)),
                }
            }
            Callback::Async(body) => Box::pin(async move { body(call).await }),
        };
        finish(future, &nesting).await
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let (sender, mut receiver) = oneshot::channel();
        let job = move || {
            // Nothing starts once its run has ended.
            if !sender.is_closed() {
                let _ = sender.send(work());
            }
        };
        let had_thread = {
            let mut inbox = lock(&self.inbox);
            inbox.job = Some(Box::new(job));
            std::mem::replace(&mut inbox.has_thread, true)
        };
        if !had_thread {
            let inbox = self.inbox.clone();
            spawn_blocking(move || serve(&inbox))?;
        }
        match briefly(|| receiver.try_recv().ok()) {
            Some(answer) => Ok(answer),
            None => {
                receiver.await.map_err(std::io::Error::other).map_err(Error::io(START_A_THREAD))
            }
        }
    }
}

async fn finish<T>(mut future: BoxFuture<T>, nesting: &Nesting) -> Result<Result<T, Panicked>> {
    // The blocking API has no runtime, and the callback may well need one.
    let runtime = Handle::try_current().or_else(|_| background());
    let runtime = runtime.map_err(Error::io(START_A_THREAD))?;
    let polled = poll_fn(|context| {
        let _runtime = runtime.enter();
        let polled = catching_panics(nesting, || future.as_mut().poll(context));
        polled.map_or_else(|panicked| Poll::Ready(Err(panicked)), |poll| poll.map(Ok))
    });
    Ok(polled.await)
}

fn serve(inbox: &Mutex<Inbox>) {
    loop {
        let job = briefly(|| lock(inbox).job.take()).or_else(|| {
            let mut inbox = lock(inbox);
            inbox.has_thread = inbox.job.is_some();
            inbox.job.take()
        });
        let Some(job) = job else { return };
        job();
    }
}

fn briefly<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let found = attempt();
        if found.is_some() || started.elapsed() > SPIN_TIME {
            return found;
        }
        std::thread::yield_now();
    }
}
