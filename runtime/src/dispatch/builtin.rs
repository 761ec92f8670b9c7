//! The tools that every dispatcher has.
//!
//! - Assumes: the arguments have passed the tool's schema.
//! - Does not trust: their values.

use std::time::{Duration, Instant};
use wardian_formats::text::cut;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::answer::{Content, object};
use super::call::ToolCall;
use super::render;
use super::sessions::{Found, IfMissing, NamedPlace};
use crate::sandbox::{Admitted, Attempt, Halt, Sandbox, Session, Venue};
use wardian_base::{Error, Result};
use wardian_data::{Outcome, Policy, Request, Status, Value};
use wardian_formats::{arguments, images};
use wardian_vfs::workspace::Refusal;

pub(super) const SESSIONS: &str = "sessions";
const REPLACED: &str = "this session is new: the earlier one of this name had ended, so its variables and files are gone";
const NOT_KEPT: &str = "the files were not kept, because this call has no session; to keep them, run it again with a `session`";
const NEVER_KEPT: &str =
    "the files were not kept, because nothing lasts between calls here; print what is needed";

pub(super) fn has_sessions(policy: &Policy) -> bool {
    policy.sessions.max > 0 && policy.tools.is_on(SESSIONS)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Builtin {
    RunPython,
    RunShell,
    WriteFile,
    ReadFile,
    ListFiles,
    CloseSession,
}

/// With their names and toolsets.
pub(super) const ALL: &[(Builtin, &str, &str)] = &[
    (Builtin::RunPython, "run_python", "python"),
    (Builtin::RunShell, "run_shell", "shell"),
    (Builtin::WriteFile, "write_file", "files"),
    (Builtin::ReadFile, "read_file", "files"),
    (Builtin::ListFiles, "list_files", "files"),
    (Builtin::CloseSession, "close_session", SESSIONS),
];

impl Builtin {
    pub fn is_reserved(name: &str) -> bool {
        ALL.iter().any(|(_, reserved, _)| *reserved == name)
    }

    pub fn runs_code(self) -> bool {
        matches!(self, Self::RunPython | Self::RunShell)
    }

    /// The coercions that no schema can express.
    pub fn tidy(self, given: &mut Value) -> Result<(), String> {
        let has_code = given.get("code").is_some_and(|code| *code != Value::None);
        let Value::Dict(pairs) = given else { return Ok(()) };
        if self == Self::WriteFile {
            return file_content(given).map(drop);
        } else if !self.runs_code() {
            return Ok(());
        }
        pairs.retain(|(key, value)| match key.as_str() {
            Some("code") => *value != Value::None,
            Some("session") => value.as_str() != Some(""),
            Some("timeout_s") => value.as_f64() != Some(0.0) && value.as_str() != Some("0"),
            _ => true,
        });
        for (key, value) in pairs {
            value.escape_surrogates();
            if self == Self::RunPython && !has_code && key.as_str() == Some("source") {
                *key = "code".into();
            }
            if let (Some(name @ ("code" | "command")), Some(text)) = (key.as_str(), value.as_str())
                && let bare = arguments::unfenced(text).map_err(|why| format!("`{name}` {why}"))?
                && bare.len() < text.len()
            {
                *value = bare.into();
            }
        }
        Ok(())
    }

    /// For a tool that [runs code](Self::runs_code).
    pub fn request(self, call: &ToolCall, arguments: Value) -> Request {
        let mut request = match self {
            Self::RunShell => Request::shell(text(&arguments, "command")),
            _ => Request::new(text(&arguments, "code")),
        };
        request.id = call.id.clone();
        with_arguments(request.attach(call.attachments.clone()), arguments)
    }

    /// For any other.
    pub async fn on_a_session(
        self,
        sandbox: &Sandbox,
        call: &ToolCall,
        mut attempt: Attempt,
        arguments: &Value,
        mut named_place: NamedPlace,
    ) -> Result<Content> {
        let limit = sandbox.policy().tools.output as usize;
        let if_missing = if self == Self::WriteFile { IfMissing::Start } else { IfMissing::Refuse };
        let waiting = named_place.wait(call.attachments.cancel.as_ref(), if_missing);
        let (session, found) = match waiting.await {
            Ok(found) => found,
            Err(halt) => return refuse(attempt, halt.into_result()),
        };
        attempt.set_session(session.id());
        attempt.progress.facts().started = Some(Instant::now());
        let done = self.on_files(&session, arguments, found, limit).await;
        if self == Self::CloseSession {
            named_place.forget();
        }
        match done {
            Ok(content) => {
                let mut outcome = Outcome::new(Status::Ok);
                outcome.usage = attempt.progress.facts().usage_so_far();
                attempt.finish(Ok(outcome)).map(|_| content)
            }
            Err(Refusal::Request(why)) => refuse(attempt, Ok(Outcome::invalid(why))),
            Err(Refusal::Host(cause)) => {
                refuse(attempt, Err(Error::io("use the workspace on disk")(cause)))
            }
        }
    }

    async fn on_files(
        self,
        session: &Session,
        arguments: &Value,
        found: Found,
        limit: usize,
    ) -> Result<Content, Refusal> {
        let path = path(arguments);
        Ok(match self {
            Self::WriteFile => {
                let content = file_content(arguments).map_err(Refusal::Request)?;
                let mut fields = vec![("path", Value::from(path)), ("size", content.len().into())];
                session.write_file(path, content).await?;
                fields.extend((found != Found::Open).then(|| ("new_session", true.into())));
                fields.extend((found == Found::Replaced).then(|| ("warning", REPLACED.into())));
                Content::object(fields.into_iter().collect())
            }
            Self::ReadFile => read(path, session.read_file(path).await?, limit).await?,
            Self::ListFiles => {
                let (all, left_out) = session.list_files().await?;
                render::fit(limit, |room| {
                    let shown: Vec<_> = all
                        .iter()
                        .take(room / 16)
                        .map(|(path, size)| render::file(path, *size))
                        .collect();
                    object([
                        ("truncated", (shown.len() < all.len() + left_out).into()),
                        ("files", shown.into()),
                    ])
                })
            }
            Self::CloseSession => {
                session.close();
                Content::object(object([("closed", true.into())]))
            }
            Self::RunPython | Self::RunShell => unreachable!("they go to `run_code`"),
        })
    }
}

pub(super) async fn run_code(
    sandbox: &Sandbox,
    mut call: Admitted,
    named_place: Option<NamedPlace>,
) -> Result<Content> {
    let policy = sandbox.policy();
    let Some(mut named_place) = named_place else {
        let mut outcome = call.drive(Venue::alone()).await?;
        if !outcome.files.is_empty() {
            outcome.warnings.push(if has_sessions(policy) { NOT_KEPT } else { NEVER_KEPT }.into());
        }
        return render::outcome(outcome, false, &policy.tools).await;
    };
    let (session, found) =
        match named_place.wait(call.attachments().cancel.as_ref(), IfMissing::Start).await {
            Ok(found) => found,
            Err(Halt::Outcome(stopped)) if stopped.status == Status::Cancelled => {
                let outcome = call.attempt.finish(Ok(*stopped))?;
                return render::outcome(outcome, false, &policy.tools).await;
            }
            Err(halt) => return refuse(call.attempt, halt.into_result()),
        };
    if found == Found::Replaced {
        call.attempt.warnings.push(REPLACED.into());
    }
    let outcome = call.drive(Venue::Session(session, named_place.place)).await?;
    render::outcome(outcome, found != Found::Open, &policy.tools).await
}

/// Records that a call did nothing, and tells the model why.
fn refuse(attempt: Attempt, refusal: Result<Outcome>) -> Result<Content> {
    Ok(Content::error(
        attempt.finish(refusal)?.error.map(|error| error.message).unwrap_or_default(),
    ))
}

fn text<'a>(arguments: &'a Value, name: &str) -> &'a str {
    arguments.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// The code sees the working directory as `/work`, and so a model writes that.
