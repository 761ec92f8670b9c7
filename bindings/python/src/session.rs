//! What can be done with a session, other than to run code in it.
//!
//! - Assumes: anything that may wait is done without the GIL.
//! - Does not trust: the arguments of a pending call.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::drive::drive;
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

    fn suspended_call(&self, py: Python<'_>) -> PyResult<Option<String>> {
        py.detach(|| self.0.suspended_call()).map_err(|error| host_error(py, error))
    }

    fn cancel(&self, py: Python<'_>) -> PyResult<bool> {
        py.detach(|| self.0.cancel()).map_err(|error| host_error(py, error))
    }

    fn write_file(&self, py: Python<'_>, path: &str, content: &[u8]) -> PyResult<()> {
        drive(py, self.0.write_file(path, content), || Ok(()))
    }

    fn import_file(&self, py: Python<'_>, path: &str, source: PathBuf) -> PyResult<()> {
        drive(py, self.0.import_file(path, source), || Ok(()))
    }

    fn read_file<'py>(&self, py: Python<'py>, path: &str) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &drive(py, self.0.read_file(path), || Ok(()))?))
    }

    fn export_file(&self, py: Python<'_>, path: &str, target: PathBuf) -> PyResult<()> {
        drive(py, self.0.export_file(path, target), || Ok(()))
    }

    fn list_files(&self, py: Python<'_>, folder: &str) -> PyResult<Vec<(String, u64)>> {
        let listing = async { self.0.list_files(folder).await?.whole() };
        let files = drive(py, listing, || Ok(()))?;
        Ok(files.into_iter().map(|file| (file.path, file.size)).collect())
    }

    fn remove_file(&self, py: Python<'_>, path: &str) -> PyResult<()> {
        drive(py, self.0.remove_file(path), || Ok(()))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.close());
    }
}
