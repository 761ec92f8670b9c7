//! Takes a model's raw tool call, and always answers with something that the model can use.
//!
//! ```
//! use wardian::dispatch::{Dispatcher, Format, ToolCall};
//!
//! let dispatcher = Dispatcher::new(wardian::Sandbox::new(wardian::Policy::default())?)?;
//! let tools = dispatcher.definitions(Format::Anthropic); // for the request to the model
//! assert_eq!(tools[0]["name"], "run_python");
//!
//! let raw = r#"{"type": "tool_use", "id": "t1", "name": "run_python", "input": {"code": "6 * 7"}}"#;
//! let answer = dispatcher.dispatch_blocking(ToolCall::parse(raw));
//! assert!(answer.to_json().contains(r#""tool_use_id":"t1""#) && answer.text().contains("42"));
//! # Ok::<(), wardian::Error>(())
//! ```
//!
//! - Assumes: the application names the caller truly.
//! - Does not trust: all of a call.

pub mod agent;
mod answer;
mod application;
mod builtin;
mod call;
mod catalog;
mod content;
mod conversation;
mod delivery;
mod describe;
mod editor;
mod ended_names;
mod file_tools;
mod format;
mod mcp_message;
mod out_folder;
mod render;
mod schemas;
mod search;
mod sessions;
mod shell_results;
mod steps;
mod tool;

use crate::sandbox::audit::RecordKind;
use crate::sandbox::session::Answers;
use crate::sandbox::{Admitted, Attempt, Sandbox, Session};
use std::future::Future;
use std::sync::Arc;
use wardian_base::executor::{block_on, boxed};
use wardian_base::in_order::all_in_order;
use wardian_base::{Error, Result, fork};
use wardian_data::{Outcome, Request, Value};
use wardian_formats::text::brief;
use wardian_run::Work;
use wardian_run::functions::Nesting;

use crate::sandbox::ServerListing;
pub use answer::Answer;
use builtin::{Builtin, USUAL_SESSION, has_sessions};
pub use call::ToolCall;
use catalog::{Body, Entry};
use content::Content;
pub use format::Format;
pub use mcp_message::McpMessage;
pub use out_folder::OutFolder;
use serde_json::Value as Json;
use sessions::{NamedPlace, NamedSessions};
use steps::Steps;
pub use tool::Tool;
use wardian_formats::arguments;
#[cfg(feature = "upstream")]
pub use wardian_upstream::http::{http_client, root_cause};
#[cfg(feature = "upstream")]
pub use wardian_upstream::{ServerList, Upstream, UpstreamSetup};

/// A catalog of tools under one sandbox's policy. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Dispatcher(Arc<Desk>);

/// What a dispatcher's clones share.
struct Desk {
    sandbox: Sandbox,
    /// Only the tools that the policy has on.
    catalog: Vec<Entry>,
    sessions: Arc<NamedSessions>,
    upstream: Option<ServerListing>,
    out: Option<Arc<OutFolder>>,
}

/// A call that has passed its tool's schema, and has its place in line if it names a session.
struct Accepted {
    /// Its index in the catalog.
    tool: usize,
    arguments: Value,
    task: Task,
    named_place: Option<NamedPlace>,
}

enum Task {
    /// There is at least one.
    Runs(Vec<Admitted>),
    Other(Box<Attempt>),
}

impl Dispatcher {
    /// With the built-in tools alone. If the sandbox has a [state folder](crate::SandboxBuilder::state),
    /// the sessions outlive the process, and this blocks while it lists them.
    pub fn new(sandbox: Sandbox) -> Result<Self> {
        Self::with_tools(sandbox, [])
    }

    /// With the application's own tools too. A name may not be used twice.
    pub fn with_tools(sandbox: Sandbox, tools: impl IntoIterator<Item = Tool>) -> Result<Self> {
        let sessions = NamedSessions::of_all_callers(&sandbox)?;
        Self::assemble(sandbox, tools, sessions, None)
    }

    /// For a server's or a command's one caller, whose sessions lie apart in a state folder. The
    /// files that its calls leave are saved in `out`.
    pub fn of_one_caller(sandbox: Sandbox, caller: &str, out: Option<OutFolder>) -> Result<Self> {
        let sessions = NamedSessions::open(&sandbox, Some(caller))?;
        Self::assemble(sandbox, [], sessions, out.map(Arc::new))
    }

    fn assemble(
        sandbox: Sandbox,
        tools: impl IntoIterator<Item = Tool>,
        sessions: Arc<NamedSessions>,
        out: Option<Arc<OutFolder>>,
    ) -> Result<Self> {
        let mut catalog = Builtin::entries(&sandbox)?;
        let upstream = sandbox.0.upstream.clone();
        catalog.extend(upstream.as_ref().map(|_| search::entry()).transpose()?);
        for tool in tools {
            let entry = tool.into_entry()?;
            catalog.retain(|it| it.name != entry.name || !matches!(it.body, Body::Builtin(_)));
            if Builtin::is_reserved(&entry.name)
                || catalog.iter().any(|other| other.name == entry.name)
            {
                return Err(Error::config(format!("two tools are named {:?}", entry.name)));
            }
            catalog.push(entry);
        }
        catalog.retain(|entry| sandbox.policy().tools.is_on(&entry.toolset));
        Ok(Self(Arc::new(Desk { sessions, sandbox, catalog, upstream, out })))
    }

