//! Runs the application's callbacks so that neither blocking nor a panic can harm the caller.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{Call, Callback};
use crate::executor::background;
use crate::lock::lock;

/// Waking a thread takes about this long, so each side first waits that long without sleeping.
const PATIENCE: Duration = Duration::from_micros(60);

thread_local! {
    static IS_INSIDE_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Whether a run that starts here is one that another run is waiting for.
pub(crate) fn is_inside_callback() -> bool {
    IS_INSIDE_CALLBACK.get()
}

#[derive(Debug)]
pub(crate) struct Panicked;

fn shielded<T>(callback: impl FnOnce() -> T) -> Result<T, Panicked> {
    let was_inside = IS_INSIDE_CALLBACK.replace(true);
    let result = catch_unwind(AssertUnwindSafe(callback));
    IS_INSIDE_CALLBACK.set(was_inside);
    result.map_err(|_| Panicked)
}

/// Serves one run, one callback at a time.
#[derive(Default)]
pub(crate) struct Worker(Arc<Mutex<Inbox>>);

#[derive(Default)]
struct Inbox {
    job: Option<Box<dyn FnOnce() + Send>>,
    has_thread: bool,
}

impl Worker {
    pub async fn call<T: Send + 'static>(
        &self,
        callback: &Callback<T>,
        call: Call,
    ) -> io::Result<Result<T, Panicked>> {
        match callback.clone() {
            Callback::Sync(body) => self.on_a_thread(move || shielded(|| body(call))).await,
            Callback::Async(body) => {
                // The blocking API has no runtime, and the callback may well need one.
                let runtime = Handle::try_current().or_else(|_| background())?;
                let mut future = Box::pin(async move { body(call).await });
                let polled = poll_fn(|context| {
                    let _runtime = runtime.enter();
                    let polled = shielded(|| future.as_mut().poll(context));
                    polled.map_or_else(|panicked| Poll::Ready(Err(panicked)), |poll| poll.map(Ok))
                });
                Ok(polled.await)
            }
        }
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let (sender, mut receiver) = oneshot::channel();
        let had_thread = {
            let mut inbox = lock(&self.0);
            inbox.job = Some(Box::new(move || _ = sender.send(work())));
            std::mem::replace(&mut inbox.has_thread, true)
        };
        if !had_thread {
            let inbox = self.0.clone();
            background()?.spawn_blocking(move || serve(&inbox));
        }
        match briefly(|| receiver.try_recv().ok()) {
            Some(answer) => Ok(answer),
            None => receiver.await.map_err(io::Error::other),
        }
    }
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
        if found.is_some() || started.elapsed() > PATIENCE {
            return found;
        }
        std::thread::yield_now();
    }
}
