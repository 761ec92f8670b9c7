//! A guest's values and outcomes, as the application's objects.
//!
//! - Assumes: the library has bounded a value's size and depth.
//! - Does not trust: that it is quick to build, or valid in Python.

use std::cell::Cell;
use std::time::{Duration, Instant};

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyComplex, PyDict, PyFrozenSet, PyList, PySet, PyTuple};
use wardian::value::flatten;
use wardian::value::{Date, Time};
use wardian::{Failure, Outcome, Pending, Value};

use crate::package::bridge;

/// A guest can choose keys whose hashes collide, or integers that are slow to read, and this code
/// holds the GIL. So it has a time that honest values stay far below.
struct Converter<'py> {
    py: Python<'py>,
    deadline: Option<Instant>,
}

const BASE_TIME: Duration = Duration::from_secs(2);
const TIME_PER_STEP: Duration = Duration::from_micros(10);
/// Some milliseconds' worth.
const VALUES_IN_A_TURN: u32 = 1 << 15;

pub fn value<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    Converter { py, deadline: None }.convert(value)
}

impl<'py> Converter<'py> {
    fn convert(&mut self, value: &Value) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py;
        self.let_other_threads_run();
        match value {
            Value::None => Ok(py.None().into_bound(py)),
            Value::Bool(flag) => flag.into_bound_py_any(py),
            Value::Int(number) => number.into_bound_py_any(py),
            Value::Float(number) => number.into_bound_py_any(py),
            Value::Str(text) => text.into_bound_py_any(py),
            Value::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
            Value::ByteArray(bytes) => Ok(PyByteArray::new(py, bytes).into_any()),
            Value::Complex(real, imaginary) => {
                Ok(PyComplex::from_doubles(py, *real, *imaginary).into_any())
            }
            Value::List(items) => Ok(PyList::new(py, self.all(items)?)?.into_any()),
            Value::Tuple(items) => Ok(PyTuple::new(py, self.all(items)?)?.into_any()),
            Value::Set(items) => Ok(self.set(items)?.into_any()),
            // Copying a set repeats the probing that has just been timed, and no more.
            Value::FrozenSet(items) => py.get_type::<PyFrozenSet>().call1((self.set(items)?,)),
            Value::Dict(pairs) => {
                let dict = PyDict::new(py);
                for (key, value) in pairs {
                    self.step()?;
                    dict.set_item(self.convert(key)?, self.convert(value)?)?;
                }
                Ok(dict.into_any())
            }
            Value::BigInt(digits) => {
                self.step().and_then(|()| bridge!(py, "make_int").call1((digits,)))
            }
            Value::Decimal(text) => bridge!(py, "Decimal").call1((text,)),
            Value::Date(date) => bridge!(py, "date").call1(date_fields(date)),
            Value::Time(time) => self.moment(None, time),
            Value::DateTime(date, time) => self.moment(Some(date), time),
            Value::TimeDelta { days, seconds, microseconds } => {
                bridge!(py, "timedelta").call1((days, seconds, microseconds))
            }
            Value::Opaque { type_name, repr } => bridge!(py, "Opaque").call1((type_name, repr)),
            Value::Array(_) | Value::Table(_) if let Some((kind, fields)) = flatten(value) => {
                self.step()?;
                bridge!(py, "rebuild").call1((kind, self.all(&fields)?))
            }
            other => Err(PyValueError::new_err(format!("no Python type is known for {other:?}"))),
        }
    }

    /// Counted by thread, since a map converts many small values in a row.
    fn let_other_threads_run(&mut self) {
        thread_local! {
            static CONVERTED: Cell<u32> = const { Cell::new(0) };
        }
        CONVERTED.set((CONVERTED.get() + 1) % VALUES_IN_A_TURN);
        if CONVERTED.get() == 0 {
            let paused = Instant::now();
            self.py.detach(|| {});
            self.deadline = self.deadline.map(|deadline| deadline + paused.elapsed());
        }
    }

    fn all(&mut self, items: &[Value]) -> PyResult<Vec<Bound<'py, PyAny>>> {
        items.iter().map(|item| self.convert(item)).collect()
    }

    fn set(&mut self, items: &[Value]) -> PyResult<Bound<'py, PySet>> {
        let set = PySet::empty(self.py)?;
        for item in items {
            self.step()?;
            set.add(self.convert(item)?)?;
        }
        Ok(set)
    }

    fn moment(&mut self, date: Option<&Date>, time: &Time) -> PyResult<Bound<'py, PyAny>> {
        self.step()?;
        let clock = (time.hour, time.minute, time.second, time.microsecond);
        let fields =
            (date.map(date_fields), clock, time.fold, time.utc_offset, time.zone.as_deref());
        bridge!(self.py, "make_moment").call1(fields)
    }

    fn step(&mut self) -> PyResult<()> {
        let now = Instant::now();
        let deadline = self.deadline.get_or_insert(now + BASE_TIME);
        *deadline += TIME_PER_STEP;
        if now < *deadline { Ok(()) } else { Err(PyValueError::new_err("it is too slow to build")) }
    }
}

