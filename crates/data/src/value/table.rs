//! A pandas DataFrame or Series, by column. The prelude's `frames.py` is the twin.
//!
//! - Assumes: `wire` has bounded the fields' size and depth.
//! - Does not trust: that the columns are equally long, or that a code has a category.

use super::Value;
use super::array::Array;

/// A DataFrame, or a Series, which has one column.
///
/// ```
/// # mod wardian { pub use {wardian_base::Error, wardian_data::*}; }
/// use wardian::value::Table;
/// let sales = Table::new([("region", vec!["north", "south"].into()), ("total", vec![7.5, 2.0].into())]);
/// assert_eq!(sales.unwrap().rows().next().unwrap(), ["north".into(), 7.5.into()]);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    columns: Vec<Column>,
    index: Vec<Column>,
    /// One for each level of the columns' names.
    heading: Vec<Value>,
    is_series: bool,
}

/// One column of a [`Table`], or one level of its index.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    name: Value,
    /// For a categorical column, its categories.
    items: Array,
    /// A byte for each of `items`, which is not zero where one is missing.
    missing: Option<Vec<u8>>,
    zone: Option<String>,
    /// For each row, a place in `items` as four little-endian bytes, or -1.
    codes: Option<Vec<u8>>,
    is_ordered: bool,
}

impl Table {
    /// `None` unless each array has one axis, and all are equally long.
    pub fn new<N: Into<Value>>(columns: impl IntoIterator<Item = (N, Array)>) -> Option<Self> {
        let plain = |(name, items): (N, _)| Column {
            name: name.into(),
            items,
            missing: None,
            zone: None,
            codes: None,
            is_ordered: false,
        };
        let columns = columns.into_iter().map(plain).collect();
        Self { columns, index: Vec::new(), heading: vec![Value::None], is_series: false }.checked()
    }

    fn checked(self) -> Option<Self> {
        let all = || self.columns.iter().chain(&self.index);
        let is_sound = all().all(Column::is_sound)
            && all().all(|column| column.len() == self.len())
            && !self.heading.is_empty()
            && (!self.is_series || self.columns.len() == 1);
        is_sound.then_some(self)
    }

    /// In their order. Names can repeat.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The first column of this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name.as_str() == Some(name))
    }

    /// The levels of the rows' labels. It is empty if the rows are only numbered.
    pub fn index(&self) -> &[Column] {
        &self.index
    }

    /// The values of [`columns`](Self::columns), row by row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Vec<Value>> {
        (0..self.len()).map(|row| self.columns.iter().map(|column| column.value(row)).collect())
    }

    fn len(&self) -> usize {
        self.columns.iter().chain(&self.index).next().map_or(0, Column::len)
    }

    pub(super) fn fields(&self) -> Vec<Value> {
        let list = |columns: &[Column]| Value::List(columns.iter().map(Column::to_value).collect());
        vec![
            list(&self.columns),
            list(&self.index),
            self.heading.clone().into(),
            self.is_series.into(),
        ]
    }

    pub(super) fn from_fields(fields: Vec<Value>) -> Option<Self> {
        use Value::{Bool, List};
        let [List(columns), List(index), List(heading), Bool(is_series)] =
            <[_; 4]>::try_from(fields).ok()?
        else {
            return None;
        };
        let read = |all: Vec<Value>| all.into_iter().map(Column::from_value).collect::<Option<_>>();
        Self { columns: read(columns)?, index: read(index)?, heading, is_series }.checked()
    }
}

impl Column {
    /// Usually a string. With several levels of names, it is a tuple.
    pub fn name(&self) -> &Value {
        &self.name
    }

    /// Its items as they are stored, if it is not categorical and marks none as missing.
    pub fn array(&self) -> Option<&Array> {
        (self.missing.is_none() && self.codes.is_none()).then_some(&self.items)
    }

    /// Such as `Europe/Oslo` or `+02:00`, if its times have a zone. They are given in UTC.
    pub fn zone(&self) -> Option<&str> {
        self.zone.as_deref()
    }

    /// What is missing is `None`, except that a column of plain floats keeps its NaN.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> {
        (0..self.len()).map(|row| self.value(row))
    }

    fn value(&self, row: usize) -> Value {
        let place = match &self.codes {
            Some(codes) => usize::try_from(i32::from_le_bytes(codes.as_chunks().0[row])).ok(),
            None => Some(row),
        };
        let place = place.filter(|place| self.missing.as_ref().is_none_or(|all| all[*place] == 0));
        let mut value = place.map_or(Value::None, |place| self.items.value(place));
        if let (Value::DateTime(_, time), Some(_)) = (&mut value, &self.zone) {
            time.utc_offset = Some(0);
        }
        value
    }

    fn len(&self) -> usize {
        self.codes.as_ref().map_or(self.items.values().len(), |codes| codes.len() / 4)
    }

    fn is_sound(&self) -> bool {
        let &[count] = self.items.shape() else { return false };
        let is_known =
            |code: &[u8; 4]| (-1..count as i64).contains(&i32::from_le_bytes(*code).into());
        let (codes, rest) = self.codes.as_deref().unwrap_or_default().as_chunks();
        self.missing.as_ref().is_none_or(|missing| missing.len() == count)
            && (self.zone.is_none() || self.items.dtype().starts_with("datetime64"))
            && rest.is_empty()
            && codes.iter().all(is_known)
    }

    fn to_value(&self) -> Value {
        let [missing, codes] = [&self.missing, &self.codes].map(|bytes| bytes.as_deref().into());
        let items = Value::Tuple(self.items.fields());
        let zone = self.zone.as_deref().into();
        Value::Tuple(vec![self.name.clone(), items, missing, zone, codes, self.is_ordered.into()])
    }

    fn from_value(value: Value) -> Option<Self> {
        let Value::Tuple(fields) = value else { return None };
        let [name, Value::Tuple(items), missing, zone, codes, Value::Bool(is_ordered)] =
            <[_; 6]>::try_from(fields).ok()?
        else {
            return None;
        };
        let bytes = |field| match field {
            Value::Bytes(bytes) => Some(Some(bytes)),
            other => (other == Value::None).then_some(None),
        };
        let zone = if zone == Value::None { None } else { Some(zone.as_str()?.into()) };
        let items = Array::from_fields(items)?;
        Some(Self { name, items, missing: bytes(missing)?, zone, codes: bytes(codes)?, is_ordered })
    }
}

impl From<Table> for Value {
    fn from(table: Table) -> Self {
        Self::Table(table.into())
    }
}