    /// The sandbox that runs the code.
    pub fn sandbox(&self) -> &Sandbox {
        &self.0.sandbox
    }

    /// The catalog, to give to a model. The schemas are fit for strict mode. In the first five
    /// seconds of upstream servers, it waits for their lists.
    pub fn definitions(&self, format: Format) -> Vec<Json> {
        block_on(self.definitions_async(format))
    }

    /// The async twin of [`definitions`](Self::definitions).
    pub async fn definitions_async(&self, format: Format) -> Vec<Json> {
        self.define(|entry, text| Some(format.definition(entry, text, &entry.schema))).await
    }

    /// The catalog for calls that each have a [conversation](ToolCall::conversation).
    pub async fn conversation_definitions(&self, format: Format) -> Vec<Json> {
        self.define(|entry, text| entry.in_conversation(format, text)).await
    }

    /// `write` takes a tool and its description.
    async fn define(&self, write: impl Fn(&Entry, &str) -> Option<Json>) -> Vec<Json> {
        let mut servers = String::new();
        if let Some(upstream) = &self.0.upstream {
            upstream.wait_for_start().await;
            servers = upstream.describe();
        }
        let out =
            self.0.out.as_ref().map_or_else(String::new, |_| format!("\n{}", describe::OUT_FOLDER));
        let define = |entry: &Entry| {
            let more = match entry.body {
                Body::Builtin(Builtin::RunPython) => [&*out, &servers].concat(),
                Body::Builtin(Builtin::RunShell) => out.clone(),
                _ => String::new(),
            };
            write(entry, &format!("{}{more}", entry.description))
        };
        self.0.catalog.iter().filter(|entry| entry.is_listed()).filter_map(define).collect()
    }

    /// Answers one call. Calls on one session run in the order in which this method got them, and
    /// each has an audit record even if its future is never polled.
    pub fn dispatch(&self, mut call: ToolCall) -> impl Future<Output = Answer> + Send + use<> {
        let shared = self.0.clone();
        let shape = call.shape;
        let id = call.id.clone();
        let content = fork::guarded(|| {
            let accepted = shared.accept(&mut call);
            async move {
                match accepted? {
                    Ok(accepted) => shared.route(&call, accepted).await,
                    Err(refusal) => Ok(refusal),
                }
            }
        });
        async move { Answer::new(shape, id, content.await) }
    }

    /// [`dispatch`](Self::dispatch), on the calling thread.
    pub fn dispatch_blocking(&self, call: ToolCall) -> Answer {
        block_on(self.dispatch(call))
    }

    /// Runs calls concurrently, as tasks of the current tokio runtime, and answers in their order.
    pub async fn dispatch_all(&self, calls: impl IntoIterator<Item = ToolCall>) -> Vec<Answer> {
        let start = |call| Nesting::current().scope(self.dispatch(call));
        all_in_order(calls.into_iter().map(start)).await
    }

    /// The open session that `caller`'s tool calls know as `name`.
    pub fn session(&self, caller: Option<&str>, name: &str) -> Option<Session> {
        self.0.sessions.find(caller, name)
    }

    /// The same, but it starts one if there is none, so that files can be put there before the
    /// model's first call. With a state folder, this blocks until the session is on the disk.
    pub fn open_session(&self, caller: Option<&str>, name: &str) -> Result<Session> {
        self.0.sessions.find_or_start(caller, name)
    }

    /// Makes a session available to `caller`'s tool calls as `name`, in place of any other. With a
    /// state folder, it is durable from its next call on.
    pub fn adopt_session(&self, caller: Option<&str>, name: &str, session: Session) {
        self.0.sessions.put(caller, name, session);
    }
}

impl Desk {
    /// Everything that needs no waiting. A refusal is recorded at once.
    fn accept(&self, call: &mut ToolCall) -> Result<Result<Accepted, Content>> {
        let (tool, arguments) = match self.check(call) {
            Ok(checked) => checked,
            Err(refusal) => {
                self.attempt(call)?.finish(Ok(Outcome::invalid(&refusal.text)))?;
                return Ok(Err(*refusal));
            }
        };
        let builtin = match self.catalog[tool].body {
            Body::Builtin(builtin) => Some(builtin),
            _ => None,
        };
        let session = builtin.and_then(|builtin| self.session_of(builtin, call, &arguments));
        let named_place = session.map(|name| {
            let earlier = call.earlier_conversation.as_deref();
            self.sessions.join(call.attachments.caller.as_deref(), name, earlier)
        });
        let runs = builtin.map(|builtin| self.admit(builtin, call, &arguments)).transpose()?;
        let mut task = match runs.filter(|runs| !runs.is_empty()) {
            Some(runs) => Task::Runs(runs),
            None => Task::Other(Box::new(self.attempt(call)?)),
        };
        if let Some(session) = named_place.as_ref().and_then(NamedPlace::existing) {
            match &mut task {
                Task::Runs(runs) => {
                    runs.iter_mut().for_each(|run| run.attempt.set_session(session.id()))
                }
                Task::Other(attempt) => attempt.set_session(session.id()),
            }
        }
        let arguments = match &task {
            // The runs have all else, which may be large.
            Task::Runs(_) if builtin != Some(Builtin::Shell) => Value::None,
            _ => arguments,
        };
        Ok(Ok(Accepted { tool, arguments, task, named_place }))
    }

