//! The tools that every dispatcher has.
//!
//! - Assumes: the arguments have passed the tool's schema.
//! - Does not trust: their values.

use std::time::Duration;

use super::call::ToolCall;
use super::file_tools::{file_content, text};
use wardian_data::{Policy, Request, Value};
use wardian_formats::arguments;
use wardian_vfs::in_working_directory;

pub(super) const SESSIONS: &str = "sessions";
/// Of the vendors' tools, which cannot name one, unless the call has a conversation.
pub(super) const USUAL_SESSION: &str = "default";

pub(super) fn has_sessions(policy: &Policy) -> bool {
    policy.sessions.max > 0 && policy.tools.is_on(SESSIONS)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Builtin {
    RunPython,
    RunShell,
    WriteFile,
    EditFile,
    ReadFile,
    ListFiles,
    CloseSession,
    /// Anthropic's two.
    Bash,
    Editor,
    /// OpenAI's.
    Shell,
}

/// With their names and toolsets.
pub(super) const ALL: &[(Builtin, &str, &str)] = &[
    (Builtin::RunPython, "run_python", "python"),
    (Builtin::RunShell, "run_shell", "shell"),
    (Builtin::WriteFile, "write_file", "files"),
    (Builtin::EditFile, "edit_file", "files"),
    (Builtin::ReadFile, "read_file", "files"),
    (Builtin::ListFiles, "list_files", "files"),
    (Builtin::CloseSession, "close_session", SESSIONS),
    (Builtin::Bash, "bash", "shell"),
    (Builtin::Editor, "str_replace_based_edit_tool", "files"),
    (Builtin::Shell, "shell", "shell"),
];

impl Builtin {
    /// An application's own tool takes the place of any other of its name.
    pub fn is_reserved(name: &str) -> bool {
        let gives_way = |tool: Self| tool == Self::EditFile || tool.is_a_vendors();
        ALL.iter().any(|(tool, own, _)| *own == name && !gives_way(*tool))
    }

    /// A request to the model declares those by their types, so no catalog lists them.
    pub fn is_a_vendors(self) -> bool {
        matches!(self, Self::Bash | Self::Editor | Self::Shell)
    }

    pub fn runs_code(self) -> bool {
        matches!(self, Self::RunPython | Self::RunShell)
    }

    /// The coercions that no schema can express.
    pub fn tidy(self, given: &mut Value) -> Result<(), String> {
        let has_code = given.get("code").is_some_and(|code| *code != Value::None);
        let has_command = given.get("command").is_some_and(|it| *it != Value::None);
        if self == Self::Bash && has_command == is_restart(given) {
            return Err("give either `command` or `restart: true`".into());
        }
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

    /// What it runs. That is nothing for a tool that works on a session by itself.
    pub fn requests(self, call: &ToolCall, arguments: &Value) -> Vec<Request> {
        let requests = match (self, arguments.get("commands")) {
            (Self::RunPython, _) => vec![Request::new(text(arguments, "code"))],
            (Self::Bash, _) if is_restart(arguments) => Vec::new(),
            (Self::RunShell | Self::Bash, _) => vec![Request::shell(text(arguments, "command"))],
            (Self::Shell, Some(Value::List(commands))) => {
                commands.iter().filter_map(Value::as_str).map(Request::shell).collect()
            }
            _ => Vec::new(),
        };
        let complete = |mut request: Request| {
            request.id = call.id.clone();
            with_arguments(request.attach(call.attachments.clone()), arguments)
        };
        requests.into_iter().map(complete).collect()
    }
}

fn is_restart(arguments: &Value) -> bool {
    arguments.get("restart") == Some(&Value::Bool(true))
}

fn with_arguments(mut request: Request, arguments: &Value) -> Request {
    if let Some(Value::Dict(inputs)) = arguments.get("inputs") {
        for (name, value) in inputs {
            request = request.input(name.as_str().unwrap_or_default(), value.clone());
        }
    }
    if let Some(Value::List(files)) = arguments.get("files") {
        for file in files {
            request = request.file(in_working_directory(text(file, "path")), text(file, "content"));
        }
    }
    let number = |name| arguments.get(name).and_then(Value::as_f64);
    let milliseconds = number("timeout_ms").filter(|it| *it > 0.0);
    match number("timeout_s").or(milliseconds.map(|it| it / 1000.0)) {
        Some(seconds) => {
            request.timeout(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        None => request,
    }
}
