//! The parts of the package that are written in Python.
//!
//! - Assumes: `wardian._bridge` can be imported.
//! - Takes no untrusted input.

use std::borrow::Borrow;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use wardian::ErrorKind;

/// Gives a name from `wardian._bridge`, which is looked up once.
macro_rules! bridge {
    ($py:expr, $name:literal) => {{
        static FOUND: pyo3::sync::PyOnceLock<pyo3::Py<pyo3::PyAny>> = pyo3::sync::PyOnceLock::new();
        $crate::package::look_up(&FOUND, $py, $name)?
    }};
}
pub(crate) use bridge;

pub fn look_up<'py>(
    cell: &'static PyOnceLock<Py<PyAny>>,
    py: Python<'py>,
    name: &str,
) -> PyResult<&'py Bound<'py, PyAny>> {
    cell.import(py, "wardian._bridge", name)
}

pub fn host_error(py: Python<'_>, error: impl Borrow<wardian::Error>) -> PyErr {
    let error = error.borrow();
    let raise = || {
        let class = match error.kind() {
            ErrorKind::Config | ErrorKind::MicrovmUnavailable => bridge!(py, "ConfigError"),
            ErrorKind::Resume | ErrorKind::Load => bridge!(py, "SessionError"),
            ErrorKind::FileNotFound => bridge!(py, "MissingFileError"),
            kind if kind.is_about_a_file() => bridge!(py, "FileError"),
            kind if kind.is_about_a_session() => bridge!(py, "SessionError"),
            _ => bridge!(py, "Error"),
        };
        let exception = class.call1((error.to_string(),))?;
        exception.setattr("kind", error.kind().as_str()).map(|()| exception)
    };
    raise().map_or_else(|failure| failure, PyErr::from_value)
}
