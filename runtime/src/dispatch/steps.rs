//! Carries out a call of a built-in tool, in its session if it has one.
//!
//! - Assumes: the arguments have passed the tool's schema.
//! - Does not trust: their values, and that the session still exists.

use std::sync::Arc;
use std::time::Instant;

use super::builtin::{Builtin, has_sessions};
use super::call::ToolCall;
use super::content::Content;
use super::delivery::deliver;
use super::file_tools::{self, FileTools, count, file_content, text};
use super::out_folder::OutFolder;
use super::sessions::{Found, IfMissing, NamedPlace};
use super::{editor, render, shell_results};
use crate::sandbox::{Admitted, Attempt, Halt, Sandbox, Session, Venue};
use wardian_base::{Error, Result};
use wardian_data::{Outcome, Status, Value};
use wardian_formats::editing::replace_once;

const REPLACED: &str = "this session is new: the earlier one of this name had ended, so its variables and files are gone";
const NOT_KEPT: &str = "the files were not kept, because this call has no session; to keep them, run it again with a `session`";
const NEVER_KEPT: &str =
    "the files were not kept, because nothing lasts between calls here; print what is needed";
const RESTARTED: &str = "The shell has been restarted. The files are as they were.";

pub(super) struct Steps<'a> {
    pub sandbox: &'a Sandbox,
    pub out: Option<&'a Arc<OutFolder>>,
    pub tool: Builtin,
    pub call: &'a ToolCall,
    pub arguments: &'a Value,
}

