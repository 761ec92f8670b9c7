//! Takes a tool call's arguments out of an MCP message, without building any of it.
//!
//! An MCP library takes many times a message's size to parse it, and rounds big integers. So a
//! server gives it only the rest.
//!
//! - Assumes: the caller has bounded the message's size.
//! - Does not trust: every byte.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

/// What a server needs to know of a message before it admits it.
pub struct McpMessage<'a> {
    /// Empty if the message cannot be read.
    pub method: String,
    /// The JSON of the request's id, or of the id of the one that it cancels.
    pub id: Option<&'a str>,
    /// Where a tool call's arguments are, if they are an object.
    pub arguments: Option<Range<usize>>,
    whole: &'a [u8],
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope<'a> {
    method: String,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    params: Option<Params<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    request_id: Option<&'a RawValue>,
}

impl<'a> McpMessage<'a> {
    /// What is wrong with it is left for the MCP library to say.
    pub fn read(whole: &'a [u8]) -> Self {
        let Envelope { method, id, params } = serde_json::from_slice(whole).unwrap_or_default();
        let Params { arguments, request_id } = params.unwrap_or_default();
        let arguments = arguments.map(RawValue::get);
        let arguments = arguments.filter(|json| method == "tools/call" && json.starts_with('{'));
        let arguments = arguments.map(|json| {
            let start = json.as_ptr().addr() - whole.as_ptr().addr();
            start..start + json.len()
        });
        Self { method, id: id.or(request_id).map(RawValue::get), arguments, whole }
    }

    /// The message, with an empty object for its arguments.
    pub fn rest(&self) -> Vec<u8> {
        let Some(Range { start, end }) = self.arguments else { return self.whole.into() };
        [&self.whole[..start], b"{}", &self.whole[end..]].concat()
    }
}
