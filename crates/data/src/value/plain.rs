//! A value in a form that any reader of JSON takes, at the cost of its exact type.
//!
//! - Assumes: `wire` has bounded the value's depth.
//! - Does not trust: its size once arrays and categories are written out.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Date, Time, Value};

/// Python's `json.loads` refuses an integer with more.
const MOST_DIGITS: usize = 4300;

impl Value {
    /// An equivalent that has [JSON](Self::as_json), unless that takes more than `limit` bytes,
    /// counted as for `limits.value`. `docs/cli.md` says what each type becomes.
    pub fn to_plain(&self, limit: u64) -> Option<Self> {
        Room(limit).plain(self)
    }
}

struct Room(u64);

impl Room {
    fn take(&mut self, bytes: usize) -> Option<()> {
        self.0 = self.0.checked_sub(bytes as u64)?;
        Some(())
    }

    fn plain(&mut self, value: &Value) -> Option<Value> {
        self.take(8)?;
        let text = match value {
            Value::None | Value::Bool(_) | Value::Int(_) => return Some(value.clone()),
            Value::Float(number) if number.is_finite() => return Some(value.clone()),
            Value::BigInt(digits) if digits.trim_start_matches('-').len() <= MOST_DIGITS => {
                return self.take(digits.len()).map(|()| value.clone());
            }
            Value::TimeDelta { days, seconds, microseconds } => {
                let whole = f64::from(*days) * 86_400.0 + f64::from(*seconds);
                return Some(Value::Float(whole + f64::from(*microseconds) / 1e6));
            }
            Value::List(all) | Value::Tuple(all) | Value::Set(all) | Value::FrozenSet(all) => {
                return all
                    .iter()
                    .map(|item| self.plain(item))
                    .collect::<Option<_>>()
                    .map(Value::List);
            }
            Value::Dict(pairs) => {
                return pairs
                    .iter()
                    .map(|(key, it)| Some((self.key(key)?, self.plain(it)?)))
                    .collect();
            }
            Value::Array(array) => return self.nested(array.shape(), &mut array.values()),
            Value::Table(table) => {
                let column = |column: &super::Column| {
                    let mut values = column.values();
                    Some((self.key(column.name())?, self.nested(&[values.len()], &mut values)?))
                };
                return table.index().iter().chain(table.columns()).map(column).collect();
            }
            Value::Float(number) if number.is_nan() => "NaN".into(),
            Value::Float(number) => if *number > 0.0 { "Infinity" } else { "-Infinity" }.into(),
            Value::Str(text) | Value::BigInt(text) | Value::Decimal(text) => text.clone(),
            Value::Opaque { repr, .. } => repr.clone(),
            Value::Bytes(bytes) | Value::ByteArray(bytes) => BASE64_STANDARD.encode(bytes),
            Value::Date(date) => iso_date(date),
            Value::Time(time) => iso_time(time),
            Value::DateTime(date, time) => format!("{}T{}", iso_date(date), iso_time(time)),
            Value::Complex(real, imaginary) => format!("({real:?}{imaginary:+?}j)"),
        };
        self.take(text.len()).map(|()| Value::Str(text))
    }

    /// As `json.dumps` writes a key, and as JSON where that refuses one.
    fn key(&mut self, key: &Value) -> Option<String> {
        match self.plain(key)? {
            Value::Str(text) => Some(text),
            other => {
                let json = serde_json::to_string(&other.as_json()?).ok()?;
                self.take(json.len()).map(|()| json)
            }
        }
    }

    fn nested(&mut self, shape: &[usize], items: &mut dyn Iterator<Item = Value>) -> Option<Value> {
        let Some((length, inner)) = shape.split_first() else { return self.plain(&items.next()?) };
        self.take(8)?;
        (0..*length).map(|_| self.nested(inner, items)).collect::<Option<_>>().map(Value::List)
    }
}

pub(super) fn iso_date(Date { year, month, day }: &Date) -> String {
    format!("{year:04}-{month:02}-{day:02}")
}

pub(super) fn iso_time(
    Time { hour, minute, second, microsecond, utc_offset, .. }: &Time,
) -> String {
    let mut text = format!("{hour:02}:{minute:02}:{second:02}");
    if *microsecond > 0 {
        text += &format!(".{microsecond:06}");
    }
    if let Some(offset) = utc_offset {
        let sign = if *offset < 0 { '-' } else { '+' };
        let seconds = offset.unsigned_abs();
        text += &format!("{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60);
        if seconds % 60 > 0 {
            text += &format!(":{:02}", seconds % 60);
        }
    }
    text
}
