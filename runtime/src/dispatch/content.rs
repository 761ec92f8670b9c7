//! What a tool says, before it has any vendor's format.
//!
//! - Assumes: whoever makes it cuts it to the policy's size.
//! - Does not trust: its text.

use wardian_data::{Artifact, Value};
use wardian_formats::images::Picture;
use wardian_formats::text::json_text;

#[derive(Debug, Default)]
pub(super) struct Content {
    pub text: String,
    /// The object that `text` is the JSON of, if it is, in a form that JavaScript reads exactly.
    pub structured: Option<Value>,
    pub images: Vec<Picture>,
    /// What the call has made or changed in the working directory.
    pub files: Vec<Artifact>,
    /// The name of the call's session.
    pub session: Option<String>,
    pub is_error: bool,
    /// Whether `text` is a program's own, and so gets no word in front even as an error.
    pub is_verbatim: bool,
    pub is_unknown_tool: bool,
}

impl Content {
    pub fn error(why: impl Into<String>) -> Self {
        Self { text: why.into(), is_error: true, ..Self::default() }
    }

    /// If it is an object.
    pub fn with_field(mut self, name: &str, value: Value) -> Self {
        if let Some(Value::Dict(fields)) = &mut self.structured {
            fields.push((name.into(), value));
            self.text = json_text(&Value::Dict(fields.clone()));
        }
        self
    }

    pub fn object(object: Value) -> Self {
        Self { text: json_text(&object), structured: Some(object), ..Self::default() }
    }
}

/// Whether JavaScript would read an integer in it as another.
pub(super) fn would_be_rounded(value: &Value) -> bool {
    match value {
        Value::Int(number) => number.unsigned_abs() > 1 << 53,
        Value::BigInt(_) => true,
        Value::List(items) => items.iter().any(would_be_rounded),
        Value::Dict(pairs) => pairs.iter().any(|(_, value)| would_be_rounded(value)),
        _ => false,
    }
}

pub(super) fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().collect()
}
