//! Calls from the library into the application's Python code.
//!
//! - Assumes: they never run on a guest's fiber, where Python would misjudge its stack.
//! - Does not trust: that Python is still alive, or that a callback returns.

use std::io;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use wardian::audit::{AuditSink, Record};
use wardian::internal::lock;
use wardian::{Approval, Call, Function, FunctionError, Request, Stream, Value};

use crate::package::bridge;
use crate::{from_python, thread_state, to_python};

/// A run's `wardian._functions.Calls`, which knows the functions and the approver.
pub struct Calls(pub Py<PyAny>);

/// Goes in a context variable, and so to the tasks and threads that a host function starts.
#[pyclass(frozen, module = "wardian._native")]
pub struct Nesting(pub wardian::Nesting);

#[pymethods]
impl Nesting {
    fn is_awaited(&self) -> bool {
        self.0.is_awaited()
    }
}

/// Whatever escapes the Python side, such as SystemExit, ends the run as a panic would.
fn ask<T>(
    call: &Call,
    method: &str,
    read: impl FnOnce(Bound<'_, PyAny>) -> PyResult<T>,
) -> Result<T, FunctionError> {
    let asked = Python::try_attach(|py| {
        thread_state::keep(py);
        let unusable = |error: PyErr| {
            FunctionError::new("TypeError", format!("{}(): {}", call.name, error.value(py)))
        };
        let (args, kwargs) = match to_python::arguments(py, &call.args, &call.kwargs) {
            Ok(arguments) => arguments,
            Err(error) => return Some(Err(unusable(error))),
        };
        let calls = call.context::<Calls>()?.0.bind(py);
        // The run may have ended while this thread waited for the GIL.
        let nesting = Some(call.nesting()).filter(wardian::Nesting::is_awaited).map(Nesting)?;
        let given = (&call.name, args, kwargs, &call.caller, nesting);
        let answer = calls.call_method1(method, given).ok()?;
        Some(read(answer).map_err(unusable))
    });
    asked.flatten().unwrap_or_else(|| std::panic::resume_unwind(Box::new(())))
}

/// A function's name, its description, and whether it changes state, is awaitable and is external.
pub type Listed = (String, String, bool, bool, bool);

/// `method` is `call` for a host function, and `call_tool` for a tool.
pub fn function(listed: Listed, method: &'static str) -> Function {
    let (name, description, changes_state, is_awaitable, is_external) = listed;
    let function = match is_external {
        true => Function::external(name),
        false => Function::new(name, move |call| call_function(&call, method)),
    };
    let function =
        if is_awaitable { function.awaitable() } else { function }.description(description);
    if changes_state { function.changes_state() } else { function }
}

fn call_function(call: &Call, method: &str) -> Result<Value, FunctionError> {
    ask(call, method, |answer| {
        Ok(match answer.extract::<(Option<String>, Bound<'_, PyAny>)>()? {
            (None, value) => Ok(from_python::value(&value)?),
            (Some(type_name), message) => {
                Err(FunctionError::new(type_name, message.extract::<String>()?))
            }
        })
    })?
}

pub fn approve(call: Call) -> Approval {
    let answer = ask(&call, "approve", |answer| answer.extract::<Option<bool>>());
    answer.unwrap_or(Some(false)).map_or(Approval::Deferred, Approval::from)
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
        let written = Python::try_attach(|py| {
            self.0.call1(py, (line,)).map(drop).map_err(|error| error.to_string())
        });
        written.unwrap_or_else(|| Err("Python is shutting down".into())).map_err(io::Error::other)
    }
}

type Chunks = Vec<(Stream, Vec<u8>)>;

/// Holds output until it can be given to Python; see `drive`.
pub struct Relay {
    listener: Py<PyAny>,
    waiting: Arc<Mutex<Chunks>>,
}

impl Relay {
    pub fn new(listener: Py<PyAny>) -> Self {
        Self { listener, waiting: Arc::default() }
    }

    pub fn listen_to(&self, request: Request) -> Request {
        let waiting = self.waiting.clone();
        request.on_output(move |stream, bytes| {
            let mut waiting = lock(&waiting);
            match waiting.last_mut().filter(|(last, _)| *last == stream) {
                Some((_, chunk)) => chunk.extend_from_slice(bytes),
                None => waiting.push((stream, bytes.into())),
            }
        })
    }

    pub fn deliver(&self) -> PyResult<()> {
        let waiting = std::mem::take(&mut *lock(&self.waiting));
        for (stream, chunk) in waiting {
            let name = if stream == Stream::Stdout { "stdout" } else { "stderr" };
            Python::try_attach(|py| {
                self.listener.call1(py, (name, PyBytes::new(py, &chunk))).map(drop)
            })
            .transpose()?;
        }
        Ok(())
    }
}
