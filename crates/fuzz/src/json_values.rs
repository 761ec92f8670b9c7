//! Our reader of JSON values, against serde_json's.

use arbitrary::Result;
use serde_json::Value as Json;

use super::generate::{damage, json, pick};
use super::{Input, allocation};
use wardian_data::Value;

fn agree(ours: &Value, theirs: &Json) -> bool {
    // serde_json's floats may be off in the last digit.
    let is_near = |a: f64, b: f64| (a - b).abs() <= a.abs() * 1e-12 + f64::MIN_POSITIVE;
    match (ours, theirs) {
        (Value::None, Json::Null) => true,
        (Value::Bool(ours), Json::Bool(theirs)) => ours == theirs,
        (Value::Str(ours), Json::String(theirs)) => ours == theirs,
        (Value::Int(0), _) => theirs.as_f64() == Some(0.0),
        (Value::Int(ours), _) => theirs.as_i64() == Some(*ours),
        (Value::Float(ours), _) => theirs.as_f64().is_some_and(|theirs| is_near(*ours, theirs)),
        (Value::BigInt(digits), _) => agree(&Value::Float(digits.parse().unwrap()), theirs),
        (Value::List(ours), Json::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| agree(a, b))
        }
        (Value::Dict(pairs), Json::Object(theirs)) => {
            pairs.iter().all(|(key, _)| theirs.contains_key(key.as_str().unwrap()))
                && theirs
                    .iter()
                    .all(|(key, theirs)| ours.get(key).is_some_and(|a| agree(a, theirs)))
        }
        _ => false,
    }
}

pub fn json_values(input: &mut Input<'_>) -> Result<()> {
    let spaced = pick(input, &[",", " ,\n", ",\t\r "])?;
    let text = json(input, &["a", "", "],:{\"}", "é"], 4)?.replace(',', spaced);
    let text = damage(input, text)?;
    let read = || serde_json::from_slice::<Value>(&text);
    let ours = allocation::within(80 * text.len() + 4096, read);
    // It refuses more: numbers beyond a float's range, and the last level of nesting.
    if let Ok(theirs) = serde_json::from_slice::<Json>(&text) {
        assert!(agree(ours.as_ref().unwrap(), &theirs), "{ours:?} is not {theirs}");
    }
    Ok(())
}
