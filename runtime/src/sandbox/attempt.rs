//! The path that every request takes: the policy, its turn, its files, the guest, the record.
//!
//! - Assumes: a session's call is first in its line before it executes.
//! - Does not trust: the request's sizes, and that its future is polled to the end.

use super::audit::{AuditLog, Draft, Kind};
use super::interpreter::Interpreter;
use super::routing;
use super::routing::Route;
use super::shared::{Sandbox, no_microvm};
use super::turn::Turn;
use crate::backends::{Backend, Finished};
use crate::base::executor::{unless_cancelled, yield_now};
use crate::base::workers::sized_step;
use crate::base::{Cancel, Error, Result};
use crate::data::value::Compact;
use crate::data::{Outcome, Request, ResultFormat, Value};
use crate::run::functions::{HostCalls, OpenCalls};
use crate::run::{Continuation, Job, OsState, Pages, Progress, Suspension};
use crate::vfs::workspace::Refusal;
use std::sync::Arc;

use tracing::field::Empty;
use tracing::{Instrument, Span, debug_span};

/// A request may name a file twice, so it may have this many more than fit.
const SPARE_FILES: usize = 1000;

/// What a session keeps of a call.
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(crate) enum Kept {
    Ended(OsState, Arc<Pages>),
    Suspended(Box<Suspension>),
}

/// One call, from its arrival. However it ends, even by being dropped, it leaves one record.
pub(crate) struct Attempt {
    sandbox: Sandbox,
    /// A loaded session may have another than the sandbox's.
    pub interpreter: Arc<Interpreter>,
    id: Option<Compact>,
    pub warnings: Vec<String>,
    pub progress: Progress,
    pub draft: Option<Draft>,
    span: Span,
}

impl Attempt {
    pub fn new(
        sandbox: &Sandbox,
        kind: Kind,
        id: Option<Value>,
        caller: Option<&str>,
    ) -> Result<Self> {
        let (policy, progress) = (&sandbox.0.policy.name, Progress::default());
        let span = tracing::info_span!("run", policy, caller, status = Empty, fuel = Empty);
        let draft = |audit_log: &Arc<AuditLog>| {
            audit_log.check().map(|()| Draft::new(audit_log, kind, id.as_ref(), caller, &progress))
        };
        let draft = sandbox.0.audit_log.as_ref().map(draft).transpose()?;
        let (sandbox, id) = (sandbox.clone(), id.map(Compact::from));
        Ok(Self {
            interpreter: sandbox.0.interpreter.clone(),
            sandbox,
            id,
            warnings: Vec::new(),
            progress,
            draft,
            span,
        })
    }

    /// Does all that needs no waiting. What is left holds about as many bytes as the request's JSON.
    pub fn begin(sandbox: &Sandbox, kind: Kind, mut request: Request) -> Result<(Self, Job)> {
        let shared = &sandbox.0;
        let mut attempt = Self::new(sandbox, kind, request.id.take(), request.caller.as_deref())?;
        attempt.warnings = std::mem::take(&mut request.warnings);
        let limits = request.limits.apply(&shared.policy.limits, &mut attempt.warnings);
        attempt.draft.iter_mut().for_each(|draft| draft.describe(&request, &limits));
        if let Route::Microvm(microvm) = Route::by_language(shared, &request) {
            attempt.progress.facts().isolation = Some(microvm.isolation());
        }

        let checker = request.bytecode.as_ref().map(|code| code.checked_by.as_ptr());
        let is_checked = checker.is_some_and(|it| std::ptr::addr_eq(it, Arc::as_ptr(shared)));
        let mut job = Job::new(request, limits, attempt.progress.clone());
        let settings =
            shared.settings.iter().filter(|(name, _)| !(is_checked && *name == "checks"));
        job.settings.extend(settings.cloned());
        Ok((attempt, job))
    }

    pub fn set_session(&mut self, id: &str) {
        self.draft.iter_mut().for_each(|draft| draft.set_session(id));
    }

    /// Runs a job that is in no session.
    pub async fn run(mut self, job: Job) -> Result<Outcome> {
        let os = self.sandbox.new_os(&job.request);
        let executed = self.execute(job, os).await;
        self.finish(executed.map(|(outcome, _)| outcome))
    }

