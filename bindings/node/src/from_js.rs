//! Reads what `lib/encode.ts` writes: JSON, in which `{"$": kind, "v": content}` is what JSON lacks.
//!
//! - Assumes: it is the application's own.
//! - Does not trust: its depth, and that its text is well formed.

use std::collections::BTreeMap;

use napi::Status;
use napi::bindgen_prelude::Uint8ArraySlice;
use wardian::Value;
use wardian::value::{Date, Time};

/// The JSON of an object, and the bytes that it refers to by their place.
pub type Encoded<'a> = (String, Vec<Uint8ArraySlice<'a>>);

/// The package throws it as a `TypeError`.
pub fn invalid(why: impl ToString) -> napi::Error {
    napi::Error::new(Status::InvalidArg, why.to_string())
}

/// An object's fields, but for those that are null.
pub struct Fields(BTreeMap<String, Value>);

impl Fields {
    pub fn read((json, buffers): Encoded<'_>) -> napi::Result<Self> {
        let mut fields: BTreeMap<String, Value> = serde_json::from_str(&json).map_err(invalid)?;
        fields.retain(|_, value| *value != Value::None);
        for value in fields.values_mut() {
            revive(value, &buffers, false).ok_or_else(|| invalid("a value is malformed"))?;
        }
        Ok(Self(fields))
    }

    pub fn of(value: Value) -> Result<Self, String> {
        Ok(Self(entries(value)?.into_iter().filter(|(_, it)| *it != Value::None).collect()))
    }

    /// An error from `read` gets the field's name.
    pub fn take<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(Value) -> Result<T, String>,
    ) -> napi::Result<Option<T>> {
        self.0.remove(name).map(read).transpose().map_err(|why| invalid(format!("{name}: {why}")))
    }

    pub fn require<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(Value) -> Result<T, String>,
    ) -> napi::Result<T> {
        self.take(name, read)?.ok_or_else(|| invalid(format!("{name}: it is missing")))
    }

    /// Changes `target` if the field is there.
    pub fn apply<B, T>(
        &mut self,
        target: B,
        name: &str,
        read: impl FnOnce(Value) -> Result<T, String>,
        set: impl FnOnce(B, T) -> B,
    ) -> napi::Result<B> {
        Ok(match self.take(name, read)? {
            Some(value) => set(target, value),
            None => target,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A misspelt limit must not pass unnoticed.
    pub fn finish(self) -> napi::Result<()> {
        let unknown = self.0.into_keys().next();
        unknown.map_or(Ok(()), |name| Err(invalid(format!("{name}: there is no such option"))))
    }
}

pub fn text(value: Value) -> Result<String, String> {
    match value {
        Value::Str(text) => Ok(text),
        Value::Opaque { .. } => {
            Err("it has a lone surrogate, which `toWellFormed` replaces".into())
        }
        _ => Err("give a string".into()),
    }
}

pub fn flag(value: Value) -> Result<bool, String> {
    if let Value::Bool(flag) = value { Ok(flag) } else { Err("give true or false".into()) }
}

pub fn count(value: Value) -> Result<u64, String> {
    wardian::named::count(value).map_err(|why| why.to_string())
}

pub fn content(value: Value) -> Result<Vec<u8>, String> {
    match value {
        Value::Str(_) | Value::Opaque { .. } => text(value).map(Vec::from),
        Value::Bytes(bytes) => Ok(bytes),
        _ => Err("give a string or a Uint8Array".into()),
    }
}

pub fn list<T>(read: fn(Value) -> Result<T, String>) -> impl Fn(Value) -> Result<Vec<T>, String> {
    move |value| match value {
        Value::List(items) => items.into_iter().map(read).collect(),
        _ => Err("give an array".into()),
    }
}

pub fn entries(value: Value) -> Result<Vec<(String, Value)>, String> {
    let Value::Dict(pairs) = value else { return Err("give an object".into()) };
    pairs.into_iter().map(|(name, value)| Ok((text(name)?, value))).collect()
}

/// A key, or an item of a set, becomes a type that Python can hash.
fn revive(value: &mut Value, buffers: &[Uint8ArraySlice<'_>], is_key: bool) -> Option<()> {
    let all = |items: &mut Vec<Value>, are_keys| {
        items.iter_mut().try_for_each(|item| revive(item, buffers, are_keys))?;
        Some(std::mem::take(items))
    };
    *value = match value {
        Value::List(items) if is_key => Value::Tuple(all(items, true)?),
        Value::List(items) => Value::List(all(items, false)?),
        Value::Dict(pairs) => match pairs.as_mut_slice() {
            [(Value::Str(mark), Value::Str(kind)), (_, content)] if mark == "$" => {
                match (kind.as_str(), content) {
                    ("float", Value::Str(word)) => Value::Float(word.parse().ok()?),
                    ("bytes", Value::Int(place)) => buffers.get(*place as usize)?.as_ref().into(),
                    ("date", Value::List(parts)) => moment(parts)?,
                    ("set", Value::List(items)) if is_key => Value::FrozenSet(all(items, true)?),
                    ("set", Value::List(items)) => Value::Set(all(items, true)?),
                    ("map", Value::List(flat)) => {
                        let mut items = flat.iter_mut().zip([true, false].into_iter().cycle());
                        items.try_for_each(|(item, is_key)| revive(item, buffers, is_key))?;
                        let mut items = flat.drain(..);
                        std::iter::from_fn(|| items.next().zip(items.next())).collect()
                    }
                    _ => return None,
                }
            }
            pairs => return pairs.iter_mut().try_for_each(|it| revive(&mut it.1, buffers, false)),
        },
        _ => return Some(()),
    };
    Some(())
}

fn moment(parts: &[Value]) -> Option<Value> {
    let parts: Vec<i64> = parts.iter().map(Value::as_i64).collect::<Option<_>>()?;
    let [year, month, day, hour, minute, second, millisecond] = parts[..] else { return None };
    let date = Date { year: year as u16, month: month as u8, day: day as u8 };
    let time = Time {
        hour: hour as u8,
        minute: minute as u8,
        second: second as u8,
        microsecond: 1000 * millisecond as u32,
        utc_offset: Some(0),
        ..Time::default()
    };
    Some(Value::DateTime(date, time))
}
