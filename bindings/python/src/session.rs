//! Sessions, and the answers to a suspended call.
//!
//! - Assumes: anything that may wait is done without the GIL.
//! - Does not trust: the arguments of a pending call.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use wardian::{Answers, FunctionError, Request};

use crate::package::host_error;
use crate::{from_python, to_python};

#[pyclass(frozen, module = "wardian._native")]
pub struct Session(pub wardian::Session);

/// A session's memory and files at one moment, for `Session.restore`.
#[pyclass(frozen, module = "wardian._native")]
pub struct Checkpoint(wardian::Checkpoint);

/// Each has an id, a kind and a value, as `Session._answers` makes them.
pub fn answers(given: &Bound<'_, PyAny>, options: Request) -> PyResult<Answers> {
    let add = |answers: Answers, one: PyResult<Bound<'_, PyAny>>| {
        let (id, kind, value): (String, String, Bound<'_, PyAny>) = one?.extract()?;
        Ok(match kind.as_str() {
            "approval" => answers.approval(id, value.extract()?),
            "error" => {
                let (type_name, message): (String, String) = value.extract()?;
                answers.error(id, FunctionError::new(type_name, message))
            }
            _ => answers.value(id, from_python::value(&value)?),
        })
    };
    given.try_iter()?.try_fold(Answers::with_options_of(options), add)
}

#[pymethods]
impl Session {
    fn id(&self) -> &str {
        self.0.id()
    }

    fn is_open(&self) -> bool {
        self.0.is_open()
    }

    fn checkpoint(&self, py: Python<'_>) -> PyResult<Checkpoint> {
        py.detach(|| self.0.checkpoint()).map(Checkpoint).map_err(|error| host_error(py, error))
    }

    fn restore(&self, py: Python<'_>, checkpoint: &Checkpoint) -> PyResult<()> {
        py.detach(|| self.0.restore(&checkpoint.0)).map_err(|error| host_error(py, error))
    }

    fn fork(&self, py: Python<'_>) -> PyResult<Self> {
        py.detach(|| self.0.fork()).map(Self).map_err(|error| host_error(py, error))
    }

    fn save<'py>(&self, py: Python<'py>, include_guest: bool) -> PyResult<Bound<'py, PyBytes>> {
        let saved =
            py.detach(|| if include_guest { self.0.save() } else { self.0.save_without_guest() });
        Ok(PyBytes::new(py, &saved.map_err(|error| host_error(py, error))?))
    }

    fn pending<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let pending = py.detach(|| self.0.pending());
        to_python::pending(py, &pending.map_err(|error| host_error(py, error))?)
    }

    fn cancel(&self, py: Python<'_>) -> PyResult<bool> {
        py.detach(|| self.0.cancel()).map_err(|error| host_error(py, error))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.close());
    }
}
