//! Runs a future on the calling thread without the GIL, and lets Ctrl-C stop it.
//!
//! - Assumes: the caller holds the GIL, and no lock.
//! - Does not trust: that a guest ends before the user loses patience.

use std::future::Future;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use wardian::internal::lock;

use crate::callbacks::Nesting;
use crate::package::{bridge, host_error};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// `between_polls` runs on the thread's own stack, unlike a listener, which the guest's fiber
/// calls. Python checks the bounds of its stack, so only there may it be called.
pub fn drive<T: Send>(
    py: Python<'_>,
    future: impl Future<Output = wardian::Result<T>> + Send,
    between_polls: impl Fn() -> PyResult<()> + Send,
) -> PyResult<T> {
    let nesting =
        bridge!(py, "current_nesting").call0()?.extract::<Option<PyRef<'_, Nesting>>>()?;
    let nesting = nesting.map(|nesting| nesting.0.clone());
    let future = async move {
        match nesting {
            Some(nesting) => nesting.scope(future).await,
            None => future.await,
        }
    };
    // An abandoned future is dropped in here too, since its audit record may need the GIL.
    let finished: PyResult<_> = py.detach(move || {
        let mut future = pin!(future);
        let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
        let mut last_check = None;
        loop {
            let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
            between_polls()?;
            if let Poll::Ready(output) = polled {
                return Ok(output);
            }
            std::thread::park_timeout(SIGNAL_INTERVAL);
            if last_check.get_or_insert_with(Instant::now).elapsed() >= SIGNAL_INTERVAL {
                Python::try_attach(|py| py.check_signals()).transpose()?;
                last_check = Some(Instant::now());
            }
        }
    });
    finished?.map_err(|error| host_error(py, error))
}

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A call that has arrived and has its place in line, until some thread drives it.
pub struct Pending<T: 'static>(Mutex<Option<Boxed<T>>>);

impl<T> Pending<T> {
    /// `start` may wait for the audit sink, and so for the GIL.
    pub fn new<F>(py: Python<'_>, start: impl FnOnce() -> F + Send) -> Self
    where
        F: Future<Output = T> + Send + 'static,
    {
        Self(Mutex::new(Some(Box::pin(py.detach(start)))))
    }

    pub fn take(&self) -> PyResult<Boxed<T>> {
        let future = lock(&self.0).take();
        future.ok_or_else(|| PyValueError::new_err("it has been finished already"))
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(future) = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            Python::try_attach(|py| py.detach(|| drop(future)));
        }
    }
}
