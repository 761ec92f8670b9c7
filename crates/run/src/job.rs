//! All that a backend is told of a call. Nothing changes a job once it is made.
//!
//! - Assumes: the sandbox has admitted the order, and chosen the rest.
//! - Does not trust: the order's program.

use std::sync::Arc;

use super::deadline::Deadline;
use super::functions::{Bindings, HostCalls, OpenCalls, Origin};
use super::link::{Link, Side};
use super::pages::Pages;
use super::progress::Progress;
use super::script_file::{ScriptFile, ScriptName};
use super::settings::Settings;
use super::work::{Order, Script, Work};
use wardian_base::budget::Budget;
use wardian_data::policy::Limits;
use wardian_data::{Language, Request, Stdin};

/// Whatever the work is, a call on its own has `Start::Snapshot` and `End::ShutDown`, and one in a
/// session `Start::Pages` and `End::Keep`.
pub struct Job {
    pub order: Order,
    pub start: Start,
    pub end: End,
    /// Without one, the call cannot be suspended.
    pub journal: Option<Journaling>,
    /// `None` if the guest has no host functions.
    pub functions: Option<Arc<Bindings>>,
    pub settings: Settings,
    /// How many child processes may be alive at once.
    pub most_children: u32,
    /// Those that a new interpreter has to apply too, in JSON. Empty if there are none.
    pub settings_of_children: String,
    pub progress: Progress,
    /// What an earlier job has used of this one's fuel.
    pub fuel_spent: u64,
    /// Whether many smaller runs follow, which would each pay for the pages that this one dirties.
    pub precedes_many: bool,
    /// To the other instance of a judged case.
    pub link: Option<(Link, Side)>,
}

/// What the interpreter's memory holds when the call begins.
pub enum Start {
    /// Python has started, and has run nothing.
    Snapshot,
    /// What the session's earlier calls have left: nothing, for its first.
    Pages(Continuation),
}

/// What becomes of the interpreter after the code.
pub enum End {
    /// It ends as `python` does: exit handlers run, and open files are flushed.
    ShutDown,
    /// Its pages are captured, if it ran and can go on. They count against this.
    Keep(Budget),
}

/// Where a session's call goes on from, or a judged case.
pub struct Continuation {
    pub session: Option<Arc<str>>,
    /// This call's number, counted from 1.
    pub cell: u32,
    pub pages: Arc<Pages>,
    /// What the pages count against.
    pub budget: Budget,
    /// How many of the job's functions the interpreter knows.
    pub known_functions: usize,
    pub needs_entropy: bool,
    /// Whether `sys.stdin` has to forget what it has buffered.
    pub renews_input: bool,
}

/// Every answer that the guest gets is noted, so that the call can be suspended and replayed.
#[derive(Clone, Copy)]
pub struct Journaling {
    /// In bytes.
    pub limit: u64,
    pub waits_for: Awaited,
}

/// What a call may be suspended for.
#[derive(Clone, Copy, PartialEq)]
pub enum Awaited {
    /// Only its asker will resume it.
    Approvals,
    /// The application can reach it through its session.
    AnyAnswer,
}

impl Job {
    /// One that no sandbox has admitted: it runs in a fresh interpreter, with no functions and no
    /// children.
    pub fn bare(
        request: Request,
        policy: &Limits,
        work: impl FnOnce(Script) -> Work,
    ) -> (Self, Stdin) {
        let Request { program, options, attachments, .. } = request;
        let limits = options.limits.apply(policy, &mut Vec::new());
        let (script, stdin) = Script::new(program, &limits);
        let job = Self {
            order: Order { work: work(script), options, limits, attachments },
            start: Start::Snapshot,
            end: End::ShutDown,
            journal: None,
            functions: None,
            settings: Settings::new(),
            most_children: 0,
            settings_of_children: String::new(),
            progress: Progress::default(),
            fuel_spent: 0,
            precedes_many: false,
            link: None,
        };
        (job, stdin)
    }

    /// `None` for a command, and for a call that is resumed, which has its own already.
    pub fn script_file(&self) -> Option<ScriptFile> {
        let code = &self.order.work.script()?.code;
        if code.language == Language::Shell {
            return None;
        }
        let name = match (&code.script_name, &self.end) {
            (Some(name), _) => ScriptName::Given(name.clone()),
            (None, End::Keep(_)) if self.start.continuation().is_some() => ScriptName::Cell,
            (None, _) => ScriptName::Usual,
        };
        Some(ScriptFile { name, bytes: code.source.as_bytes().into() })
    }

    /// `None` if it has no functions.
    pub fn host_calls(&self, deadline: &Deadline) -> Option<HostCalls> {
        let bindings = self.functions.clone()?;
        let continuation = self.start.continuation();
        let origin = Origin {
            registry: bindings.registry.clone(),
            attachments: self.order.attachments.clone(),
            progress: self.progress.clone(),
            deadline: deadline.clone(),
        };
        let mut calls =
            HostCalls::new(bindings, origin, continuation.and_then(|it| it.session.clone()));
        if let Work::Resume(resumption) = &self.order.work {
            let needs_entropy = continuation.is_some_and(|it| it.needs_entropy);
            calls.reopen(OpenCalls { needs_entropy, ..resumption.calls.clone() });
        }
        Some(calls)
    }
}

impl Start {
    pub fn continuation(&self) -> Option<&Continuation> {
        match self {
            Self::Snapshot => None,
            Self::Pages(continuation) => Some(continuation),
        }
    }
}