fn path(file: &Value) -> &str {
    let path = text(file, "path");
    path.strip_prefix("/work/").unwrap_or(path)
}

/// A strict schema makes a model write both arguments, one of them empty.
fn file_content(arguments: &Value) -> Result<Vec<u8>, String> {
    let given = |name| arguments.get(name).filter(|value| **value != Value::None);
    match (text(arguments, "content"), text(arguments, "content_base64")) {
        _ if given("content").or(given("content_base64")).is_none() => {
            Err("`content` is missing; it must be a string".into())
        }
        (text, "") => Ok(text.into()),
        ("", encoded) => BASE64_STANDARD
            .decode(encoded.split_ascii_whitespace().collect::<String>())
            .map_err(|why| format!("`content_base64` is not base64: {why}")),
        _ => Err("give either `content` or `content_base64`, not both".into()),
    }
}

fn with_arguments(mut request: Request, arguments: Value) -> Request {
    let Value::Dict(pairs) = arguments else { return request };
    for (key, value) in pairs {
        match (key.as_str(), value) {
            (Some("inputs"), Value::Dict(inputs)) => {
                for (name, value) in inputs {
                    request = request.input(name.as_str().unwrap_or_default(), value);
                }
            }
            (Some("files"), Value::List(files)) => {
                for file in &files {
                    request = request.file(path(file), text(file, "content"));
                }
            }
            (Some("timeout_s"), seconds) => {
                let timeout = seconds.as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok());
                request = request.timeout(timeout.unwrap_or(Duration::MAX));
            }
            _ => {}
        }
    }
    request
}

async fn read(path: &str, bytes: Vec<u8>, limit: usize) -> Result<Content, Refusal> {
    if let Some(format) = images::format_of(&bytes) {
        let named = Content::object(render::file(path, bytes.len() as u64));
        return match images::check(bytes, format).await {
            Ok(Ok(image)) => Ok(Content { images: vec![image], ..named }),
            Ok(Err(why)) => Err(Refusal::Request(render::not_shown(path, &why))),
            Err(error) => Err(Refusal::Host(std::io::Error::other(error))),
        };
    }
    let not_text = |_| {
        Refusal::Request(format!(
            "{path:?} is not UTF-8 text; read its {} bytes with code",
            bytes.len()
        ))
    };
    let whole = str::from_utf8(&bytes).map_err(not_text)?;
    Ok(render::fit(limit, |room| {
        object([
            ("size", bytes.len().into()),
            ("truncated", (whole.len() > room).into()),
            ("content", cut(whole, room).into()),
        ])
    }))
}
