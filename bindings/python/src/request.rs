//! From the arguments of `run` to a request.
//!
//! - Assumes: the arguments are the application's, so they may name the host's files.
//! - Does not trust: their types.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyString};
use wardian::{Request, ResultFormat, units};

use crate::callbacks::Relay;
use crate::from_python;
use crate::functions::Calls;

#[pyclass(frozen, module = "wardian._native")]
pub struct Compiled(pub wardian::Compiled);

#[pymethods]
impl Compiled {
    fn free_names(&self) -> Vec<String> {
        self.0.free_names().into()
    }
}

#[pyclass(frozen, module = "wardian._native")]
#[derive(Default)]
pub struct Cancel(pub wardian::Cancel);

#[pymethods]
impl Cancel {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn cancel(&self) {
        self.0.cancel();
    }
}

pub fn build(
    code: &Bound<'_, PyAny>,
    inputs: Option<&Bound<'_, PyDict>>,
    options: Option<&Bound<'_, PyDict>>,
) -> PyResult<(Request, Option<Relay>)> {
    let mut request = if let Ok(text) = code.cast::<PyString>() {
        let is_shell = options.map_or(Ok(false), |options| options.contains("_shell"))?;
        if is_shell { Request::shell(text.to_str()?) } else { Request::new(text.to_str()?) }
    } else if let Ok(compiled) = code.cast::<Compiled>() {
        compiled.get().0.request()
    } else if let Ok(bytes) = code.cast::<PyBytes>() {
        Request::from_source_file(bytes.as_bytes())
    } else {
        return Err(PyTypeError::new_err(format!(
            "code must be str or bytes, not {}",
            code.get_type().name()?
        )));
    };
    for (name, value) in inputs.into_iter().flatten() {
        request = request.input(name.extract::<String>()?, from_python::value(&value)?);
    }
    let mut relay = None;
    for (name, value) in options.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
        let name = name.extract::<&str>()?;
        request = match name {
            "on_output" => relay.insert(Relay::new(value.unbind())).listen_to(request),
            _ => apply(request, name, &value).map_err(|error| naming(name, &error, value.py()))?,
        };
    }
    Ok((request, relay))
}

pub fn naming(option: &str, error: &PyErr, py: Python<'_>) -> PyErr {
    let message = format!("{option}: {}", error.value(py));
    if error.is_instance_of::<PyTypeError>(py) {
        PyTypeError::new_err(message)
    } else {
        PyValueError::new_err(message)
    }
}

fn apply(mut request: Request, option: &str, value: &Bound<'_, PyAny>) -> PyResult<Request> {
    let entries = || value.call_method0("items")?.try_iter();
    Ok(match option {
        "id" => request.id(from_python::value(value)?),
        "caller" => request.caller(value.extract::<String>()?),
        "args" => request.args(value.extract::<Vec<String>>()?),
        "stdin" => {
            request.stdin(content(value).ok_or_else(|| PyTypeError::new_err("give str or bytes"))??)
        }
        "seed" => {
            request.seed(value.extract().or_else(|_| value.extract().map(i64::cast_unsigned))?)
        }
        "clock" => {
            let seconds = Duration::try_from_secs_f64(value.call_method0("timestamp")?.extract()?);
            request.fixed_clock(
                SystemTime::UNIX_EPOCH
                    + seconds.map_err(|_| PyValueError::new_err("it is before 1970"))?,
            )
        }
        "timeout" => request.timeout(duration(value)?),
        "fuel" => request.fuel(value.extract()?),
        "memory" => request.memory(size(value)?),
        "result_format" => request.result_format(match value.extract::<&str>()? {
            "exact" => ResultFormat::Exact,
            "plain" => ResultFormat::Plain,
            "none" => ResultFormat::None,
            _ => return Err(PyValueError::new_err("give \"exact\", \"plain\" or \"none\"")),
        }),
        "files" => {
            for entry in entries()? {
                let (name, source): (String, Bound<'_, PyAny>) = entry?.extract()?;
                request = match content(&source) {
                    Some(bytes) => request.file(name, bytes?),
                    None => request.host_file(name, source.extract::<PathBuf>()?),
                };
            }
            request
        }
        "mounts" => {
            for entry in entries()? {
                let (name, path): (String, PathBuf) = entry?.extract()?;
                request = request.mount(name, path);
            }
            request
        }
        "_shell" | "_answers" => request,
        "_cancel" => request.cancel_with(&value.cast::<Cancel>()?.get().0),
        "_calls" => request.context(Calls(value.clone().unbind())),
        _ => return Err(PyTypeError::new_err("there is no such option")),
    })
}

fn content(value: &Bound<'_, PyAny>) -> Option<PyResult<Vec<u8>>> {
    if let Ok(text) = value.cast::<PyString>() {
        return Some(text.to_str().map(Vec::from));
    }
    let bytes = value.cast::<PyBytes>().map(|bytes| bytes.as_bytes().to_vec());
    bytes.or_else(|_| value.cast::<PyByteArray>().map(|bytes| bytes.to_vec())).ok().map(Ok)
}

/// Seconds, a `timedelta`, or text such as `"1.5s"`.
pub fn duration(value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    let seconds = value.call_method0("total_seconds").unwrap_or_else(|_| value.clone());
    units::parse_duration(seconds.str()?.to_str()?).map_err(PyValueError::new_err)
}

/// Bytes, or text such as `"64MiB"`.
pub fn size(value: &Bound<'_, PyAny>) -> PyResult<u64> {
    units::parse_size(value.str()?.to_str()?).map_err(PyValueError::new_err)
}
