//! A tool's result as a Python value.
//!
//! - Assumes: the transport has bounded its size.
//! - Does not trust: its shape, its depth and the number of its items.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;

use wardian_base::units::format_size;
use wardian_data::Value;
use wardian_formats::text::json_text;

/// The key under which structured content gets the parts that came with it.
const PARTS: &str = "_content";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
    result_type: Option<String>,
}

/// Its structured form if it has one, else its text, else a list of its parts. The error is the
/// tool's own. What could not fit `most_bytes` is refused before it is built.
pub fn to_value(text: &str, most_bytes: u64) -> Result<Value, String> {
    let written: Written<'_> = serde_json::from_str(text).map_err(unreadable)?;
    if written.result_type.is_some_and(|kind| kind != "complete") {
        return Err("it asks for more input or starts a task, and code can do neither".into());
    }
    let parse = |raw: Option<&RawValue>| raw.map(|it| parse_within(it, most_bytes)).transpose();
    let structured = parse(written.structured_content)?;
    let parts: Vec<_> = match parse(written.content)? {
        Some(Value::List(parts)) => parts.into_iter().map(part).collect(),
        None => Vec::new(),
        Some(_) => return Err("its content is not a list".into()),
    };
    let texts = || parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
    if written.is_error == Some(true) {
        let text = Some(texts()).filter(|text| !text.is_empty());
        return Err(text.unwrap_or_else(|| json_text(&structured.into())));
    }
    let are_texts = !parts.iter().any(|part| matches!(part, Value::Dict(_)));
    Ok(match structured {
        Some(structured) if are_texts => structured,
        Some(structured) => with_parts(structured, parts),
        None if are_texts && parts.len() == 1 => parts.into_iter().next().into(),
        None if parts.iter().all(|part| part.as_str().is_some()) => texts().into(),
        None => Value::List(parts),
    })
}

fn with_parts(structured: Value, mut parts: Vec<Value>) -> Value {
    let is_taken = structured.get(PARTS).is_some();
    match structured {
        Value::Dict(mut fields) if !is_taken => {
            fields.push((PARTS.into(), Value::List(parts)));
            Value::Dict(fields)
        }
        other => {
            parts.insert(0, other);
            Value::List(parts)
        }
    }
}

fn unreadable(why: serde_json::Error) -> String {
    format!("its result cannot be read: {why}")
}

fn parse_within(json: &RawValue, most_bytes: u64) -> Result<Value, String> {
    // Each item takes at least eight bytes on its way to the guest.
    if 8 * least_items(json.get()) > most_bytes {
        return Err(format!(
            "its result is larger than functions.size, {}",
            format_size(most_bytes)
        ));
    }
    Value::from_json(json.get()).map_err(unreadable)
}

fn least_items(json: &str) -> u64 {
    let mut bytes = json.bytes();
    let mut is_in_text = false;
    let mut count = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_text = !is_in_text,
            b'\\' => _ = bytes.next(),
            b',' | b':' | b'[' | b'{' if !is_in_text => count += 1,
            _ => {}
        }
    }
    // An empty container is counted both as an item and for its bracket.
    count / 2
}

/// A text's own value, or else the part with its `data` as bytes.
fn part(part: Value) -> Value {
    let Value::Dict(mut fields) = part else { return part };
    let place = |fields: &[(Value, Value)], name| {
        fields.iter().position(|(key, _)| key.as_str() == Some(name))
    };
    if let Some(text) = place(&fields, "text") {
        return fields.swap_remove(text).1;
    }
    if let Some(data) = place(&fields, "data").map(|at| &mut fields[at].1)
        && let Some(bytes) = data.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok())
    {
        *data = Value::Bytes(bytes);
    }
    Value::Dict(fields)
}