impl Steps<'_> {
    /// Only OpenAI's `shell` has more than one run. No other call of the session comes between them.
    pub async fn run(
        &self,
        mut runs: Vec<Admitted>,
        named_place: Option<NamedPlace>,
    ) -> Result<Content> {
        let Some(mut named_place) = named_place else {
            return self.run_alone(runs).await;
        };
        let waiting = named_place.wait(self.call.attachments.cancel.as_ref(), IfMissing::Start);
        let (session, found) = match waiting.await {
            Ok(found) => found,
            Err(Halt::Outcome(stopped)) if stopped.status == Status::Cancelled => {
                let outcome = runs.remove(0).attempt.finish(Ok(*stopped))?;
                return self.present(vec![outcome], Found::Open).await;
            }
            Err(halt) => return refuse(runs.remove(0).attempt, halt),
        };
        if found == Found::Replaced {
            runs[0].attempt.warnings.push(REPLACED.into());
        }
        let mut venue = Venue::Session(session, named_place.place);
        let mut outcomes = Vec::new();
        let last = runs.pop().expect("there is a run");
        for run in runs {
            outcomes.push(venue.run_part(run).await?);
        }
        outcomes.push(last.drive(venue).await?);
        self.present(outcomes, found).await
    }

    async fn run_alone(&self, runs: Vec<Admitted>) -> Result<Content> {
        let mut outcomes = Vec::new();
        for run in runs {
            let mut outcome = run.drive(Venue::alone()).await?;
            if !outcome.files.is_empty() && self.out.is_none() {
                let could_be_kept = has_sessions(self.sandbox.policy());
                outcome.warnings.push(if could_be_kept { NOT_KEPT } else { NEVER_KEPT }.into());
            }
            outcomes.push(outcome);
        }
        self.present(outcomes, Found::Open).await
    }

    async fn present(&self, mut outcomes: Vec<Outcome>, found: Found) -> Result<Content> {
        let tools = &self.sandbox.policy().tools;
        let mut files: Vec<_> =
            outcomes.iter_mut().rev().flat_map(|it| it.files.drain(..)).collect();
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files.dedup_by(|earlier, latest| earlier.path == latest.path);
        let delivered = deliver(files, self.out).await?;
        let mut last = outcomes.pop().expect("there is a run");
        last.warnings.extend(delivered.notes);
        let content = match self.tool {
            Builtin::Bash => shell_results::of_bash(&last, tools),
            Builtin::Shell => {
                outcomes.push(last);
                let longest = count(self.arguments, "max_output_length").filter(|it| *it > 0);
                shell_results::of_shell(&outcomes, longest.unwrap_or(tools.output) as usize, tools)
            }
            _ => {
                last.files = delivered.files;
                return render::outcome(last, found != Found::Open, tools).await;
            }
        };
        Ok(Content { files: delivered.files, ..content })
    }

    /// For a call that runs no code.
    pub async fn act(
        &self,
        mut attempt: Attempt,
        named_place: Option<NamedPlace>,
    ) -> Result<Content> {
        let Some(mut named_place) = named_place else {
            return refuse(attempt, Outcome::invalid("no shell lasts between calls here").into());
        };
        let has_first_files = self.sandbox.0.first_workspace.is_some();
        let if_missing = match self.tool {
            Builtin::WriteFile | Builtin::Editor | Builtin::Bash => IfMissing::Start,
            Builtin::CloseSession => IfMissing::Refuse,
            _ if has_first_files || self.call.conversation.is_some() => IfMissing::Start,
            _ => IfMissing::Refuse,
        };
        let waiting = named_place.wait(self.call.attachments.cancel.as_ref(), if_missing);
        let (session, found) = match waiting.await {
            Ok(found) => found,
            Err(halt) => return refuse(attempt, halt),
        };
        attempt.set_session(session.id());
        attempt.progress.facts().started = Some(Instant::now());
        let done = self.act_on(&session).await;
        if self.tool == Builtin::CloseSession {
            named_place.forget();
        }
        let content = match done {
            Ok(content) => content,
            Err(error) => {
                return refuse(attempt, Halt::refusal_or_failure(with_news(error, found)));
            }
        };
        let mut outcome = Outcome::new(Status::Ok);
        outcome.usage = attempt.progress.facts().usage_so_far();
        attempt.finish(Ok(outcome))?;
        Ok(match found {
            Found::Open => content,
            Found::Replaced if content.structured.is_none() => {
                Content { text: format!("[{REPLACED}]\n{}", content.text), ..content }
            }
            Found::New => content.with_field("new_session", true.into()),
            Found::Replaced => content
                .with_field("new_session", true.into())
                .with_field("warning", REPLACED.into()),
        })
    }

    async fn act_on(&self, session: &Session) -> Result<Content> {
        let limit = self.sandbox.policy().tools.output as usize;
        let tools = FileTools { session, out: self.out, limit };
        let arguments = self.arguments;
        let path = text(arguments, "path");
        match self.tool {
            Builtin::WriteFile => {
                let content = file_content(arguments).map_err(Error::file_refused)?;
                let size = content.len();
                Ok(file_tools::written(path, size, tools.write(path, content).await?))
            }
            Builtin::EditFile => {
                let change =
                    |file: &str| replace_once(file, text(arguments, "old"), text(arguments, "new"));
                let (delivered, size) = tools.edit(path, change).await?;
                Ok(file_tools::written(path, size, delivered))
            }
            Builtin::ReadFile => tools.read_file(arguments).await,
            Builtin::ListFiles => tools.list_files(arguments).await,
            Builtin::Editor => editor::run(&tools, arguments).await,
            Builtin::CloseSession => {
                session.close();
                Ok(file_tools::closed())
            }
            Builtin::Bash => {
                let restart = session.change_os(|os| {
                    os.shell = Default::default();
                    Ok(())
                });
                restart.await.map(|()| Content { text: RESTARTED.into(), ..Content::default() })
            }
            Builtin::RunPython | Builtin::RunShell | Builtin::Shell => {
                unreachable!("they run code")
            }
        }
    }
}

/// A file may be missing because its session is.
fn with_news(error: Error, found: Found) -> Error {
    match found {
        Found::Replaced => Error::new(error.kind(), format!("{error}; {REPLACED}")),
        _ => error,
    }
}

/// Records that a call did nothing, and tells the model why.
fn refuse(attempt: Attempt, halt: Halt) -> Result<Content> {
    let refusal = attempt.finish(halt.into_result())?;
    Ok(Content::error(refusal.error.map(|error| error.message).unwrap_or_default()))
}
