//! What can be done with a session, other than to run code in it.
//!
//! - Assumes: anything that may wait is done without the GIL.
//! - Does not trust: the arguments of a pending call.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::package::host_error;
use crate::to_python;

#[pyclass(frozen, module = "wardian._native")]
pub struct Session(pub wardian::Session);

/// A session's memory and files at one moment, for `Session.restore`.
#[pyclass(frozen, module = "wardian._native")]
pub struct Checkpoint(wardian::Checkpoint);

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
