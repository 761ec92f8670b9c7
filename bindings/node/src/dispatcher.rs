//! The dispatcher. Calls and results cross as JSON text.
//!
//! - Assumes: a call arrives in the library before its function returns, so calls keep their order.
//! - Does not trust: the call, which the library reads.

use napi::bindgen_prelude::External;
use napi_derive::napi;
use wardian::dispatch::{Answer, Dispatcher, Format, Tool, ToolCall};
use wardian::{Artifact, Sandbox, Status, Value};

use crate::callbacks::{self, Listening, Question};
use crate::channel::{Channel, Listener, Message, Stopper};
use crate::from_js::{Encoded, Fields, invalid, list, text};
use crate::session;
use crate::to_js::Room;

fn schema(json: Value) -> Result<serde_json::Value, String> {
    serde_json::from_str(&text(json)?).map_err(|why| why.to_string())
}

fn tool(mut listed: Fields) -> napi::Result<Tool> {
    let function = callbacks::function("tool", &mut listed)?;
    let tool = Tool::new(function, listed.require("schema", schema)?);
    let tool = listed.apply(tool, "outputSchema", schema, Tool::output_schema)?;
    let tool = listed.apply(tool, "version", text, Tool::version)?;
    let tool = listed.apply(tool, "toolset", text, Tool::toolset)?;
    listed.finish().map(|()| tool)
}

#[napi(catch_unwind)]
pub fn open_dispatcher(
    sandbox: &External<Sandbox>,
    options: Encoded<'_>,
    listener: Listener<'_>,
) -> napi::Result<()> {
    let listed = Fields::read(options)?.require("tools", list(Fields::of))?;
    let tools = listed.into_iter().map(tool).collect::<napi::Result<Vec<_>>>()?;
    let sandbox = Sandbox::clone(sandbox);
    Channel::new(&listener)?
        .run_blocking(|| Ok(Message::new(()).holding(Dispatcher::with_tools(sandbox, tools)?)))
}

#[napi(catch_unwind)]
pub fn definitions(
    dispatcher: &External<Dispatcher>,
    format: String,
    in_conversation: bool,
    listener: Listener<'_>,
) -> napi::Result<()> {
    let dispatcher = Dispatcher::clone(dispatcher);
    let format = format.parse::<Format>();
    let format = format.map_err(invalid)?;
    Channel::new(&listener)?.run(None, async move {
        let all = match in_conversation {
            true => dispatcher.conversation_definitions(format).await,
            false => dispatcher.definitions_async(format).await,
        };
        Ok(Message::new(serde_json::Value::from(all).to_string()))
    })
}

#[napi(catch_unwind)]
pub fn find_session(
    dispatcher: &External<Dispatcher>,
    name: String,
    caller: Option<String>,
    create: bool,
    listener: Listener<'_>,
) -> napi::Result<()> {
    let dispatcher = Dispatcher::clone(dispatcher);
    Channel::new(&listener)?.run_blocking(move || {
        let found = match create {
            true => Some(dispatcher.open_session(caller.as_deref(), &name)?),
            false => dispatcher.session(caller.as_deref(), &name),
        };
        Ok(found.map_or_else(|| Message::new(()), session::opened))
    })
}

#[napi(catch_unwind)]
pub fn dispatch(
    dispatcher: &External<Dispatcher>,
    call: String,
    caller: Option<String>,
    conversation: Option<String>,
    within: Option<&External<Question>>,
    listener: Listener<'_>,
) -> napi::Result<External<Stopper>> {
    let channel = Channel::new(&listener)?;
    let stopper = Stopper::default();
    let listening = Listening(channel.clone(), Room::of(dispatcher.sandbox().policy()));
    let mut call = ToolCall::parse(call).context(listening).cancel_with(&stopper.0);
    // Only the adapter, which names a conversation, passes them on.
    let wants_files = conversation.is_some();
    if let Some(conversation) = conversation {
        call = call.conversation(conversation);
    }
    if let Some(caller) = caller {
        call = call.caller(caller);
    }
    let answer = dispatcher.dispatch(call);
    channel.run(within.map(|question| question.nesting.clone()), async move {
        let mut answer = answer.await;
        if let Some(error) = answer.host_error() {
            return Ok(Message::new(vec![error.kind().as_str(), &error.to_string()]));
        }
        let file = |it: Artifact| Value::from(vec![Value::from(it.path), Value::Bytes(it.content)]);
        let files: Vec<_> =
            answer.take_files().into_iter().filter(|_| wants_files).map(file).collect();
        Ok(Message::new(vec![
            Value::from(answer.to_json()),
            is_undone(&answer).into(),
            files.into(),
        ]))
    })?;
    Ok(External::new(stopper))
}

/// Whether the call was stopped or refused. Code that failed by itself has changed its session.
fn is_undone(answer: &Answer) -> bool {
    if !answer.is_error() {
        return false;
    }
    let outcome = Value::from_json(answer.text()).ok();
    let status = outcome.as_ref().and_then(|outcome| outcome.get("status")?.as_str());
    status.is_none_or(|status| status == Status::Cancelled.as_str())
}
