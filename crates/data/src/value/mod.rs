//! Python values that cross the boundary without loss.
//!
//! - Assumes: readers bound the depth, so that dropping a value cannot overflow the stack.
//! - Does not trust: the contents.

mod array;
mod compact;
mod json;
mod json_text;
mod objects;
mod parse;
mod plain;
mod preview;
#[doc(hidden)]
pub mod record;
mod table;
#[doc(hidden)]
pub mod wire;

use std::collections::{BTreeMap, HashMap};

pub use array::Array;
#[doc(hidden)]
pub use compact::Compact;
#[doc(hidden)]
pub use objects::{check_objects, object_bytes};
#[doc(hidden)]
pub use parse::{parse_checked, with_words_masked};
pub use record::{flatten, rebuild};
pub use table::{Column, Table};

/// Containers may nest this deep, in both directions.
pub const MAX_DEPTH: usize = 128;

/// A Python value.
///
/// It deserializes from JSON as Python's `json` module would read it, integers of any size
/// included. A subclass of `dict`, `list`, `tuple` or `set` arrives as that plain type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "most variants are named after their Python type")]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    /// An `int` outside the range of `i64`, in decimal.
    BigInt(String),
    Float(f64),
    /// The real and the imaginary part.
    Complex(f64, f64),
    /// A `decimal.Decimal`, as its `str`.
    Decimal(String),
    Str(String),
    Bytes(Vec<u8>),
    ByteArray(Vec<u8>),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Set(Vec<Value>),
    FrozenSet(Vec<Value>),
    /// Keys and values, in the dictionary's order.
    Dict(Vec<(Value, Value)>),
    Date(Date),
    Time(Time),
    DateTime(Date, Time),
    TimeDelta {
        days: i32,
        seconds: u32,
        microseconds: u32,
    },
    /// A numpy array.
    Array(Box<Array>),
    /// A pandas DataFrame or Series.
    Table(Box<Table>),
    /// Any other object, and a `str` with lone surrogates.
    Opaque {
        type_name: String,
        repr: String,
    },
}

/// The fields of a `datetime.date`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are Python's")]
pub struct Date {
    pub year: u16,
    pub month: u8,
    pub day: u8,
}

/// The fields of a `datetime.time`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are Python's")]
pub struct Time {
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    pub microsecond: u32,
    pub fold: bool,
    /// Seconds east of UTC, unless the time is naive.
    pub utc_offset: Option<i32>,
    /// The key of a `ZoneInfo`, such as `Europe/Oslo`. In an input, it overrides the offset.
    pub zone: Option<Box<str>>,
}

impl Value {
    /// The number, if this is an `int` that fits.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// The number, if this is a `float` or an `int` that fits an `i64`.
    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { Some(self.as_i64()? as f64) }
    }

    /// The text, if this is a `str`.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// The name of its type in Python, if it holds other values.
    #[doc(hidden)]
    pub fn container_name(&self) -> Option<&'static str> {
        Some(match self {
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Set(_) => "set",
            Self::FrozenSet(_) => "frozenset",
            Self::Dict(_) => "dict",
            _ => return None,
        })
    }

    /// What a `dict` holds under a `str` key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let Self::Dict(pairs) = self else { return None };
        pairs.iter().rev().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }
}

macro_rules! convert {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

convert!(bool => Bool, i32 => Int, u32 => Int, i64 => Int, f32 => Float, f64 => Float);
convert!(&str => Str, String => Str, &[u8] => Bytes, Date => Date, Time => Time);

macro_rules! convert_wide {
    ($($type:ty),*) => {$(
        impl From<$type> for Value {
            fn from(number: $type) -> Self {
                i64::try_from(number).map_or_else(|_| Self::BigInt(number.to_string()), Self::Int)
            }
        }
    )*};
}

convert_wide!(u64, usize, i128, u128);

impl From<()> for Value {
    fn from((): ()) -> Self {
        Self::None
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Value {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self::Dict(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl<K: Into<Value>, V: Into<Value>> From<BTreeMap<K, V>> for Value {
    fn from(map: BTreeMap<K, V>) -> Self {
        map.into_iter().collect()
    }
}

impl<K: Into<Value>, V: Into<Value>, S> From<HashMap<K, V, S>> for Value {
    fn from(map: HashMap<K, V, S>) -> Self {
        map.into_iter().collect()
    }
}
