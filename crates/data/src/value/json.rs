//! Values to and from JSON.
//!
//! - Assumes: the caller has bounded the text's size.
//! - Does not trust: the text.

use serde::de::{self, Deserialize, Deserializer};
use serde::ser::{self, Serialize, Serializer};
use serde_json::value::RawValue;

use super::Value;
use super::parse::{parse_checked, with_words_masked};

impl Value {
    /// Reads what Python's `json.dumps` writes: JSON, and `NaN`, `Infinity` and `-Infinity`.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        serde_json::from_slice::<&RawValue>(&with_words_masked(json.as_bytes()))?;
        parse_checked(json, 0)
    }

    /// A view that serializes as JSON, if reading that JSON back would give an equal value.
    /// A tuple, a set, NaN or a key that is not a string, at any depth, rules it out.
    pub fn as_json(&self) -> Option<impl Serialize + '_> {
        self.fits_json().then_some(Json(self))
    }

    /// To a model or a client, the rows of a query are arrays.
    #[doc(hidden)]
    pub fn with_lists_for_tuples(self) -> Self {
        match self {
            Self::List(items) | Self::Tuple(items) => {
                Self::List(items.into_iter().map(Self::with_lists_for_tuples).collect())
            }
            Self::Dict(pairs) => {
                pairs.into_iter().map(|(key, value)| (key, value.with_lists_for_tuples())).collect()
            }
            other => other,
        }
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
        parse_checked(Box::<RawValue>::deserialize(from)?.get(), 0).map_err(de::Error::custom)
    }
}
