//! A map under way.
//!
//! - Assumes: the rows are the application's.
//! - Does not trust: that a row is a dict, or that Python can hold a result.

use std::rc::Rc;

use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyFloat, PyInt, PyIterator, PyList, PyString};
use wardian::Value;

use crate::callbacks::Relay;
use crate::drive::drive;
use crate::package::bridge;
use crate::sandbox::Sandbox;
use crate::{from_python, request, to_python};

const ROWS_PER_SIGNAL_CHECK: usize = 4096;

#[pyclass(module = "wardian._native")]
pub struct Mapper {
    mapper: wardian::Mapper,
    relay: Option<Relay>,
}

#[pymethods]
impl Mapper {
    #[new]
    fn new(
        sandbox: &Sandbox,
        code: &Bound<'_, PyAny>,
        inputs: &Bound<'_, PyDict>,
        options: &Bound<'_, PyDict>,
        is_lazy: bool,
        stops_at_failure: bool,
    ) -> PyResult<Self> {
        let (request, relay) = request::build(code, Some(inputs), Some(options))?;
        let pace = if is_lazy { wardian::Pace::Lazy } else { wardian::Pace::Eager };
        let mut mapper = wardian::Mapper::new(&sandbox.0, request, pace);
        if stops_at_failure {
            mapper.stop_at_failure();
        }
        Ok(Self { mapper, relay })
    }

    /// Takes as many as there is room for, and says whether there may be more.
    fn fill(&mut self, rows: Bound<'_, PyIterator>) -> PyResult<bool> {
        let py = rows.py();
        let mut reader = RowReader::default();
        for (count, row) in rows.enumerate() {
            let has_room = match reader.read(&self.mapper, &row?) {
                Ok(variables) => self.mapper.push(variables),
                Err(error) if error.is_instance_of::<PyException>(py) => {
                    self.mapper.refuse(error.value(py).to_string())
                }
                Err(interrupt) => return Err(interrupt),
            };
            if !has_room {
                return Ok(true);
            }
            if count % ROWS_PER_SIGNAL_CHECK == 0 {
                py.check_signals()?;
            }
        }
        Ok(false)
    }

    fn has_rows(&self) -> bool {
        self.mapper.has_rows()
    }

    /// Gives one instance's results, with an `Outcome` for each row that failed, and their places.
    fn run<'py>(&mut self, py: Python<'py>) -> PyResult<(Bound<'py, PyList>, Vec<usize>)> {
        let Self { mapper, relay } = self;
        let deliver = || relay.as_ref().map_or(Ok(()), Relay::deliver);
        let results = PyList::empty(py);
        let mut failed = Vec::new();
        for (place, result) in drive(py, mapper.run(), deliver)?.into_iter().enumerate() {
            let outcome = match result.map(|value| to_python::value(py, &value)) {
                Ok(Ok(value)) => {
                    results.append(value)?;
                    continue;
                }
                Ok(Err(error)) if error.is_instance_of::<PyException>(py) => {
                    bridge!(py, "make_unusable").call1((error.into_value(py),))?
                }
                Ok(Err(interrupt)) => return Err(interrupt),
                Err(outcome) => to_python::outcome(py, &outcome, py.None().into_bound(py))?,
            };
            results.append(outcome)?;
            failed.push(place);
        }
        Ok((results, failed))
    }
}

#[derive(Default)]
struct RowReader<'py> {
    /// The last row's keys, which the next one nearly always shares, with the names of those needed.
    keys: Vec<(Bound<'py, PyAny>, Option<Rc<str>>)>,
    /// Converted once all are taken, since that can run code that changes the row.
    unconverted: Vec<(usize, Bound<'py, PyAny>)>,
    variables: Vec<(Rc<str>, Value)>,
}

impl<'py> RowReader<'py> {
    fn read(
        &mut self,
        mapper: &wardian::Mapper,
        row: &Bound<'py, PyAny>,
    ) -> PyResult<&[(Rc<str>, Value)]> {
        let Ok(row) = row.cast::<PyDict>() else {
            return self.read(mapper, &bridge!(row.py(), "row_as_dict").call1((row,))?);
        };
        self.unconverted.clear();
        let mut count = 0;
        for (place, (key, value)) in row.iter().enumerate() {
            if !self.keys.get(place).is_some_and(|(known, _)| known.is(&key)) {
                let not_text = |_| PyTypeError::new_err("a row's keys must be strings");
                let name: PyBackedStr = key.extract().map_err(not_text)?;
                self.keys.truncate(place);
                self.keys.push((key, mapper.needs(&name).then(|| Rc::from(&*name))));
            }
            let Some(name) = &self.keys[place].1 else { continue };
            if !self.variables.get(count).is_some_and(|(known, _)| Rc::ptr_eq(known, name)) {
                self.variables.truncate(count);
                self.variables.push((name.clone(), Value::None));
            }
            if !overwrite(&mut self.variables[count].1, &value) {
                self.unconverted.push((count, value));
            }
            count += 1;
        }
        self.variables.truncate(count);
        for (place, object) in self.unconverted.drain(..) {
            let (name, value) = &mut self.variables[place];
            *value =
                from_python::value(&object).map_err(|it| request::naming(name, &it, row.py()))?;
        }
        Ok(&self.variables)
    }
}

/// A column's values are mostly of one plain type, so each can take the last one's place.
fn overwrite(last: &mut Value, object: &Bound<'_, PyAny>) -> bool {
    match last {
        Value::Int(number) if object.is_exact_instance_of::<PyInt>() => {
            object.extract().map(|new| *number = new).is_ok()
        }
        Value::Float(number) => {
            object.cast_exact::<PyFloat>().map(|new| *number = new.value()).is_ok()
        }
        Value::Str(text) => {
            let new = object.cast_exact::<PyString>().ok().and_then(|new| new.to_str().ok());
            new.map(|new| new.clone_into(text)).is_some()
        }
        _ => false,
    }
}
