//! The rarer types, as a kind and a list of plain fields. The prelude's `values.py` is the twin.
//!
//! - Assumes: `wire` has bounded the fields' size and depth.
//! - Does not trust: the fields' number, types and ranges.

use super::{Array, Date, Table, Time, Value};

const BIG_INT: u32 = 0;
const COMPLEX: u32 = 1;
const BYTE_ARRAY: u32 = 2;
const DECIMAL: u32 = 3;
const DATE: u32 = 4;
const TIME: u32 = 5;
const DATE_TIME: u32 = 6;
const TIME_DELTA: u32 = 7;
const OPAQUE: u32 = 8;
/// The fields of these two can be containers.
pub const ARRAY: u32 = 9;
pub const TABLE: u32 = 10;

pub(super) const MOST_FIELDS: u32 = 10;

/// The kind and the fields, unless the value is of a plain type.
pub fn flatten(value: &Value) -> Option<(u32, Vec<Value>)> {
    Some(match value {
        Value::BigInt(digits) => (BIG_INT, vec![digits.as_str().into()]),
        Value::Complex(real, imaginary) => (COMPLEX, vec![(*real).into(), (*imaginary).into()]),
        Value::ByteArray(bytes) => (BYTE_ARRAY, vec![bytes.as_slice().into()]),
        Value::Decimal(text) => (DECIMAL, vec![text.as_str().into()]),
        Value::Date(date) => (DATE, date_fields(date)),
        Value::Time(time) => (TIME, time_fields(time)),
        Value::DateTime(date, time) => (DATE_TIME, [date_fields(date), time_fields(time)].concat()),
        Value::TimeDelta { days, seconds, microseconds } => {
            (TIME_DELTA, vec![(*days).into(), (*seconds).into(), (*microseconds).into()])
        }
        Value::Opaque { type_name, repr } => {
            (OPAQUE, vec![type_name.as_str().into(), repr.as_str().into()])
        }
        Value::Array(array) => (ARRAY, array.fields()),
        Value::Table(table) => (TABLE, table.fields()),
        _ => return None,
    })
}

fn date_fields(date: &Date) -> Vec<Value> {
    [date.year, date.month.into(), date.day.into()].map(|part| Value::Int(part.into())).into()
}

fn time_fields(time: &Time) -> Vec<Value> {
    let clock = [time.hour.into(), time.minute.into(), time.second.into(), time.microsecond];
    let rest = [time.fold.into(), time.utc_offset.into(), time.zone.as_deref().into()];
    clock.map(Value::from).into_iter().chain(rest).collect()
}

/// `None` unless the fields are those of the kind, each within its range.
pub fn rebuild(kind: u32, mut fields: Vec<Value>) -> Option<Value> {
    use std::mem::take;
    Some(match (kind, fields.as_mut_slice()) {
        // These digits go into JSON as they are.
        (BIG_INT, [Value::Str(digits)]) if is_integer(digits) => {
            digits.parse().map_or_else(|_| Value::BigInt(take(digits)), Value::Int)
        }
        (COMPLEX, [Value::Float(real), Value::Float(imaginary)]) => {
            Value::Complex(*real, *imaginary)
        }
        (BYTE_ARRAY, [Value::Bytes(bytes)]) => Value::ByteArray(take(bytes)),
        (DECIMAL, [Value::Str(text)]) if is_decimal(text) => Value::Decimal(take(text)),
        (DATE, fields) => Value::Date(date(fields)?),
        (TIME, fields) => Value::Time(time(fields)?),
        (DATE_TIME, fields) => Value::DateTime(date(fields.get(..3)?)?, time(fields.get(3..)?)?),
        (TIME_DELTA, [days, seconds, microseconds]) => Value::TimeDelta {
            days: within(days, -999_999_999, 999_999_999)?,
            seconds: within(seconds, 0, 86_399)?,
            microseconds: within(microseconds, 0, 999_999)?,
        },
        (OPAQUE, [Value::Str(type_name), Value::Str(repr)]) => {
            Value::Opaque { type_name: take(type_name), repr: take(repr) }
        }
        (ARRAY, _) => Array::from_fields(fields)?.into(),
        (TABLE, _) => Table::from_fields(fields)?.into(),
        _ => return None,
    })
}

fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    digits.starts_with(|first| ('1'..='9').contains(&first)) && is_digits(digits)
}

fn is_decimal(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    match unsigned.strip_prefix("NaN").or(unsigned.strip_prefix("sNaN")) {
        Some(payload) => is_digits(payload),
        None => text.parse::<f64>().is_ok(),
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn within<T: TryFrom<i64>>(field: &Value, least: i64, most: i64) -> Option<T> {
    field.as_i64().filter(|number| (least..=most).contains(number))?.try_into().ok()
}

fn date(fields: &[Value]) -> Option<Date> {
    let [year, month, day] = fields else { return None };
    let (year, month): (u16, u8) = (within(year, 1, 9999)?, within(month, 1, 12)?);
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = match month {
        2 => 28 + i64::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    Some(Date { year, month, day: within(day, 1, days)? })
}

fn time(fields: &[Value]) -> Option<Time> {
    let [hour, minute, second, microsecond, Value::Bool(fold), offset, zone] = fields else {
        return None;
    };
    Some(Time {
        hour: within(hour, 0, 23)?,
        minute: within(minute, 0, 59)?,
        second: within(second, 0, 59)?,
        microsecond: within(microsecond, 0, 999_999)?,
        fold: *fold,
        utc_offset: match offset {
            Value::None => None,
            seconds => Some(within(seconds, -86_399, 86_399)?),
        },
        zone: zone.as_str().map(Box::from),
    })
}
