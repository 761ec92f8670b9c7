//! A map under way.
//!
//! - Assumes: the rows are the application's.
//! - Does not trust: that a row is a dict, or that Python can hold a result.

use std::rc::Rc;

use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyIterator, PyList};
use wardian::Value;

use crate::callbacks::Relay;
use crate::drive::drive;
use crate::package::bridge;
use crate::sandbox::Sandbox;
use crate::{from_python, request, to_python};

const ROWS_PER_SIGNAL_CHECK: usize = 4096;

#[pyclass(module = "wardian._native")]
pub struct Mapper {
    mapper: wardian::internal::Mapper,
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
        let mapper = wardian::internal::Mapper::new(&sandbox.0, request, is_lazy, stops_at_failure);
        Ok(Self { mapper, relay })
    }

    /// Takes as many as there is room for, and says whether there may be more.
    fn fill(&mut self, rows: Bound<'_, PyIterator>) -> PyResult<bool> {
        let (py, mut reader) = (rows.py(), RowReader::default());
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
        let (results, mut failed) = (PyList::empty(py), Vec::new());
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
    needed: Vec<(Rc<str>, Bound<'py, PyAny>)>,
    variables: Vec<(Rc<str>, Value)>,
}

impl<'py> RowReader<'py> {
    fn read(
        &mut self,
        mapper: &wardian::internal::Mapper,
        row: &Bound<'py, PyAny>,
    ) -> PyResult<&[(Rc<str>, Value)]> {
        let Ok(row) = row.cast::<PyDict>() else {
            return self.read(mapper, &bridge!(row.py(), "row_as_dict").call1((row,))?);
        };
        self.needed.clear();
        self.variables.clear();
        // All are taken first, since converting a value can run code that changes the row.
        for (place, (key, value)) in row.iter().enumerate() {
            if !self.keys.get(place).is_some_and(|(known, _)| known.is(&key)) {
                let not_text = |_| PyTypeError::new_err("a row's keys must be strings");
                let name: PyBackedStr = key.extract().map_err(not_text)?;
                self.keys.truncate(place);
                self.keys.push((key, mapper.needs(&name).then(|| Rc::from(&*name))));
            }
            if let Some(name) = &self.keys[place].1 {
                self.needed.push((name.clone(), value));
            }
        }
        for (name, value) in self.needed.drain(..) {
            let value =
                from_python::value(&value).map_err(|it| request::naming(&name, &it, row.py()))?;
            self.variables.push((name, value));
        }
        Ok(&self.variables)
    }
}
