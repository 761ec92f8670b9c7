//! A call's result, in the caller's own format.
//!
//! - Assumes: the content has been cut to the policy's size.
//! - Does not trust: its text, which is only ever encoded.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::format::Format;
use wardian_base::{Error, Result};
use wardian_data::Value;
use wardian_formats::images::Picture;
use wardian_formats::text::json_text;

const HOST_FAILED: &str =
    "the host failed while handling this call. That is not a fault of the call; tell the user";

/// What a tool says, in no format yet.
#[derive(Debug, Default)]
pub(super) struct Content {
    pub text: String,
    /// The object that `text` is the JSON of, if it is, in a form that JavaScript reads exactly.
    pub structured: Option<Value>,
    pub images: Vec<Picture>,
    pub is_error: bool,
    pub is_unknown_tool: bool,
}

impl Content {
    pub fn error(why: impl Into<String>) -> Self {
        Self { text: why.into(), is_error: true, ..Self::default() }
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

/// The answer to a [`ToolCall`](super::ToolCall).
#[derive(Debug)]
pub struct Answer {
    format: Format,
    id: Value,
    content: Content,
    host_error: Option<Error>,
}

impl Answer {
    pub(super) fn new(format: Format, id: Option<Value>, content: Result<Content>) -> Self {
        let (mut content, host_error) = match content {
            Ok(content) => (content, None),
            // Its message may name the host's paths.
            Err(error) => (Content::error(HOST_FAILED), Some(error)),
        };
        // OpenAI's results have no flag, so the text has to say it.
        if content.is_error && content.structured.is_none() {
            content.text.insert_str(0, "Error: ");
        }
        Self { format, id: id.unwrap_or_else(|| "".into()), content, host_error }
    }

    /// What the model reads. It is within the policy's `tools.output`, or nearly so for an error.
    pub fn text(&self) -> &str {
        &self.content.text
    }

    /// Whether the call was refused, or what it ran failed.
    pub fn is_error(&self) -> bool {
        self.content.is_error
    }

    /// MCP wants this case as a protocol error.
    pub fn is_unknown_tool(&self) -> bool {
        self.content.is_unknown_tool
    }

    /// A failure of the host, such as an audit log that cannot be written. The model is told only
    /// that there was one, so the application should report it.
    pub fn host_error(&self) -> Option<&Error> {
        self.host_error.as_ref()
    }

    /// The message, item or block to send back, in the call's format and with its id.
    pub fn to_json(&self) -> String {
        let Content { text, structured, images, is_error, .. } = &self.content;
        let id = self.id.clone();
        let text = Value::from(text.as_str());
        let is_error = Value::from(*is_error);
        let blocks = |image_block: fn(Value, Value) -> Value| {
            let images = images.iter().map(|image| {
                image_block(image.media_type.into(), BASE64_STANDARD.encode(&image.bytes).into())
            });
            Value::List(
                [object([("type", "text".into()), ("text", text.clone())])]
                    .into_iter()
                    .chain(images)
                    .collect(),
            )
        };
        json_text(&match self.format {
            Format::OpenAi => {
                object([("role", "tool".into()), ("tool_call_id", id), ("content", text)])
            }
            Format::Responses => {
                object([("type", "function_call_output".into()), ("call_id", id), ("output", text)])
            }
            Format::Anthropic => {
                let content = if images.is_empty() { text } else { blocks(anthropic_image) };
                object([
                    ("type", "tool_result".into()),
                    ("tool_use_id", id),
                    ("content", content),
                    ("is_error", is_error),
                ])
            }
            Format::Mcp => {
                let structured = structured.clone().map(|object| ("structuredContent", object));
                [("content", blocks(mcp_image)), ("isError", is_error)]
                    .into_iter()
                    .chain(structured)
                    .collect()
            }
        })
    }
}

fn anthropic_image(media_type: Value, data: Value) -> Value {
    let source = object([("type", "base64".into()), ("media_type", media_type), ("data", data)]);
    object([("type", "image".into()), ("source", source)])
}

fn mcp_image(media_type: Value, data: Value) -> Value {
    object([("type", "image".into()), ("mimeType", media_type), ("data", data)])
}
