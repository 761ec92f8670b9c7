//! A session's files.
//!
//! - Assumes: `lib/session.ts` starts each of these after what was asked before it.
//! - Does not trust: names and contents, which the library checks.

use napi::bindgen_prelude::{External, Uint8ArraySlice};
use napi_derive::napi;
use wardian::{FileInfo, Session, Value};

use crate::callbacks::Question;
use crate::channel::{Channel, Listener, Message};
use crate::from_js::invalid;

/// What a name goes with.
#[napi(object)]
pub struct FileTask {
    pub action: String,
    pub name: String,
    pub host_path: Option<String>,
}

enum Action {
    Write(Vec<u8>),
    Import(String),
    Read,
    Export(String),
    List,
    Remove,
}

#[napi(catch_unwind)]
pub fn act_on_file(
    session: &External<Session>,
    task: FileTask,
    content: Option<Uint8ArraySlice<'_>>,
    within: Option<&External<Question>>,
    listener: Listener<'_>,
) -> napi::Result<()> {
    let FileTask { action, name, host_path } = task;
    let action = match (action.as_str(), content, host_path) {
        ("write", Some(content), _) => Action::Write(content.to_vec()),
        ("write", _, Some(source)) => Action::Import(source),
        ("read", _, None) => Action::Read,
        ("read", _, Some(target)) => Action::Export(target),
        ("list", ..) => Action::List,
        ("remove", ..) => Action::Remove,
        _ => return Err(invalid(format!("a session cannot {action} a file"))),
    };
    let session = Session::clone(session);
    let nesting = within.map(|question| question.nesting.clone());
    Channel::new(&listener)?.run(nesting, async move { act(&session, &name, action).await })
}

async fn act(session: &Session, name: &str, action: Action) -> wardian::Result<Message> {
    let entry = |FileInfo { path, size, .. }| Value::from(vec![Value::from(path), size.into()]);
    Ok(match action {
        Action::Write(content) => Message::new(session.write_file(name, content).await?),
        Action::Import(source) => Message::new(session.import_file(name, source).await?),
        Action::Read => Message::new(Value::Bytes(session.read_file(name).await?)),
        Action::Export(target) => Message::new(session.export_file(name, target).await?),
        Action::Remove => Message::new(session.remove_file(name).await?),
        Action::List => {
            let files = session.list_files(name).await?.whole()?;
            Message::new(files.into_iter().map(entry).collect::<Vec<_>>())
        }
    })
}
