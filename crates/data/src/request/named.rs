//! A request's options by name, for front ends that get them as data.
//!
//! JSON, Python, Node and the command all read [`ALL`], so a new option is one more row of it.
//!
//! - Assumes: no option here can name anything on the host, or say who is asking.
//! - Does not trust: the values.

use std::time::{Duration, SystemTime};

use super::{Request, ResultFormat};
use crate::value::Value;
use wardian_base::units;

/// One of a request's options.
pub struct NamedOption {
    /// As JSON and Python write it, such as `result_format`.
    pub name: &'static str,
    /// What kind of value it takes.
    pub form: Form,
    /// `None` if the command has its own way to give it.
    pub flag: Option<Flag>,
    set: fn(Request, Value) -> Result<Request, BadValue>,
}

/// A kind of value. A front end whose language writes one in its own way translates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// A whole number.
    Number,
    /// What [`size`] reads.
    Size,
    /// What [`duration`] reads.
    Duration,
    /// A `datetime` in UTC, or text such as `2025-01-31T12:00:00Z`.
    Moment,
    /// A string.
    Text,
    /// A list of strings.
    Texts,
    /// A string or bytes.
    Content,
}

/// How `--help` shows an option.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Flag {
    /// Stands for its value.
    pub value_name: &'static str,
    /// One line.
    pub help: &'static str,
}

/// Why an option cannot have a value.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BadValue {
    /// It is of another type. This says which is needed.
    #[error("give {0}")]
    Type(&'static str),
    /// Its type is right.
    #[error("{0}")]
    Content(String),
}

/// Every option that is plain data. Inputs and files are not, since each language has its own.
pub const ALL: &[NamedOption] = &[
    NamedOption {
        name: "args",
        form: Form::Texts,
        flag: None,
        set: |request, value| Ok(request.args(texts(value)?)),
    },
    NamedOption {
        name: "stdin",
        form: Form::Content,
        flag: None,
        set: |request, value| Ok(request.stdin(content(value)?)),
    },
    NamedOption {
        name: "seed",
        form: Form::Number,
        flag: Some(Flag {
            value_name: "N",
            help: "Make every random number repeat; add --clock for code that sleeps or reads the time",
        }),
        set: |request, value| Ok(request.seed(seed(value)?)),
    },
    NamedOption {
        name: "clock",
        form: Form::Moment,
        flag: Some(Flag {
            value_name: "TIME",
            help: "Stop the clock at a time, such as 2025-01-31T12:00:00Z",
        }),
        set: |request, value| Ok(request.fixed_clock(moment(value)?)),
    },
    NamedOption {
        name: "timeout",
        form: Form::Duration,
        flag: None,
        set: |request, value| Ok(request.timeout(duration(value)?)),
    },
    NamedOption {
        name: "fuel",
        form: Form::Number,
        flag: None,
        set: |request, value| Ok(request.fuel(count(value)?)),
    },
    NamedOption {
        name: "memory",
        form: Form::Size,
        flag: None,
        set: |request, value| Ok(request.memory(size(value)?)),
    },
    NamedOption {
        name: "result_format",
        form: Form::Text,
        flag: Some(Flag {
            value_name: "FORMAT",
            help: "exact; plain, for JSON that can hold every value; or none",
        }),
        set: |request, value| Ok(request.result_format(result_format(value)?)),
    },
];

/// The option of this name.
pub fn find(name: &str) -> Option<&'static NamedOption> {
    ALL.iter().find(|option| option.name == name)
}

impl NamedOption {
    /// Gives the request with this option set.
    pub fn set(&self, request: Request, value: Value) -> Result<Request, BadValue> {
        (self.set)(request, value)
    }
}

/// Reads a whole number that is not negative.
pub fn count(value: Value) -> Result<u64, BadValue> {
    const NEEDED: &str = "a whole number that is not negative, of at most 64 bits";
    let number = match value {
        Value::Int(number) => number.try_into().ok(),
        Value::BigInt(digits) => digits.parse().ok(),
        _ => return Err(BadValue::Type(NEEDED)),
    };
    number.ok_or_else(|| BadValue::Content(format!("give {NEEDED}")))
}

/// Reads seconds, a `timedelta`, or text such as `1.5s`.
pub fn duration(value: Value) -> Result<Duration, BadValue> {
    let written = match value {
        Value::TimeDelta { days, seconds, microseconds } => {
            let whole = 86_400.0 * f64::from(days) + f64::from(seconds);
            (whole + f64::from(microseconds) / 1e6).to_string()
        }
        other => quantity(other, "a number, or text such as \"1.5s\"")?,
    };
    units::parse_duration(&written).map_err(BadValue::Content)
}

/// Reads a number of bytes, or text such as `64MiB`.
pub fn size(value: Value) -> Result<u64, BadValue> {
    let written = quantity(value, "a number, or text such as \"64MiB\"")?;
    units::parse_size(&written).map_err(BadValue::Content)
}

/// Reads a string.
pub fn text(value: Value) -> Result<String, BadValue> {
    match value {
        Value::Str(text) => Ok(text),
        Value::Opaque { type_name, .. } if type_name == "str" => {
            Err(BadValue::Content("it has a lone surrogate, which UTF-8 cannot hold".into()))
        }
        _ => Err(BadValue::Type("a string")),
    }
}

fn quantity(value: Value, needed: &'static str) -> Result<String, BadValue> {
    match value {
        Value::Int(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Str(text) | Value::BigInt(text) | Value::Decimal(text) => Ok(text),
        _ => Err(BadValue::Type(needed)),
    }
}

fn texts(value: Value) -> Result<Vec<String>, BadValue> {
    match value {
        Value::List(items) | Value::Tuple(items) => items.into_iter().map(text).collect(),
        _ => Err(BadValue::Type("a list of strings")),
    }
}

fn content(value: Value) -> Result<Vec<u8>, BadValue> {
    match value {
        Value::Bytes(bytes) | Value::ByteArray(bytes) => Ok(bytes),
        Value::Str(_) | Value::Opaque { .. } => text(value).map(Vec::from),
        _ => Err(BadValue::Type("a string or bytes")),
    }
}

/// A negative one counts by its bits.
fn seed(value: Value) -> Result<u64, BadValue> {
    match value {
        Value::Int(number) => Ok(number.cast_unsigned()),
        Value::BigInt(_) => count(value),
        _ => Err(BadValue::Type("a whole number of at most 64 bits")),
    }
}

fn moment(value: Value) -> Result<SystemTime, BadValue> {
    let written = match value {
        Value::DateTime(date, _) if date.year < 1970 => {
            return Err(BadValue::Content("it is before 1970".into()));
        }
        Value::DateTime(..) => value.to_plain(u64::MAX),
        other => Some(other),
    };
    match written {
        Some(Value::Str(text)) => units::parse_time(&text).map_err(BadValue::Content),
        _ => Err(BadValue::Type("a time, such as \"2025-01-31T12:00:00Z\"")),
    }
}

fn result_format(value: Value) -> Result<ResultFormat, BadValue> {
    match text(value)?.as_str() {
        "exact" => Ok(ResultFormat::Exact),
        "plain" => Ok(ResultFormat::Plain),
        "none" => Ok(ResultFormat::None),
        _ => Err(BadValue::Content("give \"exact\", \"plain\" or \"none\"".into())),
    }
}
