//! The vendors' formats, by name.
//!
//! - Assumes: nothing.
//! - Does not trust: the name.

use std::str::FromStr;

/// An API's way to write tools, calls and results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// OpenAI's Chat Completions, and the many servers that copy it.
    OpenAi,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Anthropic,
    /// The Model Context Protocol.
    Mcp,
}

/// What a call has come as, and so its answer goes as.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Function(Format),
    /// OpenAI's item for its own tool `shell`. It wants the length back.
    ShellCall {
        max_output_length: Option<i64>,
    },
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "openai" => Ok(Self::OpenAi),
            "responses" => Ok(Self::Responses),
            "anthropic" => Ok(Self::Anthropic),
            "mcp" => Ok(Self::Mcp),
            _ => Err(format!("{name:?} is not a format; use openai, responses, anthropic or mcp")),
        }
    }
}
