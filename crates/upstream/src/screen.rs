//! Stands between a server's text and rmcp, which is left with only the protocol to look after.
//!
//! rmcp would take many times a message's size to read it, sort keys, round big integers, and start
//! a task for each ping. So results and arguments go past it as text, in `_meta`.
//!
//! - Assumes: the transport has bounded a message's size, and says when a reply has been sent.
//! - Does not trust: any of a message, or how many there are.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, MetaObject, ServerJsonRpcMessage};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

pub(super) const LARGEST_MESSAGE: usize = 16 << 20;
/// Of all that rmcp reads itself.
const LARGEST_FOR_RMCP: usize = 256 << 10;
/// A server's requests beyond so many get no reply.
const MOST_OPEN_REQUESTS: usize = 32;
const LONGEST_WORD: usize = 256;
/// So much of each end of a message is searched for its id, if it cannot be read.
pub(super) const END_BYTES: usize = 256;
const TEXT: &str = "wardian/text";
const INTERNAL_ERROR: i32 = -32603;

pub struct Screen {
    open_requests: AtomicUsize,
    on_list_changed: Box<dyn Fn() + Send + Sync>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

/// What tells one kind of result from another.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Marks<'a> {
    protocol_version: Option<IgnoredAny>,
    supported_versions: Option<IgnoredAny>,
    content: Option<IgnoredAny>,
    #[serde(borrow)]
    tools: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct WithParams<T> {
    #[serde(flatten)]
    rest: Json,
    params: T,
}

#[derive(Serialize)]
struct WithArguments<'a> {
    #[serde(flatten)]
    rest: Json,
    arguments: &'a RawValue,
}

impl Screen {
    pub fn new(on_list_changed: impl Fn() + Send + Sync + 'static) -> Self {
        Self { open_requests: AtomicUsize::new(0), on_list_changed: Box::new(on_list_changed) }
    }

    /// What rmcp is to get of a message, if anything.
    pub fn incoming(&self, text: &[u8]) -> Option<ServerJsonRpcMessage> {
        let Ok(Envelope { id, method, result, error }) = serde_json::from_slice(text) else {
            let head = text.len().min(END_BYTES);
            let tail = text.len().saturating_sub(END_BYTES);
            return unreadable([&text[..head], &text[tail..]], "its result is not JSON in UTF-8");
        };
        let id = id.and_then(|id| parse_within(id, LONGEST_WORD));
        let (key, body) = match (method, result, error) {
            (Some(method), ..) => return self.request(id, &method),
            (None, Some(result), _) => ("result", for_rmcp(result)),
            (None, None, Some(error)) => ("error", shortened(error)),
            (None, None, None) => ("result", for_rmcp(RawValue::NULL)),
        };
        let mut message = json!({"jsonrpc": "2.0", "id": id});
        message[key] = body;
        serde_json::from_value(message).ok().or_else(|| failure(id?, "its answer is not MCP's"))
    }

    /// Without an id it is a notification, and only one kind of those is of use.
    fn request(&self, id: Option<Json>, method: &str) -> Option<ServerJsonRpcMessage> {
        if method == "notifications/tools/list_changed" {
            (self.on_list_changed)();
        }
        if self.open_requests.load(SeqCst) >= MOST_OPEN_REQUESTS {
            return None;
        }
        // We offer nothing, so all but a ping are refused alike.
        let method = if method == "ping" { method } else { "unsupported" };
        let request = json!({"jsonrpc": "2.0", "id": id?, "method": method});
        let request = serde_json::from_value(request).ok();
        let request = request.filter(|it| matches!(it, JsonRpcMessage::Request(_)))?;
        self.open_requests.fetch_add(1, SeqCst);
        Some(request)
    }

    /// Once a reply has left this process, or has failed to.
    pub fn note_reply(&self) {
        let _ = self.open_requests.fetch_update(SeqCst, SeqCst, |open| open.checked_sub(1));
    }
}

pub(super) fn is_reply(message: &ClientJsonRpcMessage) -> bool {
    matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))
}

/// For a request's `_meta`, to be sent in place of its arguments.
pub(super) fn carrying(text: String) -> MetaObject {
    MetaObject([(TEXT.into(), text.into())].into_iter().collect())
}

