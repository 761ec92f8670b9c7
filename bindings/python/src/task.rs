//! Calls that go on while their caller does something else. One that waits holds no thread.
//!
//! - Assumes: the caller asks for the result only once it has been told of the end.
//! - Does not trust: that anybody still waits for it.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use wardian_base::lock::lock;
use wardian_base::workers::{guest_threads, messenger};

use crate::callbacks::{Relay, with_context};
use crate::drive::current_nesting;
use crate::messages;
use crate::package::{bridge, host_error};

pub struct Task<T>(Arc<Mutex<Option<wardian::Result<T>>>>);

/// Tells of the end even if the work panics.
struct Ending(Option<Py<PyAny>>);

impl Drop for Ending {
    fn drop(&mut self) {
        if let Some(on_end) = self.0.take() {
            messages::send(move |py| on_end.call0(py).map(drop));
        }
    }
}

impl<T: Send + 'static> Task<T> {
    /// `arrive` gives the call its place in line. It may wait for the audit sink, and so for the GIL.
    pub fn start<F>(
        on_end: Bound<'_, PyAny>,
        relay: Option<Relay>,
        arrive: impl FnOnce() -> F + Send,
    ) -> PyResult<Self>
    where
        F: Future<Output = wardian::Result<T>> + Send + 'static,
    {
        let py = on_end.py();
        let threads = messenger().and_then(|_| guest_threads())?;
        let context = Arc::new(bridge!(py, "copy_context").call0()?.unbind());
        let work = current_nesting(py)?.unwrap_or_default().scope(py.detach(arrive));
        let work = attended(work, context, relay.map(Arc::new));
        let result = Arc::new(Mutex::new(None));
        let ending = Ending(Some(on_end.unbind()));
        let task = Self(result.clone());
        threads.spawn(async move {
            let _ending = ending;
            let finished = work.await;
            *lock(&result) = Some(finished);
        });
        Ok(task)
    }

    pub fn result(&self, py: Python<'_>) -> PyResult<T> {
        let unanswered = || {
            Err(wardian::Error::new(wardian::ErrorKind::Engine, "the call ended without an answer"))
        };
        let result = lock(&self.0).take();
        result.unwrap_or_else(unanswered).map_err(|error| host_error(py, error))
    }
}

async fn attended<F: Future>(
    work: F,
    context: Arc<Py<PyAny>>,
    relay: Option<Arc<Relay>>,
) -> F::Output {
    let mut work = pin!(work);
    poll_fn(|waker| {
        let polled = with_context(&context, || work.as_mut().poll(waker));
        if let Some(relay) = relay.clone().filter(|relay| relay.has_news()) {
            messages::send(move |_| relay.deliver());
        }
        polled
    })
    .await
}
