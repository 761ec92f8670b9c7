//! The application's objects, as values for the guest.
//!
//! - Assumes: the objects are the application's.
//! - Does not trust: their depth, their size, and that they do not contain themselves.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyComplex, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PySet,
    PyString, PyTuple,
};
use wardian::Value;
use wardian::value::{Date, MAX_DEPTH, Time};

use crate::package::bridge;

pub fn value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    nested(object, 0)
}

fn too_deep() -> PyErr {
    PyValueError::new_err(format!("a value contains itself or nests over {MAX_DEPTH} deep"))
}

fn nested(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    let inner = |item: PyResult<Bound<'_, PyAny>>| match depth < MAX_DEPTH {
        true => nested(&item?, depth + 1),
        false => Err(too_deep()),
    };
    let items = || object.try_iter()?.map(inner).collect::<PyResult<_>>();
    Ok(if object.is_none() {
        Value::None
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Value::Bool(flag.is_true())
    } else if object.is_instance_of::<PyInt>()
        && let Ok(number) = object.extract()
    {
        Value::Int(number)
    } else if let Ok(number) = object.cast::<PyFloat>() {
        Value::Float(number.value())
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        bytes.as_bytes().into()
    } else if object.is_instance_of::<PyList>() {
        Value::List(items()?)
    } else if object.is_instance_of::<PyTuple>() {
        Value::Tuple(items()?)
    } else if object.is_instance_of::<PyDict>() {
        // Through its own iterator, which keeps an OrderedDict's order.
        let pair = |key: PyResult<Bound<'_, PyAny>>| {
            let key = key?;
            let mapped = object.get_item(&key);
            Ok((inner(Ok(key))?, inner(mapped)?))
        };
        Value::Dict(object.try_iter()?.map(pair).collect::<PyResult<_>>()?)
    } else if object.is_instance_of::<PySet>() {
        Value::Set(items()?)
    } else if object.is_instance_of::<PyFrozenSet>() {
        Value::FrozenSet(items()?)
    } else if let Ok(bytes) = object.cast::<PyByteArray>() {
        Value::ByteArray(bytes.to_vec())
    } else if let Ok(number) = object.cast::<PyComplex>() {
        Value::Complex(number.real(), number.imag())
    } else {
        rare(object, depth)?
    })
}

fn rare(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    let described = bridge!(object.py(), "describe").call1((object,))?;
    let (kind, fields): (String, Bound<'_, PyAny>) = described.extract()?;
    let date = |fields: &Bound<'_, PyAny>| {
        fields.extract().map(|(year, month, day)| Date { year, month, day })
    };
    let time = |fields: &Bound<'_, PyAny>| -> PyResult<Time> {
        let (hour, minute, second, microsecond, fold, utc_offset, zone): (
            _,
            _,
            _,
            _,
            _,
            _,
            Option<String>,
        ) = fields.extract()?;
        Ok(Time { hour, minute, second, microsecond, fold, utc_offset, zone: zone.map(Into::into) })
    };
    Ok(match kind.as_str() {
        "int" => Value::BigInt(fields.extract()?),
        "decimal" => Value::Decimal(fields.extract()?),
        "date" => Value::Date(date(&fields)?),
        "time" => Value::Time(time(&fields)?),
        "datetime" => Value::DateTime(date(&fields.get_item(0)?)?, time(&fields.get_item(1)?)?),
        "timedelta" => {
            let (days, seconds, microseconds) = fields.extract()?;
            Value::TimeDelta { days, seconds, microseconds }
        }
        "record" => {
            let (kind, fields): (u32, Bound<'_, PyAny>) = fields.extract()?;
            let rebuilt = match nested(&fields, depth)? {
                Value::Tuple(fields) => wardian::value::rebuild(kind, fields),
                _ => None,
            };
            rebuilt.ok_or_else(|| PyValueError::new_err("an array's items do not fit its shape"))?
        }
        "opaque" => fields.extract().map(|(type_name, repr)| Value::Opaque { type_name, repr })?,
        // A value that stands for itself must not loop for ever.
        "stands for" if depth >= 2 * MAX_DEPTH => return Err(too_deep()),
        "stands for"
            if !fields.is_instance_of::<PyDict>() && !fields.is_instance_of::<PyList>() =>
        {
            nested(&fields, depth + 1)?
        }
        _ => nested(&fields, depth)?,
    })
}