/// A result as its server wrote it.
pub fn text_in(meta: Option<MetaObject>) -> String {
    match meta.and_then(|mut meta| meta.remove(TEXT)) {
        Some(Json::String(text)) => text,
        _ => String::new(),
    }
}

/// The text that the server is to get.
pub(super) fn outgoing(message: &ClientJsonRpcMessage) -> serde_json::Result<Vec<u8>> {
    let mut whole = serde_json::to_value(message)?;
    let Some(text) = whole.pointer_mut("/params/_meta").and_then(|meta| take(meta, TEXT)) else {
        return serde_json::to_vec(&whole);
    };
    let mut params = take(&mut whole, "params").unwrap_or_default();
    take(&mut params, "arguments");
    let arguments = serde_json::from_str(text.as_str().unwrap_or_default())?;
    serde_json::to_vec(&WithParams {
        rest: whole,
        params: WithArguments { rest: params, arguments },
    })
}

fn take(object: &mut Json, key: &str) -> Option<Json> {
    object.as_object_mut()?.remove(key)
}

fn parse_within(text: &RawValue, most: usize) -> Option<Json> {
    serde_json::from_str(Some(text.get()).filter(|text| text.len() <= most)?).ok()
}

fn for_rmcp(result: &RawValue) -> Json {
    let marks: Marks<'_> = serde_json::from_str(result.get()).unwrap_or_default();
    let is_a_greeting = marks.protocol_version.or(marks.supported_versions).is_some();
    let mut stand_in = match (marks.content, marks.tools) {
        (None, _) if is_a_greeting => {
            return parse_within(result, LARGEST_FOR_RMCP).unwrap_or_default();
        }
        (None, Some(tools)) => json!({"tools": tools_with_headers(tools)}),
        _ => json!({"content": []}),
    };
    stand_in["_meta"][TEXT] = result.get().into();
    stand_in
}

/// rmcp has to know the tools that want some arguments in HTTP's headers too.
fn tools_with_headers(tools: &RawValue) -> Vec<rmcp::model::Tool> {
    const MARK: &str = "x-mcp-header";
    if !tools.get().contains(MARK) {
        return Vec::new();
    }
    let all: Vec<&RawValue> = serde_json::from_str(tools.get()).unwrap_or_default();
    let mut room = 4 * LARGEST_FOR_RMCP;
    let mut parse = |tool: &RawValue| {
        room = room.checked_sub(tool.get().len())?;
        serde_json::from_str(tool.get()).ok()
    };
    all.into_iter().filter(|tool| tool.get().contains(MARK)).filter_map(&mut parse).collect()
}

fn shortened(error: &RawValue) -> Json {
    parse_within(error, LARGEST_FOR_RMCP).unwrap_or_else(|| {
        json!({"code": INTERNAL_ERROR, "message": format!("its error has {} bytes", error.get().len())})
    })
}

pub(super) fn too_large() -> String {
    format!("its result has over {LARGEST_MESSAGE} bytes")
}

/// Fails the call that a message answers, if its id stands near one of the two ends.
pub(super) fn unreadable([head, tail]: [&[u8]; 2], why: &str) -> Option<ServerJsonRpcMessage> {
    let head = String::from_utf8_lossy(head);
    let tail = String::from_utf8_lossy(tail);
    // An id further in would be some object's own.
    let before_the_result = head.trim_start().strip_prefix('{')?.split(['{', '[']).next()?;
    let after_the_result = tail.trim_end().strip_suffix('}').and_then(|it| it.rsplit('}').next());
    let id_in = |text: &str| {
        let number = text.split_once("\"id\"")?.1.trim_start_matches([':', ' ']);
        number.split(|it: char| !it.is_ascii_digit()).next()?.parse::<u64>().ok()
    };
    let is_a_request = before_the_result.contains("\"method\"");
    let id = id_in(before_the_result).or_else(|| id_in(after_the_result?));
    failure(id.filter(|_| !is_a_request)?.into(), why)
}

pub(super) fn failure(id: Json, why: &str) -> Option<ServerJsonRpcMessage> {
    let error = json!({"code": INTERNAL_ERROR, "message": why});
    serde_json::from_value(json!({"jsonrpc": "2.0", "id": id, "error": error})).ok()
}
