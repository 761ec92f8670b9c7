//! An array of any shape, as numpy has it. The prelude's `frames.py` is the twin.
//!
//! - Assumes: `wire` has bounded the fields' size and depth.
//! - Does not trust: that the type, the shape and the items agree.

use super::{Date, Time, Value};

const MOST_DIMENSIONS: usize = 64;
/// An array with no items still has this many rows to list, at most.
const MOST_EMPTY_ROWS: usize = 1 << 20;

const MICROSECONDS_PER_DAY: i128 = 86_400_000_000;
const NOT_A_TIME: i64 = i64::MIN;

#[derive(Clone, Copy, Debug, PartialEq)]
enum ItemKind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
    /// Both with the nanoseconds in one unit.
    Moment(i64),
    Duration(i64),
    Text,
    Object,
}

/// numpy's name, and the bytes of one item.
const TYPES: &[(&str, usize, ItemKind)] = &[
    ("bool", 1, ItemKind::Bool),
    ("int8", 1, ItemKind::Signed),
    ("int16", 2, ItemKind::Signed),
    ("int32", 4, ItemKind::Signed),
    ("int64", 8, ItemKind::Signed),
    ("uint8", 1, ItemKind::Unsigned),
    ("uint16", 2, ItemKind::Unsigned),
    ("uint32", 4, ItemKind::Unsigned),
    ("uint64", 8, ItemKind::Unsigned),
    ("float16", 2, ItemKind::Float),
    ("float32", 4, ItemKind::Float),
    ("float64", 8, ItemKind::Float),
    ("complex64", 8, ItemKind::Complex),
    ("complex128", 16, ItemKind::Complex),
    ("datetime64[D]", 8, ItemKind::Moment(86_400_000_000_000)),
    ("datetime64[s]", 8, ItemKind::Moment(1_000_000_000)),
    ("datetime64[ms]", 8, ItemKind::Moment(1_000_000)),
    ("datetime64[us]", 8, ItemKind::Moment(1000)),
    ("datetime64[ns]", 8, ItemKind::Moment(1)),
    ("timedelta64[D]", 8, ItemKind::Duration(86_400_000_000_000)),
    ("timedelta64[s]", 8, ItemKind::Duration(1_000_000_000)),
    ("timedelta64[ms]", 8, ItemKind::Duration(1_000_000)),
    ("timedelta64[us]", 8, ItemKind::Duration(1000)),
    ("timedelta64[ns]", 8, ItemKind::Duration(1)),
    ("str", 0, ItemKind::Text),
    ("object", 0, ItemKind::Object),
];

/// A numpy array. Make one from a `Vec` of numbers, flags, strings or values.
///
/// ```
/// # mod wardian { pub use {wardian_base::Error, wardian_data::*}; }
/// let grid = wardian::value::Array::from(vec![1.5, 2.0, 2.5, 3.0]).reshape([2, 2]).unwrap();
/// assert_eq!((grid.dtype(), grid.shape()), ("float64", &[2, 2][..]));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    dtype: &'static (&'static str, usize, ItemKind),
    shape: Vec<usize>,
    items: Items,
}

#[derive(Clone, Debug, PartialEq)]
enum Items {
    Packed(Vec<u8>),
    Values(Vec<Value>),
}

impl Array {
    /// From little-endian items in row order. `None` unless they fit the type and the shape.
    pub fn from_bytes(dtype: &str, shape: impl Into<Vec<usize>>, bytes: Vec<u8>) -> Option<Self> {
        Self::new(dtype, shape.into(), Items::Packed(bytes))
    }

    fn new(dtype: &str, shape: Vec<usize>, items: Items) -> Option<Self> {
        let dtype = TYPES.iter().find(|(name, ..)| *name == dtype)?;
        let mut lengths = shape.iter().map(|length| *length.max(&1));
        let slots = lengths.try_fold(1, usize::checked_mul)?;
        let count =
            if shape.contains(&0) { (slots <= MOST_EMPTY_ROWS).then_some(0)? } else { slots };
        let is_text = |item: &Value| matches!(item, Value::Str(_) | Value::None);
        let fits = match (&items, *dtype) {
            (Items::Packed(bytes), (_, size @ 1.., _)) => {
                count.checked_mul(size) == Some(bytes.len())
            }
            (Items::Values(all), (.., ItemKind::Text)) => {
                all.len() == count && all.iter().all(is_text)
            }
            (Items::Values(all), (.., ItemKind::Object)) => all.len() == count,
            _ => false,
        };
        (fits && shape.len() <= MOST_DIMENSIONS).then_some(Self { dtype, shape, items })
    }

    fn flat(dtype: &str, length: usize, items: Items) -> Self {
        Self::new(dtype, vec![length], items).expect("the caller made the items for this type")
    }

    /// The same items in another shape, if their number fits it.
    pub fn reshape(self, shape: impl Into<Vec<usize>>) -> Option<Self> {
        Self::new(self.dtype(), shape.into(), self.items)
    }

