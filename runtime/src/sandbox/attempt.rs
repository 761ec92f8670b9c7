//! The path that every request takes: the policy, its turn, its files, the guest, the record.

use std::sync::Arc;

use tokio::sync::SemaphorePermit;
use tracing::field::Empty;
use tracing::{Instrument, Span, debug_span};

use super::{NO_MICROVM, Sandbox};
use crate::audit::{Draft, Kind, Trail};
use crate::executor::unless_cancelled;
use crate::function::{Door, is_inside_callback};
use crate::python::{Job, Pages, World};
use crate::workspace::Refusal;
use crate::{Error, Outcome, Request, Result, Status, Value};

/// What a session keeps of a call.
type Kept = (World, Arc<Pages>);

pub(crate) struct Attempt<'a> {
    sandbox: &'a Sandbox,
    id: Option<Value>,
    warnings: Vec<String>,
    pub draft: Option<Draft<'a>>,
    span: Span,
}

impl<'a> Attempt<'a> {
    pub fn new(
        sandbox: &'a Sandbox,
        kind: Kind,
        id: Option<Value>,
        caller: Option<&str>,
    ) -> Result<Self> {
        let policy = &sandbox.0.policy.name;
        let span = tracing::info_span!("run", policy, caller, status = Empty, fuel = Empty);
        let draft =
            |trail: &'a Trail| trail.check().map(|()| Draft::new(trail, kind, id.as_ref(), caller));
        let draft = sandbox.0.trail.as_ref().map(draft).transpose()?;
        Ok(Self { sandbox, id, warnings: Vec::new(), draft, span })
    }

    pub fn begin(sandbox: &'a Sandbox, kind: Kind, mut request: Request) -> Result<(Self, Job)> {
        let shared = &sandbox.0;
        let mut attempt = Self::new(sandbox, kind, request.id.take(), request.caller.as_deref())?;
        attempt.warnings = std::mem::take(&mut request.warnings);
        let limits = request.limits.apply(&shared.policy.limits, &mut attempt.warnings);
        attempt.draft.iter_mut().for_each(|draft| draft.describe(&request, &limits));

        let door = (!shared.functions.functions.is_empty()).then(|| {
            Door::new(
                shared.functions.clone(),
                &request,
                attempt.draft.as_ref().map(Draft::call_log),
            )
        });
        let is_checked = request.bytecode.as_ref().is_some_and(|code| code.was_checked_by(sandbox));
        let mut job = Job::new(request, limits);
        job.door = door;
        let settings =
            shared.settings.iter().filter(|(name, _)| !(is_checked && *name == "checks"));
        job.settings.extend(settings.cloned());
        Ok((attempt, job))
    }

    /// Also gives what a session keeps, if the interpreter is in a state to go on.
    pub async fn execute(
        &mut self,
        mut job: Job,
        mut world: World,
    ) -> Result<(Outcome, Option<Kept>)> {
        let (shared, limit) = (&self.sandbox.0, job.limits.source);
        if job.request.source.is_longer_than(limit) {
            let why = format!(
                "the code is longer than the limit of {limit} characters; limits.source in the policy raises it"
            );
            return Ok((Outcome::forbidden(why), None));
        } else if job.request.is_shell && shared.microvm.is_none() {
            return Ok((Outcome::forbidden(NO_MICROVM), None));
        }
        let turn = self.turn().instrument(debug_span!(parent: &self.span, "queue"));
        let Some(_turn) = unless_cancelled(job.request.cancel.as_ref(), turn).await else {
            return Ok((Outcome::cancelled(), None));
        };
        // The log may have failed while this run waited.
        shared.trail.as_ref().map(Trail::check).transpose()?;
        if let Some(refused) = self.add_files(&job.request, &mut world)? {
            return Ok((refused, None));
        }
        let running =
            self.on_a_backend(&mut job, world).instrument(debug_span!(parent: &self.span, "guest"));
        let (mut outcome, mut world, pages) = running.await?;
        outcome.files = world.workspace().artifacts().map_err(Error::io("collect the files"))?;
        Ok((outcome, pages.map(|pages| (world, pages))))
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
    pub fn add_files(&mut self, request: &Request, world: &mut World) -> Result<Option<Outcome>> {
        match world.add_files(&self.sandbox.0.policy, request) {
            Ok(()) => {}
            Err(Refusal::Request(why)) => return Ok(Some(Outcome::invalid(why))),
            Err(Refusal::Host(cause)) => return Err(Error::io("fill the workspace")(cause)),
        }
        let described = self
            .draft
            .as_mut()
            .map(|draft| draft.describe_copied_files(request, world.workspace()));
        described.transpose().map(|_| None)
    }

    /// Waits for the sandbox's own limit, and then for the process's pool.
    async fn turn(&self) -> (Option<SemaphorePermit<'a>>, Option<SemaphorePermit<'a>>) {
        let shared = &self.sandbox.0;
        // A host function's run uses the turn of the run that called it, which would never end.
        let own = if is_inside_callback() { None } else { shared.turns.acquire().await.ok() };
        (own, shared.pool.slots.acquire().await.ok())
    }

    pub fn finish(self, outcome: Result<Outcome>) -> Result<Outcome> {
        if let Some(draft) = self.draft {
            debug_span!(parent: &self.span, "audit")
                .in_scope(|| draft.finish(outcome.as_ref().ok()))?;
        }
        let mut outcome = outcome?;
        self.span.record("status", outcome.status.as_str()).record("fuel", outcome.usage.fuel);
        outcome.id = self.id;
        outcome.warnings.splice(..0, self.warnings);
        Ok(outcome)
    }
}