    /// Also gives what a session keeps, if the interpreter is in a state to go on. The caller does
    /// that without waiting, so that no cancellation comes in between.
    pub async fn execute(
        &mut self,
        mut job: Job,
        mut os: OsState,
    ) -> Result<(Outcome, Option<Kept>)> {
        let (sandbox, cancel) = (self.sandbox.clone(), job.request.cancel.clone());
        let shared = &sandbox.0;
        if let Some(refused) = self.refusal(&job) {
            return Ok((refused, None));
        }
        let wasm = self.interpreter.wasm.clone();
        let mut turn = Turn::new(shared, &mut job.request);
        let is_for_microvm = matches!(Route::by_language(shared, &job.request), Route::Microvm(_));
        let waiting = async {
            match is_for_microvm {
                true => turn.wait_for_microvm().await,
                false => turn.wait_for_wasm(wasm.pool).await,
            }
        };
        let waiting = waiting.instrument(debug_span!(parent: &self.span, "queue"));
        if unless_cancelled(cancel.as_ref(), waiting).await.transpose()?.is_none() {
            return Ok((Outcome::cancelled(), None));
        }
        if job.resumed().is_none()
            && let Some(refused) = self.add_files(&job.request, &mut os).await?
        {
            return Ok((refused, None));
        }
        job.host_calls = self.host_calls(&mut job);
        let span = debug_span!(parent: &self.span, "guest");
        let Finished { mut outcome, mut os, pages, suspension, .. } =
            routing::run(shared, &wasm, &mut turn, &mut job, os).instrument(span).await?;
        outcome.name_own_limit(&job.limits, &shared.policy.limits);
        outcome.warnings.append(&mut self.progress.facts().warnings);
        if job.request.result_format == ResultFormat::Plain {
            let size = outcome.result_repr.as_ref().map_or(0, String::len);
            sized_step(size as u64, || outcome.make_result_plain(job.limits.value));
        }
        // A call's files come once, when it has ended.
        if suspension.is_none() {
            os.workspace().add_artifacts_to(&mut outcome).await?;
        }
        if let Some(draft) = &mut self.draft {
            draft.describe_artifacts(&outcome.files).await;
        }
        if cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            outcome.end_as(Outcome::cancelled());
            return Ok((outcome, None));
        }
        Ok((outcome, pages.map(|pages| Kept::Ended(os, pages)).or(suspension.map(Kept::Suspended))))
    }

    fn host_calls(&self, job: &mut Job) -> Option<HostCalls> {
        let continuation = job.continuation.as_mut();
        let own = continuation.as_ref().and_then(|it| it.functions.as_ref()).map(|(own, _)| own);
        let bindings =
            Some(own.unwrap_or(&self.sandbox.0.bindings)).filter(|it| !it.bound.is_empty())?;
        let session = continuation.as_ref().map(|it| it.session.clone());
        let mut host_calls =
            HostCalls::new(bindings.clone(), &job.request, session, self.progress.clone());
        if let Some(Continuation { resumed: Some((_, open)), needs_entropy, .. }) = continuation {
            host_calls.reopen(OpenCalls { needs_entropy: *needs_entropy, ..std::mem::take(open) });
        }
        Some(host_calls)
    }

    /// What can be refused without a turn.
    fn refusal(&self, job: &Job) -> Option<Outcome> {
        let (shared, request, limit) = (&self.sandbox.0, &job.request, job.limits.source);
        let entries = shared.policy.workspace.entries as usize;
        Some(if request.source.is_longer_than(limit) {
            Outcome::forbidden(format!(
                "the code is longer than the limit of {limit} characters; limits.source in the policy raises it"
            ))
        } else if matches!(Route::by_language(shared, request), Route::NotGranted) {
            Outcome::forbidden(no_microvm())
        } else if request.files.len() > entries + SPARE_FILES {
            let count = request.files.len();
            Outcome::invalid(format!(
                "{count} files do not fit the policy's workspace.entries ({entries})"
            ))
        } else {
            return None;
        })
    }

    /// Gives an outcome if a file is refused.
    async fn add_files(&mut self, request: &Request, os: &mut OsState) -> Result<Option<Outcome>> {
        for (index, (name, file)) in request.files.iter().enumerate() {
            if index > 0 {
                yield_now().await;
            }
            match os.add_file(&self.sandbox.0.policy, name, file) {
                Ok(()) => {}
                Err(Refusal::Request(why)) => return Ok(Some(Outcome::invalid(why))),
                Err(Refusal::Host(cause)) => return Err(Error::io("fill the workspace")(cause)),
            }
        }
        os.workspace().start_run();
        if let Some(draft) = &mut self.draft {
            draft.describe_copied_files(request, os.workspace()).await?;
        }
        Ok(None)
    }

    pub fn finish(self, mut outcome: Result<Outcome>) -> Result<Outcome> {
        if let (Ok(outcome), Some(isolation)) = (&mut outcome, self.progress.facts().isolation) {
            outcome.isolation = isolation;
        }
        if let Some(draft) = self.draft {
            debug_span!(parent: &self.span, "audit")
                .in_scope(|| draft.finish(outcome.as_ref().ok()))?;
        }
        let mut outcome = outcome?;
        self.span.record("status", outcome.status.as_str()).record("fuel", outcome.usage.fuel);
        outcome.id = self.id.map(Value::from);
        outcome.warnings.splice(..0, self.warnings);
        Ok(outcome)
    }
}