    /// numpy's name for the items' type, such as `int64`, `datetime64[ns]`, `str` or `object`.
    pub fn dtype(&self) -> &'static str {
        self.dtype.0
    }

    /// The length along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The little-endian items in row order, unless they are `str` or `object`.
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Items::Packed(bytes) = &self.items { Some(bytes) } else { None }
    }

    /// The items in row order. A time is cut to microseconds, or is its count if Python has no
    /// such date.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> {
        (0..self.shape.iter().product()).map(|index| self.value(index))
    }

    pub(super) fn value(&self, index: usize) -> Value {
        let &(_, size, kind) = self.dtype;
        let item = match &self.items {
            Items::Values(all) => return all[index].clone(),
            Items::Packed(bytes) => &bytes[index * size..][..size],
        };
        let unused_bits = 64 - 8 * size.min(8);
        let signed = unsigned(item).cast_signed() << unused_bits >> unused_bits;
        let microseconds = |unit: i64| (i128::from(signed) * i128::from(unit)).div_euclid(1000);
        match kind {
            ItemKind::Bool => Value::Bool(signed != 0),
            ItemKind::Unsigned => unsigned(item).into(),
            ItemKind::Float => Value::Float(float(item)),
            ItemKind::Complex => Value::Complex(float(&item[..size / 2]), float(&item[size / 2..])),
            ItemKind::Moment(_) | ItemKind::Duration(_) if signed == NOT_A_TIME => Value::None,
            ItemKind::Moment(unit) => moment(microseconds(unit)).unwrap_or(signed.into()),
            ItemKind::Duration(unit) => duration(microseconds(unit)).unwrap_or(signed.into()),
            _ => Value::Int(signed),
        }
    }

    pub(super) fn fields(&self) -> Vec<Value> {
        let shape = Value::Tuple(self.shape.iter().map(|&length| length.into()).collect());
        let items = match &self.items {
            Items::Packed(bytes) => Value::Bytes(bytes.clone()),
            Items::Values(all) => Value::List(all.clone()),
        };
        vec![self.dtype().into(), shape, items]
    }

    pub(super) fn from_fields(fields: Vec<Value>) -> Option<Self> {
        let [Value::Str(dtype), Value::Tuple(shape), items] = <[_; 3]>::try_from(fields).ok()?
        else {
            return None;
        };
        let shape = shape.iter().map(|length| usize::try_from(length.as_i64()?).ok());
        let items = match items {
            Value::Bytes(bytes) => Items::Packed(bytes),
            Value::List(all) => Items::Values(all),
            _ => return None,
        };
        Self::new(&dtype, shape.collect::<Option<_>>()?, items)
    }
}

fn unsigned(item: &[u8]) -> u64 {
    item.iter().take(8).rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn float(item: &[u8]) -> f64 {
    let bits = unsigned(item);
    if item.len() > 2 {
        return if item.len() == 8 {
            f64::from_bits(bits)
        } else {
            f32::from_bits(bits as u32).into()
        };
    }
    let exponent = (bits >> 10 & 31) as i32;
    let fraction = (bits & 1023) as f64;
    let size = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (fraction + 1024.0) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

fn duration(microseconds: i128) -> Option<Value> {
    let (days, rest) = in_days(microseconds);
    let days = i32::try_from(days).ok().filter(|days| days.abs() <= 999_999_999)?;
    let seconds = (rest / 1_000_000) as u32;
    let microseconds = (rest % 1_000_000) as u32;
    Some(Value::TimeDelta { days, seconds, microseconds })
}

fn moment(microseconds: i128) -> Option<Value> {
    let (days, rest) = in_days(microseconds);
    let [hour, minute, second] =
        [rest / 3_600_000_000, rest / 60_000_000 % 60, rest / 1_000_000 % 60]
            .map(|part| part as u8);
    let time =
        Time { hour, minute, second, microsecond: (rest % 1_000_000) as u32, ..Time::default() };
    Some(Value::DateTime(date(days)?, time))
}

fn in_days(microseconds: i128) -> (i128, i128) {
    (microseconds.div_euclid(MICROSECONDS_PER_DAY), microseconds.rem_euclid(MICROSECONDS_PER_DAY))
}

/// Counts in years that begin in March, so that a leap day is a year's last.
fn date(days_since_1970: i128) -> Option<Date> {
    let days = days_since_1970 + 719_468;
    let centuries = (4 * days + 3) / 146_097;
    let rest = (4 * days + 3) % 146_097 / 4;
    let years = (4 * rest + 3) / 1461;
    let day_of_year = (4 * rest + 3) % 1461 / 4;
    let months = (5 * day_of_year + 2) / 153;
    let day = (5 * day_of_year + 2) % 153 / 5 + 1;
    let year = u16::try_from(100 * centuries + years + (months + 2) / 12).ok()?;
    let is_known = days >= 0 && (1..=9999).contains(&year);
    is_known.then(|| Date { year, month: ((months + 2) % 12 + 1) as u8, day: day as u8 })
}

macro_rules! from_numbers {
    ($($type:ty => $name:literal),*) => {$(
        impl From<Vec<$type>> for Array {
            fn from(numbers: Vec<$type>) -> Self {
                let bytes = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
                Self::flat($name, numbers.len(), Items::Packed(bytes))
            }
        }
    )*};
}

from_numbers!(u8 => "uint8", i32 => "int32", i64 => "int64", f32 => "float32", f64 => "float64");

impl From<Vec<bool>> for Array {
    fn from(flags: Vec<bool>) -> Self {
        Self::flat("bool", flags.len(), Items::Packed(flags.into_iter().map(u8::from).collect()))
    }
}

impl From<Vec<Value>> for Array {
    fn from(values: Vec<Value>) -> Self {
        Self::flat("object", values.len(), Items::Values(values))
    }
}

macro_rules! from_texts {
    ($($type:ty),*) => {$(
        impl From<Vec<$type>> for Array {
            fn from(texts: Vec<$type>) -> Self {
                Self::flat("str", texts.len(), Items::Values(texts.into_iter().map(Into::into).collect()))
            }
        }
    )*};
}

from_texts!(&str, String);

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Array(array.into())
    }
}
