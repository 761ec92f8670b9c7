//! A tool's result as a Python value.
//!
//! - Assumes: the transport has bounded its size and depth.
//! - Does not trust: its shape.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use crate::data::Value;

/// Its structured form if it has one, else its text, else a list of its parts. The error is the
/// tool's own.
pub(crate) fn to_value(result: &Json) -> Result<Value, String> {
    let parts = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let texts: Vec<_> = parts.iter().filter_map(|part| part["text"].as_str()).collect();
    let (text, structured) = (texts.join("\n"), &result["structuredContent"]);
    if result["isError"] == true {
        return Err(if text.is_empty() { structured.to_string() } else { text });
    }
    Ok(if !structured.is_null() {
        // rmcp has sorted the keys and rounded big integers, which the same JSON as text has not.
        let is_the_same = serde_json::from_str::<Json>(&text).is_ok_and(|it| it == *structured);
        from_json(&if is_the_same { text } else { structured.to_string() })?
    } else if texts.len() == parts.len() {
        text.into()
    } else {
        Value::List(parts.iter().map(part).collect::<Result<_, _>>()?)
    })
}

fn from_json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|why| format!("its result cannot be read: {why}"))
}

fn part(part: &Json) -> Result<Value, String> {
    if let Some(text) = part["text"].as_str() {
        return Ok(text.into());
    }
    let mut value = from_json(&part.to_string())?;
    if let Value::Dict(fields) = &mut value
        && let Some((_, data)) = fields.iter_mut().find(|(key, _)| key.as_str() == Some("data"))
        && let Some(bytes) = data.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok())
    {
        *data = Value::Bytes(bytes);
    }
    Ok(value)
}
