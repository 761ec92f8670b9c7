//! Runs a future on the calling thread without the GIL, and lets Ctrl-C stop it.
//!
//! - Assumes: the caller holds the GIL, and no lock.
//! - Does not trust: that a guest ends before the user loses patience.

use std::future::Future;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::functions::Nesting;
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
    let nesting = current_nesting(py)?;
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

/// Of the run whose host function is asking, if one is.
pub fn current_nesting(py: Python<'_>) -> PyResult<Option<wardian::Nesting>> {
    let current = bridge!(py, "current_nesting").call0()?;
    Ok(current.extract::<Option<PyRef<'_, Nesting>>>()?.map(|nesting| nesting.0.clone()))
}
