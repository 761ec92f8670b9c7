//! A call's result, in the caller's own format.
//!
//! - Assumes: the content has been cut to the policy's size.
//! - Does not trust: its text, which is only ever encoded.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::content::{Content, object};
use super::format::{Format, Shape};
use super::shell_results::as_shell_output;
use wardian_base::{Error, Result};
use wardian_data::{Artifact, Value};
use wardian_formats::text::json_text;

const HOST_FAILED: &str =
    "the host failed while handling this call. That is not a fault of the call; tell the user";

/// The answer to a [`ToolCall`](super::ToolCall).
#[derive(Debug)]
pub struct Answer {
    shape: Shape,
    id: Value,
    content: Content,
    host_error: Option<Error>,
}

impl Answer {
    pub(super) fn new(shape: Shape, id: Option<Value>, content: Result<Content>) -> Self {
        let (mut content, host_error) = match content {
            Ok(content) => (content, None),
            // Its message may name the host's paths.
            Err(error) => (Content::error(HOST_FAILED), Some(error)),
        };
        // OpenAI's results have no flag, so the text has to say it.
        if content.is_error && content.structured.is_none() && !content.is_verbatim {
            content.text.insert_str(0, "Error: ");
        }
        Self { shape, id: id.unwrap_or_else(|| "".into()), content, host_error }
    }

    /// What the model reads. It is within the policy's `tools.output`, or nearly so for an error.
    pub fn text(&self) -> &str {
        &self.content.text
    }

    /// Whether the call was refused, or what it ran failed.
    pub fn is_error(&self) -> bool {
        self.content.is_error
    }

    /// The files that the call has made or changed in the working directory, but for those in `.git`.
    pub fn files(&self) -> &[Artifact] {
        &self.content.files
    }

    /// The same, and the answer keeps none.
    pub fn take_files(&mut self) -> Vec<Artifact> {
        std::mem::take(&mut self.content.files)
    }

    /// The name of the call's session, if it had one.
    pub fn session(&self) -> Option<&str> {
        self.content.session.as_deref()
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
        let format = match self.shape {
            Shape::Function(format) => format,
            Shape::ShellCall { max_output_length } => {
                let output = as_shell_output(&self.content);
                let fields =
                    [("type", "shell_call_output".into()), ("call_id", id), ("output", output)];
                let length = max_output_length.map(|length| ("max_output_length", length.into()));
                return json_text(&fields.into_iter().chain(length).collect());
            }
        };
        json_text(&match format {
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
