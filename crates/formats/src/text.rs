//! Values and long texts, as a model reads them.
//!
//! - Assumes: nothing.
//! - Does not trust: their length.

use wardian_data::Value;

pub fn json_text(value: &Value) -> String {
    serde_json::to_string(&value.as_json()).unwrap_or_default()
}

/// Keeps the head and the tail of a text, in about `limit` bytes.
pub fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}\n[... {} bytes cut ...]\n{}", &text[..head], tail - head, &text[tail..])
}

/// Enough of a model's own text to show it which one is meant.
pub fn brief(text: &str) -> String {
    let end = text.floor_char_boundary(80);
    format!("{}{}", &text[..end], if end < text.len() { "..." } else { "" })
}
