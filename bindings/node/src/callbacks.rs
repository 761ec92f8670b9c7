//! Calls from the library into the application's JavaScript.
//!
//! - Assumes: each run has a `Listening` as its context.
//! - Does not trust: that a callback ever answers.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use napi::bindgen_prelude::External;
use napi_derive::napi;
use tokio::sync::oneshot;
use wardian::{Approval, Call, Function, FunctionError, Nesting, Stream, Value};
use wardian_base::lock::lock;

use crate::channel::{Channel, Message};
use crate::from_js::{Encoded, Fields, flag, list, text};
use crate::to_js::{Room, TOO_LARGE, Writer};

pub type Answer = Result<Value, FunctionError>;

pub struct Listening(pub Channel, pub Room);

/// A call that waits for JavaScript.
pub struct Question {
    pub nesting: Nesting,
    reply: Mutex<Option<oneshot::Sender<Answer>>>,
}

/// Tells JavaScript that nobody waits for a call's answer any more.
struct Waiting(Option<Channel>, u64);

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Self(Some(channel), number) = self {
            let number = *number;
            channel.send("abandoned", move || Message::new(number));
        }
    }
}

/// `kind` is `function`, `tool` or `approval`.
async fn ask(kind: &'static str, mut call: Call) -> Answer {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let gone = || FunctionError::new("HostError", "the application has gone");
    let args = std::mem::take(&mut call.args);
    let kwargs = std::mem::take(&mut call.kwargs);
    let Listening(channel, room) = call.context().ok_or_else(gone)?;
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    let mut writer = Writer::default();
    writer.list(4).trusted(number).trusted(call.name.as_str()).trusted(call.caller.as_deref());
    if !writer.arguments(args, kwargs, *room) {
        return Err(FunctionError::new("TypeError", format!("{}(): {TOO_LARGE}", call.name)));
    }
    let (reply, answer) = oneshot::channel();
    let question = Question { nesting: call.nesting(), reply: Mutex::new(Some(reply)) };
    channel.send(kind, || Message::from(writer).holding(question));
    let mut waiting = Waiting(Some(channel.clone()), number);
    let answer = answer.await.map_err(|_| gone())?;
    waiting.0.take();
    answer
}

/// `{value}`, or `{error: [type, message]}`.
pub fn read_answer(fields: &mut Fields) -> napi::Result<Answer> {
    Ok(match fields.take("error", list(text))?.as_deref() {
        Some([type_name, message]) => Err(FunctionError::new(type_name, message)),
        _ => Ok(fields.take("value", Ok)?.into()),
    })
}

/// False once the run has ended or has cancelled the call.
#[napi(catch_unwind)]
pub fn is_awaited(question: &External<Question>) -> bool {
    lock(&question.reply).as_ref().is_some_and(|reply| !reply.is_closed())
}

#[napi(catch_unwind)]
pub fn answer(question: &External<Question>, given: Encoded<'_>) -> napi::Result<()> {
    let answer = read_answer(&mut Fields::read(given)?)?;
    // The run may have ended.
    let _ = lock(&question.reply).take().map(|reply| reply.send(answer));
    Ok(())
}

pub fn function(kind: &'static str, listed: &mut Fields) -> napi::Result<Function> {
    let name = listed.require("name", text)?;
    let mut is = |name| listed.take(name, flag).map(Option::unwrap_or_default);
    let function = match is("external")? {
        true => Function::external(name),
        false => Function::new_async(name, move |call| ask(kind, call)),
    };
    let function = if is("awaitable")? { function.awaitable() } else { function };
    let function = if is("changesState")? { function.changes_state() } else { function };
    listed.apply(function, "description", text, Function::description)
}

pub async fn approve(call: Call) -> Approval {
    match ask("approval", call).await {
        Ok(Value::None) => Approval::Deferred,
        answer => matches!(answer, Ok(Value::Bool(true))).into(),
    }
}

/// Output gathers while the listener's thread is busy, so a million writes are not a million events.
pub fn output_relay(channel: Channel) -> wardian::Listener {
    let gathered = Arc::new(Mutex::new(Vec::<(Stream, Vec<u8>)>::new()));
    Arc::new(move |stream, bytes| {
        let mut chunks = lock(&gathered);
        let is_first = chunks.is_empty();
        match chunks.last_mut().filter(|(last, _)| *last == stream) {
            Some((_, chunk)) => chunk.extend_from_slice(bytes),
            None => chunks.push((stream, bytes.into())),
        }
        drop(chunks);
        if is_first {
            let gathered = gathered.clone();
            let pair =
                |(stream, chunk)| vec![Value::Bool(stream == Stream::Stdout), Value::Bytes(chunk)];
            channel.send("output", move || {
                Message::new(
                    std::mem::take(&mut *lock(&gathered)).into_iter().map(pair).collect::<Vec<_>>(),
                )
            });
        }
    })
}
