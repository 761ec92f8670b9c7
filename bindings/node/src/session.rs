//! What can be done with a session, other than to run code in it.
//!
//! - Assumes: any of it may wait for a disk, so none is done on JavaScript's thread.
//! - Does not trust: a saved session, and the arguments of a pending call.

use napi::bindgen_prelude::{External, Uint8ArraySlice};
use napi_derive::napi;
use wardian::{Answers, Checkpoint, PendingKind, Sandbox, Session, Value};

use crate::callbacks::read_answer;
use crate::channel::{Channel, Listener, Message};
use crate::from_js::{Fields, invalid, text};
use crate::to_js::{Room, Writer};

pub fn answers(session: &Session, given: Vec<Fields>) -> napi::Result<Answers> {
    // If the session is closed, resuming it says so.
    let pending = session.pending().unwrap_or_default();
    let is_approval =
        |id: &str| pending.iter().any(|call| call.id == id && call.kind == PendingKind::Approval);
    let mut all = Answers::new();
    for mut one in given {
        let id = one.require("id", text)?;
        all = match read_answer(&mut one)? {
            Ok(Value::Bool(is_approved)) if is_approval(&id) => all.approval(id, is_approved),
            Ok(value) => all.value(id, value),
            Err(error) => all.error(id, error),
        };
    }
    Ok(all)
}

pub fn opened(session: Session) -> Message {
    Message::new(session.id()).holding(session)
}

#[napi(catch_unwind)]
pub fn open_session(
    sandbox: &External<Sandbox>,
    saved: Option<Uint8ArraySlice<'_>>,
    listener: Listener<'_>,
) -> napi::Result<()> {
    let sandbox = Sandbox::clone(sandbox);
    let saved = saved.map(|bytes| bytes.to_vec());
    let open = move || saved.map_or_else(|| sandbox.session(), |saved| sandbox.load(&saved));
    Channel::new(&listener)?.run_blocking(|| open().map(opened))
}

#[napi(catch_unwind)]
pub fn is_open(session: &External<Session>) -> bool {
    session.is_open()
}

#[napi(catch_unwind)]
pub fn restore(
    session: &External<Session>,
    checkpoint: &External<Checkpoint>,
    listener: Listener<'_>,
) -> napi::Result<()> {
    let session = Session::clone(session);
    let checkpoint = Checkpoint::clone(checkpoint);
    Channel::new(&listener)?.run_blocking(move || session.restore(&checkpoint).map(Message::new))
}

#[napi(catch_unwind)]
pub fn act_on_session(
    sandbox: &External<Sandbox>,
    session: &External<Session>,
    action: String,
    listener: Listener<'_>,
) -> napi::Result<()> {
    let act: fn(&Session, Room) -> wardian::Result<Message> = match action.as_str() {
        "checkpoint" => |it, _| Ok(Message::new(()).holding(it.checkpoint()?)),
        "fork" => |it, _| it.fork().map(opened),
        "save" => |it, _| it.save().map(Value::Bytes).map(Message::new),
        "saveWithoutGuest" => |it, _| it.save_without_guest().map(Value::Bytes).map(Message::new),
        "cancel" => |it, _| it.cancel().map(Message::new),
        "close" => |it, _| {
            it.close();
            Ok(Message::new(()))
        },
        "pending" => |it, room| {
            let mut writer = Writer::default();
            writer.pending(it.pending()?, room);
            Ok(writer.into())
        },
        _ => return Err(invalid(format!("a session cannot {action}"))),
    };
    let session = Session::clone(session);
    let room = Room::of(sandbox.policy());
    Channel::new(&listener)?.run_blocking(move || act(&session, room))
}
