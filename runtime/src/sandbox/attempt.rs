//! The path that every request takes: the policy, its turn, its files, the guest, the record.

use std::sync::Arc;

use tracing::field::Empty;
use tracing::{Instrument, Span, debug_span};

use super::{NO_MICROVM, Sandbox};
use crate::audit::{Draft, Kind, Progress, Trail};
use crate::executor::{unless_cancelled, yield_now};
use crate::function::{Door, Nesting};
use crate::python::{Job, Pages, World};
use crate::value::Compact;
use crate::workspace::Refusal;
use crate::{Cancel, Error, Outcome, Request, Result, Status, Value};

/// A request may name a file twice, so it may have this many more than fit.
const SPARE_FILES: usize = 1000;

/// What a session keeps of a call.
type Kept = (World, Arc<Pages>);

/// One call, from its arrival. However it ends, even by being dropped, it leaves one record.
pub(crate) struct Attempt {
    sandbox: Sandbox,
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
        let draft = |trail: &Arc<Trail>| {
            trail.check().map(|()| Draft::new(trail, kind, id.as_ref(), caller, &progress))
        };
        let draft = sandbox.0.trail.as_ref().map(draft).transpose()?;
        let (sandbox, id) = (sandbox.clone(), id.map(Compact::from));
        Ok(Self { sandbox, id, warnings: Vec::new(), progress, draft, span })
    }

    /// Does all that needs no waiting. What is left holds about as many bytes as the request's JSON.
    pub fn begin(sandbox: &Sandbox, kind: Kind, mut request: Request) -> Result<(Self, Job)> {
        let shared = &sandbox.0;
        let mut attempt = Self::new(sandbox, kind, request.id.take(), request.caller.as_deref())?;
        attempt.warnings = std::mem::take(&mut request.warnings);
        let limits = request.limits.apply(&shared.policy.limits, &mut attempt.warnings);
        attempt.draft.iter_mut().for_each(|draft| draft.describe(&request, &limits));
        if let Some(microvm) = shared.microvm.as_ref().filter(|_| request.is_shell) {
            attempt.progress.facts().isolation = Some(microvm.isolation());
        }

        let is_checked = request.bytecode.as_ref().is_some_and(|code| code.was_checked_by(sandbox));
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
        let world = self.sandbox.new_world(&job.request);
        let executed = self.execute(job, world).await;
        self.finish(executed.map(|(outcome, _)| outcome))
    }

    /// Also gives what a session keeps, if the interpreter is in a state to go on. The caller does
    /// that without waiting, so that no cancellation comes in between.
    pub async fn execute(
        &mut self,
        mut job: Job,
        mut world: World,
    ) -> Result<(Outcome, Option<Kept>)> {
        let (sandbox, cancel) = (self.sandbox.clone(), job.request.cancel.clone());
        let shared = &sandbox.0;
        if let Some(refused) = self.refusal(&job) {
            return Ok((refused, None));
        }
        let turn = sandbox.turn(Nesting::current().is_awaited(), job.request.kept_turn.take());
        let turn = turn.instrument(debug_span!(parent: &self.span, "queue"));
        let Some(_turn) = unless_cancelled(cancel.as_ref(), turn).await.transpose()? else {
            return Ok((Outcome::cancelled(), None));
        };
        // The log may have failed while this run waited.
        shared.trail.as_deref().map(Trail::check).transpose()?;
        if let Some(refused) = self.add_files(&job.request, &mut world).await? {
            return Ok((refused, None));
        }
        if !shared.functions.functions.is_empty() {
            let session = job.continuation.as_ref().map(|continuation| &continuation.session);
            let (registry, session) = (shared.functions.clone(), session.cloned());
            job.door = Some(Door::new(registry, &job.request, session, self.progress.clone()));
        }
        let running =
            self.on_a_backend(&mut job, world).instrument(debug_span!(parent: &self.span, "guest"));
        let (mut outcome, mut world, mut pages) = running.await?;
        outcome.files = world.workspace().artifacts().await?;
        if let Some(draft) = &mut self.draft {
            draft.describe_artifacts(&outcome.files).await;
        }
        if cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            outcome.end_as(Outcome::cancelled());
            pages = None;
        }
        Ok((outcome, pages.map(|pages| (world, pages))))
    }

    /// What can be refused without a turn.
    fn refusal(&self, job: &Job) -> Option<Outcome> {
        let (shared, request, limit) = (&self.sandbox.0, &job.request, job.limits.source);
        let entries = shared.policy.workspace.entries as usize;
        Some(if request.source.is_longer_than(limit) {
            Outcome::forbidden(format!(
                "the code is longer than the limit of {limit} characters; limits.source in the policy raises it"
            ))
        } else if request.is_shell && shared.microvm.is_none() {
            Outcome::forbidden(NO_MICROVM)
        } else if request.files.len() > entries + SPARE_FILES {
            let count = request.files.len();
            Outcome::invalid(format!(
                "{count} files do not fit the policy's workspace.entries ({entries})"
            ))
        } else {
            return None;
        })
    }

    async fn on_a_backend(
        &self,
        job: &mut Job,
        mut world: World,
    ) -> Result<(Outcome, World, Option<Arc<Pages>>)> {
        let shared = &self.sandbox.0;
        let in_wasm = async |job: &mut Job, world| {
            let (outcome, world, pages) = shared.image.run(job, world).await?;
            Ok((outcome, world, pages.map(Arc::new)))
        };
        let may_route = || {
            shared.policy.microvm.route_python
                && !job.only_compiles
                && job.request.source.as_bytes().windows(6).any(|word| word == b"import")
        };
        let Some(microvm) = shared.microvm.as_ref().filter(|_| job.request.is_shell || may_route())
        else {
            return in_wasm(job, world).await;
        };
        if !job.request.is_shell {
            // The guest reads the imports after the static checks, and before any of the code runs.
            job.settings.push(("microvm_modules", microvm.python_modules().await?.into()));
            let tried = in_wasm(job, world.clone()).await?;
            let Outcome { status, error, .. } = &tried.0;
            if *status != Status::Rejected
                || error.as_ref().is_none_or(|error| error.type_name != "NeedsMicrovm")
            {
                return Ok(tried);
            }
            let (isolation, mut facts) = (microvm.isolation(), self.progress.facts());
            (facts.started, facts.usage, facts.isolation) = (None, <_>::default(), Some(isolation));
        }
        // Its future is large, and most runs never get here.
        let (outcome, is_whole) = Box::pin(microvm.run(job, &mut world)).await?;
        let pages = job
            .continuation
            .as_ref()
            .filter(|_| is_whole)
            .map(|continuation| continuation.pages.clone());
        Ok((outcome, world, pages))
    }

    /// Gives an outcome if a file is refused.
    async fn add_files(&mut self, request: &Request, world: &mut World) -> Result<Option<Outcome>> {
        for (index, (name, file)) in request.files.iter().enumerate() {
            if index > 0 {
                yield_now().await;
            }
            match world.add_file(&self.sandbox.0.policy, name, file) {
                Ok(()) => {}
                Err(Refusal::Request(why)) => return Ok(Some(Outcome::invalid(why))),
                Err(Refusal::Host(cause)) => return Err(Error::io("fill the workspace")(cause)),
            }
        }
        world.workspace().start_run();
        if let Some(draft) = &mut self.draft {
            draft.describe_copied_files(request, world.workspace()).await?;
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
