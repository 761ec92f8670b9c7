//! Calls of the application's functions and of its approver.
//!
//! - Assumes: they never begin on a guest's fiber, where Python would misjudge its stack.
//! - Does not trust: that Python is still alive, or that a function returns.

use std::sync::Mutex;

use pyo3::prelude::*;
use tokio::sync::oneshot;
use wardian::{Approval, Call, Function, FunctionError, Value};
use wardian::{Beginning, Begun};
use wardian_base::lock::lock;

use crate::package::bridge;
use crate::{from_python, messages, thread_state, to_python};

/// A run's `wardian._functions.Calls`, which knows the functions and the approver.
pub struct Calls(pub Py<PyAny>);

/// Goes in a context variable, and so to the tasks and threads that a host function starts.
#[pyclass(frozen, module = "wardian._native")]
pub struct Nesting(pub wardian::Nesting);

/// As `wardian._functions.Listed`.
#[derive(FromPyObject)]
pub struct Listed {
    name: String,
    description: String,
    changes_state: bool,
    is_awaitable: bool,
    is_external: bool,
    is_async: bool,
}

pub fn beginning(is_async: bool) -> Beginning {
    if is_async { Beginning::Brief } else { Beginning::MayBlock }
}

/// `method` is `call` for a host function, and `call_tool` for a tool.
pub fn function(listed: Listed, method: &'static str) -> Function {
    let begin = move |call| ask(&call, method, read_result);
    let function = match listed.is_external {
        true => Function::external(listed.name),
        false => Function::begun_on_a_thread(listed.name, beginning(listed.is_async), begin),
    };
    let function = function.description(listed.description);
    let function = if listed.is_awaitable { function.awaitable() } else { function };
    if listed.changes_state { function.changes_state() } else { function }
}

pub fn approve(call: Call) -> Begun<Approval> {
    ask(&call, "approve", read_approval)
}

/// Takes the function's name and its answer, or why it could not be asked.
type Read<T> = fn(Python<'_>, &str, PyResult<Bound<'_, PyAny>>) -> T;

fn read_result(
    py: Python<'_>,
    name: &str,
    answer: PyResult<Bound<'_, PyAny>>,
) -> Result<Value, FunctionError> {
    let read = || match answer?.extract::<(Option<String>, Bound<'_, PyAny>)>()? {
        (None, value) => from_python::value(&value).map(Ok),
        (Some(kind), message) => Ok(Err(FunctionError::new(kind, message.extract::<String>()?))),
    };
    let unusable =
        |error: PyErr| FunctionError::new("TypeError", format!("{name}(): {}", error.value(py)));
    read().map_err(unusable)?
}

fn read_approval(_: Python<'_>, _: &str, answer: PyResult<Bound<'_, PyAny>>) -> Approval {
    let answer = answer.and_then(|answer| answer.extract::<Option<bool>>());
    answer.unwrap_or(Some(false)).map_or(Approval::Deferred, Approval::from)
}

/// Whatever escapes the Python side, such as SystemExit, ends the run as a panic would.
fn end_the_run<T>() -> T {
    std::panic::resume_unwind(Box::new(()))
}

fn ask<T: Send + 'static>(call: &Call, method: &str, read: Read<T>) -> Begun<T> {
    let asked = Python::try_attach(|py| {
        thread_state::keep(py);
        let (args, kwargs) = match to_python::arguments(py, &call.args, &call.kwargs) {
            Ok(arguments) => arguments,
            Err(error) => return Some(Begun::Done(read(py, &call.name, Err(error)))),
        };
        let calls = call.context::<Calls>()?.0.bind(py);
        // The run may have ended while this thread waited for the GIL.
        let nesting = Some(call.nesting()).filter(wardian::Nesting::is_awaited).map(Nesting)?;
        let given = (&call.name, args, kwargs, &call.caller, nesting);
        let answer = calls.call_method1(method, given).ok()?;
        match is_awaiting(&answer).ok()? {
            true => wait_for(answer, call.name.clone(), read).ok(),
            false => Some(Begun::Done(read(py, &call.name, Ok(answer)))),
        }
    });
    asked.flatten().unwrap_or_else(end_the_run)
}

fn is_awaiting(answer: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(answer.is_exact_instance(bridge!(answer.py(), "Awaiting")))
}

fn wait_for<T: Send + 'static>(
    awaiting: Bound<'_, PyAny>,
    name: String,
    read: Read<T>,
) -> PyResult<Begun<T>> {
    let (sender, receiver) = oneshot::channel();
    let reply = move |get_answer: &Bound<'_, PyAny>| {
        if !sender.is_closed()
            && let Ok(answer) = get_answer.call0()
        {
            let _ = sender.send(read(get_answer.py(), &name, Ok(answer)));
        }
    };
    awaiting.call_method1("then", (Reply(Mutex::new(Some(Box::new(reply)))),))?;
    let mut unanswered = Unanswered(Some(awaiting.unbind()));
    Ok(Begun::GoesOn(Box::pin(async move {
        let answer = receiver.await;
        unanswered.forget();
        answer.unwrap_or_else(|_| end_the_run())
    })))
}

type Replier = Box<dyn FnOnce(&Bound<'_, PyAny>) + Send>;

/// Called once an async function has ended, with what gives its answer.
#[pyclass(frozen, module = "wardian._native")]
struct Reply(Mutex<Option<Replier>>);

#[pymethods]
impl Reply {
    fn __call__(&self, get_answer: &Bound<'_, PyAny>) {
        let reply = lock(&self.0).take();
        if let Some(reply) = reply {
            reply(get_answer);
        }
    }
}

/// Cancels an async function that its run has left behind.
struct Unanswered(Option<Py<PyAny>>);

impl Unanswered {
    fn forget(&mut self) {
        self.0 = None;
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        if let Some(awaiting) = self.0.take() {
            messages::send(move |py| awaiting.call_method0(py, "cancel").map(drop));
        }
    }
}
