//! Outcomes as the results of Anthropic's `bash` and OpenAI's `shell`.
//!
//! - Assumes: the outcomes are within the policy's limits.
//! - Does not trust: their text.

use super::content::{Content, object};
use super::render;
use wardian_data::{Outcome, Status, Value, policy};
use wardian_formats::text::cut;

/// As a shell gives for a command that it could not run.
const NO_EXIT_CODE: i32 = 126;

/// What the sandbox has to say, after the command's own errors.
fn stderr_of(outcome: &Outcome) -> String {
    let failure = outcome.error.iter().map(ToString::to_string);
    let notes = failure.chain(outcome.warnings.iter().cloned()).map(|note| format!("\n[{note}]"));
    [outcome.stderr.clone()].into_iter().chain(notes).collect()
}

pub(super) fn of_bash(outcome: &Outcome, tools: &policy::Tools) -> Content {
    let mut text = [&*outcome.stdout, &stderr_of(outcome)].concat();
    if let Some(code) = outcome.exit_code.filter(|code| *code != 0) {
        text += &format!("\n[exit code {code}]");
    }
    let is_error = render::is_error(outcome, tools);
    Content {
        text: cut(&text, tools.output as usize),
        is_error,
        is_verbatim: true,
        ..Content::default()
    }
}

/// `longest` bounds each stream.
pub(super) fn of_shell(outcomes: &[Outcome], longest: usize, tools: &policy::Tools) -> Content {
    let entry = |outcome: &Outcome, room: usize| {
        let usual_code = if outcome.ok() { 0 } else { NO_EXIT_CODE };
        let ending = match outcome.status {
            Status::Timeout => object([("type", "timeout".into())]),
            _ => exit(outcome.exit_code.unwrap_or(usual_code)),
        };
        shell_entry(&cut(&outcome.stdout, room), &cut(&stderr_of(outcome), room), ending)
    };
    render::fit(tools.output as usize, |room| {
        let entries = outcomes.iter().map(|outcome| entry(outcome, room.min(longest)));
        object([("output", entries.collect::<Vec<_>>().into())])
    })
}

/// The list that OpenAI takes, also of a refusal or of an application's own tool.
pub(super) fn as_shell_output(content: &Content) -> Value {
    match content.structured.as_ref().and_then(|it| it.get("output")) {
        Some(entries @ Value::List(_)) => entries.clone(),
        _ if content.is_error => vec![shell_entry("", &content.text, exit(NO_EXIT_CODE))].into(),
        _ => vec![shell_entry(&content.text, "", exit(0))].into(),
    }
}

fn shell_entry(stdout: &str, stderr: &str, ending: Value) -> Value {
    object([("stdout", stdout.into()), ("stderr", stderr.into()), ("outcome", ending)])
}

fn exit(code: i32) -> Value {
    object([("type", "exit".into()), ("exit_code", code.into())])
}