    fn session_of<'a>(
        &self,
        tool: Builtin,
        call: &'a ToolCall,
        arguments: &'a Value,
    ) -> Option<&'a str> {
        if !tool.is_a_vendors() {
            return arguments.get("session")?.as_str();
        }
        let name = call.conversation.as_deref().unwrap_or(USUAL_SESSION);
        has_sessions(self.sandbox.policy()).then_some(name)
    }

    fn admit(&self, tool: Builtin, call: &ToolCall, arguments: &Value) -> Result<Vec<Admitted>> {
        let admit = |mut request: Request| {
            if self.upstream.is_none() || self.sandbox.0.functions.approver.is_some() {
                request.attachments.asker = None;
            }
            Admitted::new(&self.sandbox, request, Work::run)
        };
        let mut runs = if tool.runs_code() && !call.approvals.is_empty() {
            let answers = Answers::new().attach(call.attachments.clone());
            let answers =
                call.approvals.iter().fold(answers, |all, (id, yes)| all.approval(id, *yes));
            vec![Admitted::resuming(&self.sandbox, answers)?]
        } else {
            tool.requests(call, arguments).into_iter().map(admit).collect::<Result<_>>()?
        };
        for draft in runs.iter_mut().filter_map(|run| run.attempt.draft.as_mut()) {
            draft.set_tool(call.for_audit());
        }
        Ok(runs)
    }

    /// Finds the tool, and coerces and validates its arguments.
    fn check(&self, call: &mut ToolCall) -> Result<(usize, Value), Box<Content>> {
        let given = std::mem::replace(&mut call.arguments, Ok(Value::None));
        let name = call.name.as_ref().map_err(Content::error)?;
        let Some(tool) = self.catalog.iter().position(|entry| entry.name == *name) else {
            let known: Vec<_> = self
                .catalog
                .iter()
                .filter(|it| it.is_listed())
                .map(|it| it.name.as_str())
                .collect();
            let why =
                format!("there is no tool {:?}; the tools are: {}", brief(name), known.join(", "));
            return Err(Content { is_unknown_tool: true, ..Content::error(why) }.into());
        };
        let entry = &self.catalog[tool];
        call.arguments_sha256 =
            self.sandbox.0.audit_log.as_ref().and_then(|_| arguments::hash(given.as_ref().ok()?));
        let checked = given.and_then(|given| match &call.conversation {
            Some(conversation) => entry.check_in(conversation, given),
            None => entry.check(given),
        });
        let arguments = checked.map_err(|why| Content::error(format!("{name}: {why}")))?;
        call.version = Some(entry.version.clone());
        Ok((tool, arguments))
    }

    async fn route(&self, call: &ToolCall, accepted: Accepted) -> Result<Content> {
        let Accepted { tool, arguments, task, named_place } = accepted;
        let sandbox = &self.sandbox;
        match (&self.catalog[tool].body, task) {
            (&Body::Builtin(tool), task) => {
                let session = named_place.as_ref().map(|place| place.name().to_owned());
                let steps =
                    Steps { sandbox, out: self.out.as_ref(), tool, call, arguments: &arguments };
                let content = match task {
                    Task::Runs(runs) => steps.run(runs, named_place).await?,
                    Task::Other(attempt) => boxed(|| steps.act(*attempt, named_place)).await?,
                };
                Ok(Content { session, ..content })
            }
            (Body::Application(tool), Task::Other(attempt)) => {
                tool.run(sandbox, call, *attempt, arguments).await
            }
            (Body::Search, Task::Other(attempt)) => {
                let upstream = self.upstream.as_ref().expect("it is listed only with servers");
                search::run(sandbox, upstream, *attempt, &arguments).await
            }
            (_, Task::Runs(_)) => unreachable!("only built-in tools run code"),
        }
    }

    /// Starts the audit record of a call that is not a run.
    fn attempt(&self, call: &ToolCall) -> Result<Attempt> {
        let caller = call.attachments.caller.as_deref();
        let mut attempt = Attempt::new(&self.sandbox, RecordKind::Tool, call.id.clone(), caller)?;
        if let Some(draft) = &mut attempt.draft {
            draft.set_tool(call.for_audit());
        }
        Ok(attempt)
    }
}

impl std::fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.catalog.iter().map(|entry| &entry.name)).finish()
    }
}
