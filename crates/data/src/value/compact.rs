//! A value that only waits to be given back, such as a request's id.
//!
//! - Assumes: only this module writes the bytes that it reads.
//! - Does not trust: the value's size and depth.

use super::Value;
use super::wire::{Reader, Writer};

/// A parsed container takes up to 24 times its JSON, and an encoded one four times.
pub enum Compact {
    Plain(Value),
    Encoded(Vec<u8>),
}

impl From<Value> for Compact {
    fn from(value: Value) -> Self {
        if matches!(value, Value::List(_) | Value::Dict(_)) {
            let mut writer = Writer::new();
            let frame = writer.value(&value, u32::MAX.into()).map(|()| writer.finish());
            if let Ok(frame) = frame
                && Reader(&frame).value(u64::MAX).is_ok()
            {
                return Self::Encoded(frame);
            }
        }
        Self::Plain(value)
    }
}

impl From<Compact> for Value {
    fn from(compact: Compact) -> Self {
        match compact {
            Compact::Plain(value) => value,
            Compact::Encoded(frame) => Reader(&frame).value(u64::MAX).expect("it was read once"),
        }
    }
}
