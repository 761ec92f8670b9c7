//! The start of a value, written about as Python would, for a message.
//!
//! - Assumes: `wire` has bounded the value's depth.
//! - Does not trust: its size, and an object's own `repr`, which may look like any value.

use std::fmt::{Error, Result, Write};

use super::Value;
use super::plain::{iso_date, iso_time};

impl Value {
    /// At most this many characters, and `...` if there are more.
    pub(crate) fn preview(&self, characters: usize) -> String {
        let mut preview = Preview { text: String::new(), room: characters };
        if preview.value(self).is_err() {
            preview.text += "...";
        }
        preview.text
    }
}

struct Preview {
    text: String,
    room: usize,
}

impl Write for Preview {
    fn write_str(&mut self, text: &str) -> Result {
        for character in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(Error)?;
            self.text.push(character);
        }
        Ok(())
    }
}

impl Preview {
    fn value(&mut self, value: &Value) -> Result {
        match value {
            Value::None => write!(self, "None"),
            Value::Bool(flag) => write!(self, "{}", if *flag { "True" } else { "False" }),
            Value::Int(number) => write!(self, "{number}"),
            Value::BigInt(digits) => write!(self, "{digits}"),
            Value::Float(number) => write!(self, "{number:?}"),
            Value::Complex(real, imaginary) => write!(self, "({real:?}{imaginary:+?}j)"),
            Value::Decimal(text) => write!(self, "Decimal({text:?})"),
            Value::Str(text) => write!(self, "{text:?}"),
            Value::Bytes(all) | Value::ByteArray(all) => {
                write!(self, "b\"{}\"", all.escape_ascii())
            }
            Value::List(all) => self.each("[", all, "]", Self::value),
            Value::Tuple(all) => {
                self.each("(", all, if all.len() == 1 { ",)" } else { ")" }, Self::value)
            }
            Value::Set(all) | Value::FrozenSet(all) if all.is_empty() => write!(self, "set()"),
            Value::Set(all) | Value::FrozenSet(all) => self.each("{", all, "}", Self::value),
            Value::Dict(pairs) => self.each("{", pairs, "}", |preview, (key, value)| {
                preview.value(key)?;
                write!(preview, ": ")?;
                preview.value(value)
            }),
            Value::Date(date) => write!(self, "{}", iso_date(date)),
            Value::Time(time) => write!(self, "{}", iso_time(time)),
            Value::DateTime(date, time) => write!(self, "{}T{}", iso_date(date), iso_time(time)),
            Value::TimeDelta { days, seconds, microseconds } => {
                write!(self, "timedelta({days}, {seconds}, {microseconds})")
            }
            Value::Array(array) => write!(self, "an array of the shape {:?}", array.shape()),
            Value::Table(table) => {
                write!(self, "a table of {} rows, with the columns ", table.rows().len())?;
                self.each("[", table.columns(), "]", |preview, column| preview.value(column.name()))
            }
            Value::Opaque { type_name, repr } => {
                write!(self, "an object of the class {type_name:?}, {repr:?}")
            }
        }
    }

    fn each<T>(
        &mut self,
        open: &str,
        all: &[T],
        close: &str,
        write: fn(&mut Self, &T) -> Result,
    ) -> Result {
        self.write_str(open)?;
        for (index, item) in all.iter().enumerate() {
            self.write_str(if index > 0 { ", " } else { "" })?;
            write(self, item)?;
        }
        self.write_str(close)
    }
}
