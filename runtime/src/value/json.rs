//! Values to and from JSON.
//!
//! Numbers go through raw text. serde_json's `arbitrary_precision` would also keep big integers,
//! but it changes how every other crate in the user's program sees numbers.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{self, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{MAX_DEPTH, Value};

impl Value {
    /// A view that serializes as JSON, if reading that JSON back would give an equal value.
    /// A tuple, a set, NaN or a key that is not a string, at any depth, rules it out.
    pub fn as_json(&self) -> Option<impl Serialize + '_> {
        self.fits_json().then_some(Json(self))
    }

    fn fits_json(&self) -> bool {
        match self {
            Self::None | Self::Bool(_) | Self::Int(_) | Self::BigInt(_) | Self::Str(_) => true,
            Self::Float(number) => number.is_finite(),
            Self::List(items) => items.iter().all(Self::fits_json),
            Self::Dict(pairs) => {
                pairs.iter().all(|(key, value)| key.as_str().is_some() && value.fits_json())
            }
            _ => false,
        }
    }
}

struct Json<'a>(&'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Bool(flag) => to.serialize_bool(*flag),
            Value::Int(number) => to.serialize_i64(*number),
            Value::BigInt(digits) => {
                RawValue::from_string(digits.clone()).map_err(ser::Error::custom)?.serialize(to)
            }
            Value::Float(number) => to.serialize_f64(*number),
            Value::Str(text) => to.serialize_str(text),
            Value::List(items) => to.collect_seq(items.iter().map(Json)),
            Value::Dict(pairs) => to.collect_map(pairs.iter().map(|(k, v)| (Json(k), Json(v)))),
            _ => to.serialize_unit(),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        parse(&Box::<RawValue>::deserialize(from)?, 0).map_err(de::Error::custom)
    }
}

fn parse(raw: &RawValue, depth: usize) -> serde_json::Result<Value> {
    let text = raw.get();
    Ok(match text.as_bytes().first() {
        Some(b'[' | b'{') if depth >= MAX_DEPTH => {
            return Err(de::Error::custom(format!("a value nests over {MAX_DEPTH} deep")));
        }
        Some(b'[') => {
            let items = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter();
            Value::List(items.map(|item| parse(item, depth + 1)).collect::<Result<_, _>>()?)
        }
        Some(b'{') => {
            serde_json::Deserializer::from_str(text).deserialize_map(Members { depth })?
        }
        Some(b'"') => Value::Str(serde_json::from_str(text)?),
        Some(b'n') => Value::None,
        Some(b't' | b'f') => Value::Bool(text == "true"),
        _ if text.contains(['.', 'e', 'E']) => {
            Value::Float(text.parse().map_err(de::Error::custom)?)
        }
        _ => text.parse().map_or_else(|_| Value::BigInt(text.into()), Value::Int),
    })
}

/// Reads an object in its own order.
struct Members {
    depth: usize,
}

impl<'de> Visitor<'de> for Members {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut pairs = Vec::new();
        while let Some((key, raw)) = map.next_entry::<String, &RawValue>()? {
            pairs.push((key.into(), parse(raw, self.depth + 1).map_err(de::Error::custom)?));
        }
        Ok(Value::Dict(pairs))
    }
}
