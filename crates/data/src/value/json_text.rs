//! JSON's strings, which may hold half of a surrogate pair, as Python's may and Rust's may not.
//!
//! - Assumes: nothing.
//! - Does not trust: the text.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer};

use super::Value;

/// UTF-8, but for the lone surrogates, which are encoded as if they were characters.
pub(super) struct JsonText(Vec<u8>);

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl de::Visitor<'_> for Bytes {
            type Value = JsonText;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<JsonText, E> {
                Ok(JsonText(bytes.into()))
            }
        }
        from.deserialize_bytes(Bytes)
    }
}

impl JsonText {
    /// With a lone surrogate it is opaque, and its repr is a literal of both JSON and Python.
    pub fn into_value(self) -> Value {
        String::from_utf8(self.0).map(Value::Str).unwrap_or_else(|error| {
            let inside = escaped(error.as_bytes(), |text| {
                let quoted = serde_json::Value::from(text).to_string();
                quoted[1..quoted.len() - 1].into()
            });
            Value::Opaque { type_name: "str".into(), repr: format!("\"{inside}\"") }
        })
    }
}

fn escaped(mut rest: &[u8], write: impl Fn(&str) -> String) -> String {
    let mut all = String::new();
    while let Some(valid) = rest.utf8_chunks().next().map(|chunk| chunk.valid()) {
        all += &write(valid);
        let [_, high, low, after @ ..] = &rest[valid.len()..] else { break };
        all += &format!("\\u{:x}", 0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f));
        rest = after;
    }
    all
}

impl Value {
    /// For a string from JSON that is itself code or JSON: writes each lone surrogate as its escape,
    /// which means the same inside a literal.
    #[doc(hidden)]
    pub fn escape_surrogates(&mut self) {
        if let Self::Opaque { repr, .. } = self
            && let Ok(JsonText(bytes)) = serde_json::from_str(repr)
        {
            *self = Self::Str(escaped(&bytes, str::to_owned));
        }
    }
}
