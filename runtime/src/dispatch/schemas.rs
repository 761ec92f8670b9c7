//! The arguments of the built-in tools.
//!
//! - Assumes: the policy is valid.
//! - Takes no untrusted input.

use serde_json::{Value as Json, json};

use super::builtin::{Builtin, has_sessions};
use wardian_data::Policy;

/// Each has the limits of a run.
const MOST_COMMANDS: usize = 16;

pub(super) fn of(tool: Builtin, policy: &Policy) -> Json {
    let text = |description: &str| json!({"type": "string", "description": description});
    let path = text("Relative to the working directory, like data/sales.csv.");
    let session = |description: &str| json!({"type": "string", "description": description, "minLength": 1, "maxLength": 128});
    let anywhere = text("Relative to the working directory, like data/sales.csv, or in /tmp.");
    let count =
        |description: &str| json!({"type": "integer", "description": description, "minimum": 0});
    let named = session("The session's name.");
    let (mut properties, required) = match tool {
        Builtin::RunPython => {
            let inputs = json!({"type": "object", "description": "Global variables for the code, like {\"x\": 20}."});
            (json!({"code": text("Python source."), "inputs": inputs}), json!(["code"]))
        }
        Builtin::RunShell => {
            (json!({"command": text("A bash command or script.")}), json!(["command"]))
        }
        Builtin::WriteFile => (
            json!({"session": named, "path": anywhere, "content": text("The whole file, if it is text."), "content_base64": text("Or else its bytes, in base64.")}),
            json!(["session", "path"]),
        ),
        Builtin::EditFile => (
            json!({"session": named, "path": anywhere, "old": text("The exact text to replace."), "new": text("What takes its place.")}),
            json!(["session", "path", "old", "new"]),
        ),
        Builtin::ReadFile => (
            json!({"session": named, "path": anywhere, "offset": count("How many lines to skip."), "limit": count("The most lines to read.")}),
            json!(["session", "path"]),
        ),
        Builtin::ListFiles => (
            json!({"session": named, "path": text("A folder, such as /tmp, if not the working directory.")}),
            json!(["session"]),
        ),
        Builtin::CloseSession => (json!({"session": named}), json!(["session"])),
        Builtin::Bash => {
            (json!({"command": text("A bash command."), "restart": {"type": "boolean"}}), json!([]))
        }
        Builtin::Editor => (
            json!({
                "command": {"type": "string", "enum": ["view", "create", "str_replace", "insert"]},
                "path": anywhere,
                "view_range": {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2},
                "file_text": text("For create."),
                "old_str": text("For str_replace."),
                "new_str": text("For str_replace."),
                "insert_line": count("For insert."),
                "insert_text": text("For insert."),
            }),
            json!(["command", "path"]),
        ),
        Builtin::Shell => (
            json!({
                "commands": {"type": "array", "items": text("A bash command."), "minItems": 1, "maxItems": MOST_COMMANDS},
                "timeout_ms": count("For each command."),
                "max_output_length": count("For each stream."),
            }),
            json!(["commands"]),
        ),
    };
    if tool.runs_code() {
        let description = format!(
            "A time limit in seconds, below the usual {}.",
            policy.limits.timeout.as_secs_f64()
        );
        properties["timeout_s"] =
            json!({"type": "number", "description": description, "exclusiveMinimum": 0});
        if policy.workspace.enabled {
            let file = json!({"type": "object", "properties": {"path": path, "content": text("The file's text.")}, "required": ["path", "content"]});
            properties["files"] = json!({"type": "array", "description": "Files to write before it runs.", "items": file});
        }
        if has_sessions(policy) {
            properties["session"] =
                session("Any name. Calls with the same name share their variables and files.");
        }
    }
    json!({"type": "object", "properties": properties, "required": required})
}
