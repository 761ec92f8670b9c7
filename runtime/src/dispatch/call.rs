//! Reads a model's call, in any format.
//!
//! - Assumes: the caller has bounded the text's size.
//! - Does not trust: every byte.

use std::collections::BTreeMap;
use std::sync::Arc;
use wardian_formats::text::brief;

use serde_json::value::RawValue;

use super::format::{Format, Shape};
use crate::sandbox::audit::ToolUse;
use wardian_base::turns::KeptTurn;
use wardian_base::{Cancel, Result};
use wardian_data::{Asker, Attachments, Value};

/// A model's call, read as far as it could be. What is wrong with it becomes its answer.
#[must_use]
pub struct ToolCall {
    pub(super) shape: Shape,
    pub(super) id: Option<Value>,
    pub(super) name: Result<String, String>,
    pub(super) arguments: Result<Value, String>,
    pub(super) conversation: Option<String>,
    pub(super) earlier_conversation: Option<String>,
    /// If there are any, the call does not start, but goes on.
    pub(super) approvals: Vec<(String, bool)>,
    pub(super) attachments: Attachments,
    pub(super) version: Option<String>,
    pub(super) arguments_sha256: Option<String>,
}

type Envelope<'a> = BTreeMap<String, &'a RawValue>;

impl ToolCall {
    /// Reads a call in any [`Format`], which its answer will have too. Text that is in none is
    /// answered as MCP, the one format that needs no id.
    pub fn parse(json: impl AsRef<[u8]>) -> Self {
        let json = json.as_ref();
        match serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)) {
            Ok(envelope) => Self::from_envelope(&envelope),
            Err(why) => Self::unreadable(format!("the tool call is not a JSON object: {why}")),
        }
    }

    /// A call that could not even be received, to be answered and recorded like any other.
    pub fn unreadable(why: impl Into<String>) -> Self {
        Self {
            shape: Shape::Function(Format::Mcp),
            id: None,
            name: Err(why.into()),
            arguments: Ok(Value::None),
            conversation: None,
            earlier_conversation: None,
            approvals: Vec::new(),
            attachments: Attachments::default(),
            version: None,
            arguments_sha256: None,
        }
    }

    /// Envelopes gain fields often, so those that are not known are ignored.
    fn from_envelope(envelope: &Envelope<'_>) -> Self {
        let text =
            |of: &Envelope<'_>, key: &str| serde_json::from_str::<String>(of.get(key)?.get()).ok();
        let kind = text(envelope, "type");
        let has = |key| envelope.contains_key(key);
        let (format, id_key, arguments_key) = match kind.as_deref() {
            Some("function_call") => (Format::Responses, "call_id", "arguments"),
            Some("shell_call") => (Format::Responses, "call_id", "action"),
            Some("tool_use") => (Format::Anthropic, "id", "input"),
            Some("function") => (Format::OpenAi, "id", "arguments"),
            _ if has("function") => (Format::OpenAi, "id", "arguments"),
            _ if has("call_id") => (Format::Responses, "call_id", "arguments"),
            _ if has("input") => (Format::Anthropic, "id", "input"),
            _ => (Format::Mcp, "id", "arguments"),
        };
        let nested = envelope
            .get("function")
            .and_then(|raw| serde_json::from_str::<Envelope<'_>>(raw.get()).ok());
        let inner = nested.as_ref().unwrap_or(envelope);
        let arguments =
            inner.get(arguments_key).map_or(Ok(Value::None), |raw| serde_json::from_str(raw.get()));
        // A call waits with its id parsed, and a container takes many times its text.
        let is_large_container = |id: &str| id.starts_with(['[', '{']) && id.len() > 1024;
        let id = envelope.get(id_key).filter(|raw| !is_large_container(raw.get()));
        let call = Self {
            shape: Shape::Function(format),
            id: id
                .and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok())
                .filter(|id| id.as_json().is_some()),
            name: text(inner, "name").ok_or_else(|| "the tool call has no name".into()),
            arguments: arguments.map_err(|why| format!("the arguments cannot be read: {why}")),
            ..Self::unreadable("")
        };
        if kind.as_deref() == Some("shell_call") { call.into_shell_call() } else { call }
    }

    fn into_shell_call(self) -> Self {
        let max_output_length = match self.arguments.as_ref().map(|it| it.get("max_output_length"))
        {
            Ok(Some(Value::Int(length))) => Some(*length),
            _ => None,
        };
        Self { shape: Shape::ShellCall { max_output_length }, name: Ok("shell".into()), ..self }
    }

    /// This call has been made before, and is suspended in its session. With the answers to its
    /// [approvals](crate::Answers::approval), each by its id, it goes on in place of starting again.
    pub fn approving(mut self, approvals: Vec<(String, bool)>) -> Self {
        self.approvals = approvals;
        self
    }

    /// So that [`Session::suspended_call`](crate::Session::suspended_call) tells it from any other.
    pub fn named_if_suspended(mut self, name: Option<String>) -> Self {
        self.attachments.name_if_suspended = name;
        self
    }

    /// Who is asking. It goes in the audit record, and each caller has sessions of its own.
    pub fn caller(mut self, caller: impl Into<String>) -> Self {
        self.attachments.caller = Some(caller.into());
        self
    }

    /// Names the call's session, whatever the model says.
    pub fn conversation(mut self, name: impl Into<String>) -> Self {
        self.conversation = Some(name.into());
        self
    }

    /// If the call's session does not exist yet, it starts as a fork of this one. That stays as it
    /// is, for others who go on from the same point, but is the first to give way when room is short.
    pub fn continuing(mut self, earlier: impl Into<String>) -> Self {
        self.earlier_conversation = Some(earlier.into());
        self
    }

    /// As [`Request::cancel_with`](crate::Request::cancel_with).
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.attachments.cancel = Some(cancel.clone());
        self
    }

    /// As [`Request::context`](crate::Request::context), for the application's tools too.
    pub fn context(mut self, context: impl std::any::Any + Send + Sync) -> Self {
        self.attachments.context = Some(Arc::new(context));
        self
    }

    /// As [`Request::keep_turn`](crate::Request::keep_turn).
    pub fn keep_turn(mut self, turn: &KeptTurn) -> Self {
        self.attachments.kept_turn = Some(turn.clone());
        self
    }

    /// Who approves the calls of upstream tools, if the sandbox has no approver.
    pub fn ask_with(mut self, asker: Asker) -> Self {
        self.attachments.asker = Some(asker);
        self
    }

    /// As [`Request::attach`](crate::Request::attach).
    pub fn attach(mut self, attachments: Attachments) -> Self {
        self.attachments = attachments;
        self
    }

    pub(super) fn for_audit(&self) -> ToolUse {
        let name = self.name.as_deref().ok().map(brief);
        ToolUse {
            name,
            version: self.version.clone(),
            arguments_sha256: self.arguments_sha256.clone(),
        }
    }
}

impl std::fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ToolCall")
            .field("id", &self.id)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