fn date_fields(date: &Date) -> (u16, u8, u8) {
    (date.year, date.month, date.day)
}

/// The result, or a stand-in and a warning if Python cannot hold it, as with a list for a key.
pub fn result<'py>(py: Python<'py>, outcome: &mut Outcome) -> PyResult<Bound<'py, PyAny>> {
    match value(py, outcome.result.as_ref().unwrap_or(&Value::None)) {
        Err(error) if error.is_instance_of::<PyException>(py) => {
            outcome
                .warnings
                .push(format!("the result is only its repr, because {}", error.value(py)));
            outcome.truncated = true;
            bridge!(py, "Opaque").call1(("object", &outcome.result_repr))
        }
        converted => converted,
    }
}

pub fn arguments<'py>(
    py: Python<'py>,
    args: &[Value],
    kwargs: &[(String, Value)],
) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
    // As one value, so that they share one time limit.
    let kwargs = kwargs.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
    value(py, &Value::Tuple(vec![Value::Tuple(args.into()), kwargs]))?.extract()
}

/// Arguments that Python cannot hold become one `Opaque`, so that the call can still be refused.
pub fn pending<'py>(py: Python<'py>, calls: &[Pending]) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let convert = |call: &Pending| {
        let (args, kwargs) = match arguments(py, &call.args, &call.kwargs) {
            Err(error) if error.is_instance_of::<PyException>(py) => {
                let unusable = bridge!(py, "Opaque").call1(("arguments", error.to_string()))?;
                (PyTuple::new(py, [unusable])?, PyDict::new(py))
            }
            converted => converted?,
        };
        bridge!(py, "Pending").call1((&call.id, call.kind.as_str(), &call.name, args, kwargs))
    };
    calls.iter().map(convert).collect()
}

pub fn failure(error: &Failure) -> (&str, &str, &str, Option<u32>, Option<u32>) {
    (&error.type_name, &error.message, &error.traceback, error.line, error.column)
}

pub fn outcome<'py>(
    py: Python<'py>,
    outcome: &Outcome,
    result: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let error = outcome.error.as_ref().map(failure);
    let files: Vec<_> =
        outcome.files.iter().map(|file| (&file.path, PyBytes::new(py, &file.content))).collect();
    let id = value(py, outcome.id.as_ref().unwrap_or(&Value::None))?;
    let usage = outcome.usage;
    bridge!(py, "make_outcome").call1((
        (
            id,
            outcome.status.as_str(),
            result,
            &outcome.result_repr,
            &outcome.stdout,
            &outcome.stderr,
        ),
        (
            outcome.truncated,
            outcome.exit_code,
            &outcome.warnings,
            outcome.rolled_back,
            outcome.isolation.as_str(),
        ),
        error,
        files,
        (usage.fuel, usage.peak_memory_bytes, usage.wall_us),
        pending(py, &outcome.pending)?,
    ))
}
