//! What the library tells the application: warnings, audit records and output.
//!
//! - Assumes: they never run on a guest's fiber, where Python would misjudge its stack.
//! - Does not trust: that Python is still alive, or that a callback returns.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use wardian::audit::{AuditSink, Record};
use wardian::{Listener, Stream};
use wardian_base::lock::lock;
use wardian_base::workers::blocking_step;

use crate::package::bridge;

thread_local! {
    /// The context variables of the caller whose task this thread is polling.
    static CONTEXT: RefCell<Option<Arc<Py<PyAny>>>> = const { RefCell::new(None) };
}

pub fn with_context<T>(context: &Arc<Py<PyAny>>, poll: impl FnOnce() -> T) -> T {
    CONTEXT.set(Some(context.clone()));
    let polled = poll();
    CONTEXT.set(None);
    polled
}

/// Calls a callback as the caller would, on whichever thread its call is.
fn call_in_context(callback: &Bound<'_, PyAny>, argument: String) -> PyResult<()> {
    let Some(context) = CONTEXT.with_borrow(Clone::clone) else {
        return callback.call1((argument,)).map(drop);
    };
    context.call_method1(callback.py(), "run", (callback, argument)).map(drop)
}

pub fn warn(warning: &str) {
    Python::try_attach(|py| {
        let logged = || bridge!(py, "warn").call1((warning,));
        logged().map(drop).unwrap_or_else(|error| error.write_unraisable(py, None));
    });
}

/// Takes each record as JSON text.
pub struct PythonSink(pub Py<PyAny>);

impl AuditSink for PythonSink {
    fn write(&self, record: &Record) -> io::Result<()> {
        let line = serde_json::to_string(record)?;
        let write = |py: Python<'_>| {
            call_in_context(self.0.bind(py), line).map_err(|error| error.to_string())
        };
        let written = blocking_step(|| Python::try_attach(write));
        written.unwrap_or_else(|| Err("Python is shutting down".into())).map_err(io::Error::other)
    }
}

#[derive(Default)]
struct Waiting {
    chunks: Vec<(Stream, Vec<u8>)>,
    is_announced: bool,
}

/// Holds output until it can be given to Python; see `drive`.
pub struct Relay {
    listener: Py<PyAny>,
    waiting: Arc<Mutex<Waiting>>,
}

impl Relay {
    pub fn new(listener: Py<PyAny>) -> Self {
        Self { listener, waiting: Arc::default() }
    }

    pub fn listener(&self) -> Listener {
        let waiting = self.waiting.clone();
        Arc::new(move |stream, bytes| {
            let chunks = &mut lock(&waiting).chunks;
            match chunks.last_mut().filter(|(last, _)| *last == stream) {
                Some((_, chunk)) => chunk.extend_from_slice(bytes),
                None => chunks.push((stream, bytes.into())),
            }
        })
    }

    /// True once for each delivery that is due.
    pub fn has_news(&self) -> bool {
        let mut waiting = lock(&self.waiting);
        !waiting.chunks.is_empty() && !std::mem::replace(&mut waiting.is_announced, true)
    }

    pub fn deliver(&self) -> PyResult<()> {
        let waiting = std::mem::take(&mut *lock(&self.waiting));
        for (stream, chunk) in waiting.chunks {
            let name = if stream == Stream::Stdout { "stdout" } else { "stderr" };
            Python::try_attach(|py| {
                self.listener.call1(py, (name, PyBytes::new(py, &chunk))).map(drop)
            })
            .transpose()?;
        }
        Ok(())
    }
}
