//! From the arguments of `run` and `resume` to a request or to answers.
//!
//! - Assumes: the arguments are the application's, so they may name the host's files.
//! - Does not trust: their types.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyString};
use wardian::named::{self, BadValue, Form};
use wardian::{Answers, Attachments, FunctionError, Request, Value};

use crate::callbacks::Relay;
use crate::from_python;
use crate::functions::Calls;
use crate::package::bridge;

pub type Options<'a, 'py> = Option<&'a Bound<'py, PyDict>>;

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

/// The options that a run and a resume both have.
#[derive(Default)]
struct Ties {
    id: Option<Value>,
    attachments: Attachments,
    relay: Option<Relay>,
}

impl Ties {
    /// Says whether it is one of them.
    fn take(&mut self, option: &str, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        let attachments = &mut self.attachments;
        match option {
            "id" => self.id = Some(from_python::value(value)?),
            "caller" => attachments.caller = Some(value.extract()?),
            "on_output" => {
                let relay = self.relay.insert(Relay::new(value.clone().unbind()));
                attachments.listener = Some(relay.listener());
            }
            "_cancel" => attachments.cancel = Some(value.cast::<Cancel>()?.get().0.clone()),
            "_calls" => attachments.context = Some(Arc::new(Calls(value.clone().unbind()))),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

pub fn build(
    code: &Bound<'_, PyAny>,
    inputs: Options<'_, '_>,
    options: Options<'_, '_>,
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
    let mut ties = Ties::default();
    for (name, value) in options.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
        let name = name.extract::<&str>()?;
        let named = |error| naming(name, &error, value.py());
        if !ties.take(name, &value).map_err(named)? {
            request = apply(request, name, &value).map_err(named)?;
        }
    }
    if let Some(id) = ties.id {
        request = request.id(id);
    }
    Ok((request.attach(ties.attachments), ties.relay))
}

/// Each has an id, a kind and a value, as `Session._answers` makes them.
#[pyclass(frozen, module = "wardian._native")]
pub struct GivenAnswers(Vec<(String, String, Py<PyAny>)>);

#[pymethods]
impl GivenAnswers {
    #[new]
    fn new(given: Vec<(String, String, Py<PyAny>)>) -> Self {
        Self(given)
    }
}

pub fn answers(
    given: &Bound<'_, GivenAnswers>,
    options: Options<'_, '_>,
) -> PyResult<(Answers, Option<Relay>)> {
    let py = given.py();
    let mut ties = Ties::default();
    for (name, value) in options.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
        let name = name.extract::<&str>()?;
        if !ties.take(name, &value).map_err(|error| naming(name, &error, py))? {
            let why = format!("{name}: a call that is resumed has no such option");
            return Err(PyTypeError::new_err(why));
        }
    }
    let mut answers = Answers::new().attach(ties.attachments);
    if let Some(id) = ties.id {
        answers = answers.id(id);
    }
    for (id, kind, value) in &given.get().0 {
        let value = value.bind(py);
        answers = match kind.as_str() {
            "approval" => answers.approval(id, value.extract()?),
            "error" => {
                let (type_name, message): (String, String) = value.extract()?;
                answers.error(id, FunctionError::new(type_name, message))
            }
            _ => answers.value(id, from_python::value(value)?),
        };
    }
    Ok((answers, ties.relay))
}

pub fn naming(option: &str, error: &PyErr, py: Python<'_>) -> PyErr {
    let message = format!("{option}: {}", error.value(py));
    if error.is_instance_of::<PyTypeError>(py) {
        PyTypeError::new_err(message)
    } else {
        PyValueError::new_err(message)
    }
}

pub fn refused(why: BadValue) -> PyErr {
    match why {
        BadValue::Type(_) => PyTypeError::new_err(why.to_string()),
        BadValue::Content(_) => PyValueError::new_err(why.to_string()),
    }
}

fn apply(mut request: Request, option: &str, value: &Bound<'_, PyAny>) -> PyResult<Request> {
    let entries = || value.call_method0("items")?.try_iter();
    match option {
        "files" => {
            for entry in entries()? {
                let (name, source): (String, Bound<'_, PyAny>) = entry?.extract()?;
                request = match content(&source) {
                    Some(bytes) => request.file(name, bytes?),
                    None => request.host_file(name, source.extract::<PathBuf>()?),
                };
            }
        }
        "mounts" => {
            for entry in entries()? {
                let (name, path): (String, PathBuf) = entry?.extract()?;
                request = request.mount(name, path);
            }
        }
        "_shell" => {}
        _ => {
            let unknown = || PyTypeError::new_err("there is no such option");
            let option = named::find(option).ok_or_else(unknown)?;
            request = option.set(request, in_form(option.form, value)?).map_err(refused)?;
        }
    }
    Ok(request)
}

/// Takes what Python's own functions would: a time of any zone, and any sequence.
fn in_form(form: Form, value: &Bound<'_, PyAny>) -> PyResult<Value> {
    match form {
        Form::Moment => from_python::value(&bridge!(value.py(), "in_utc").call1((value,))?),
        Form::Texts => Ok(value.extract::<Vec<String>>()?.into()),
        _ => from_python::value(value),
    }
}

fn content(value: &Bound<'_, PyAny>) -> Option<PyResult<Vec<u8>>> {
    if let Ok(text) = value.cast::<PyString>() {
        return Some(text.to_str().map(Vec::from));
    }
    let bytes = value.cast::<PyBytes>().map(|bytes| bytes.as_bytes().to_vec());
    bytes.or_else(|_| value.cast::<PyByteArray>().map(|bytes| bytes.to_vec())).ok().map(Ok)
}
