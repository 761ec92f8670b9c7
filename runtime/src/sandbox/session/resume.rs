//! What the application can do with a suspended call: look at it, answer it, or cancel it.
//!
//! - Assumes: the application has checked a call before it answers.
//! - Does not trust: the ids, and that an answer fits its call.

use std::any::Any;
use std::sync::Arc;

use super::Session;
use super::call::CallUnderWay;
use crate::base::executor::block_on;
use crate::base::line::Place;
use crate::base::workers::blocking_step;
use crate::base::{Cancel, Error, Result, fork};
use crate::data::{Outcome, Pending, Request, Stream, Value};
use crate::run::functions::{Answer, FunctionError};
use crate::run::{Job, Progress};
use crate::sandbox::attempt::Attempt;
use crate::sandbox::audit::Kind;
use crate::sandbox::state::State;

/// Answers to some or all of what a suspended call waits for, each by its [`Pending::id`].
///
/// ```
/// use wardian::{Answers, Function, Policy, Request, Sandbox};
///
/// let sandbox = Sandbox::builder(Policy::default()).function(Function::external("pay")).build()?;
/// let session = sandbox.session()?;
/// let call = session.run_blocking(Request::new("pay(5) + 1"))?.pending.remove(0);
/// let outcome = session.resume_blocking(Answers::new().value(call.id, 41))?;
/// assert_eq!(outcome.result, Some(42.into()));
/// # Ok::<(), wardian::Error>(())
/// ```
#[must_use]
pub struct Answers {
    pub(super) given: Vec<(String, Answer)>,
    options: Request,
}

impl Default for Answers {
    fn default() -> Self {
        Self::with_options_of(Request::new(""))
    }
}

impl Answers {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Of the request, only what the methods below can set has any effect.
    #[doc(hidden)]
    pub fn with_options_of(request: Request) -> Self {
        let Request { id, caller, context, listener, cancel, kept_turn, .. } = request;
        let options =
            Request { id, caller, context, listener, cancel, kept_turn, ..Request::new("") };
        Self { given: Vec::new(), options }
    }

    /// What an external function returns.
    pub fn value(self, id: impl Into<String>, value: impl Into<Value>) -> Self {
        self.with(id.into(), Answer::Value(value.into()))
    }

    /// An exception to raise where the function was called.
    pub fn error(self, id: impl Into<String>, error: FunctionError) -> Self {
        self.with(id.into(), Answer::Error(error))
    }

    /// After a yes the function runs, and after a no the guest gets a `PermissionError`.
    pub fn approval(self, id: impl Into<String>, is_approved: bool) -> Self {
        self.with(id.into(), Answer::Approval(is_approved))
    }

    fn with(mut self, id: String, answer: Answer) -> Self {
        self.given.push((id, answer));
        self
    }

    /// Who is answering, for the audit record. Host functions still see the request's caller, if it
    /// had one and the session has not been loaded since.
    pub fn caller(self, caller: impl Into<String>) -> Self {
        Self { options: self.options.caller(caller), ..self }
    }

    /// As [`Request::context`]. The request's own is not kept while its call is suspended.
    pub fn context(self, context: impl Any + Send + Sync) -> Self {
        Self { options: self.options.context(context), ..self }
    }

    /// As [`Request::on_output`], for what is written from here on.
    pub fn on_output(self, listener: impl Fn(Stream, &[u8]) + Send + Sync + 'static) -> Self {
        Self { options: self.options.on_output(listener), ..self }
    }

    /// As [`Request::cancel_with`].
    pub fn cancel_with(self, cancel: &Cancel) -> Self {
        Self { options: self.options.cancel_with(cancel), ..self }
    }
}

impl std::fmt::Debug for Answers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.given.iter().map(|(id, _)| id)).finish()
    }
}

impl Session {
    /// What its suspended call waits for. It is empty if there is no such call.
    pub fn pending(&self) -> Result<Vec<Pending>> {
        let limits = &self.sandbox.policy().functions;
        Ok(self
            .state()?
            .suspension
            .as_ref()
            .map(|call| call.calls.pending(limits))
            .unwrap_or_default())
    }

    /// Lets the suspended call go on as far as it can. It takes its place in line now.
    ///
    /// The outcome has only the output that is new. An id that is unknown or has had its answer is
    /// an [`Error::Resume`], which changes nothing.
    pub fn resume(&self, answers: Answers) -> impl Future<Output = Result<Outcome>> + Send + use<> {
        fork::guarded(|| {
            let (session, mut place) = (self.clone(), self.line.join());
            let mut begun = Attempt::begin(&self.sandbox, Kind::Resume, answers.options);
            begun.iter_mut().for_each(|(attempt, _)| attempt.set_session(&self.id));
            async move {
                let (attempt, job) = begun?;
                session.resume_in(&mut place, attempt, job, answers.given).await
            }
        })
    }

    pub(super) async fn resume_in(
        &self,
        place: &mut Place,
        mut attempt: Attempt,
        job: Job,
        answers: Vec<(String, Answer)>,
    ) -> Result<Outcome> {
        attempt.set_session(&self.id);
        let outcome = match self.state_in_turn(place, job.request.cancel.as_ref()).await {
            Ok(Ok(state)) => self.go_on(&mut attempt, job, state, answers).await,
            Ok(Err(outcome)) => Ok(*outcome),
            Err(error) => Err(error),
        };
        if let Err(Error::Resume(why)) = &outcome {
            attempt.progress.facts().calls.iter_mut().for_each(Vec::clear);
            return attempt.finish(Ok(Outcome::invalid(why))).and(outcome);
        }
        attempt.finish(outcome)
    }

    /// [`resume`](Self::resume), on the calling thread.
    pub fn resume_blocking(&self, answers: Answers) -> Result<Outcome> {
        block_on(self.resume(answers))
    }

    async fn go_on(
        &self,
        attempt: &mut Attempt,
        mut job: Job,
        state: Arc<State>,
        answers: Vec<(String, Answer)>,
    ) -> Result<Outcome> {
        let (policy, call) = (self.sandbox.policy(), state.suspension.as_ref());
        let call =
            call.ok_or_else(|| Error::Resume("no call of this session is suspended".into()))?;
        attempt.progress.facts().part =
            Some((call.place.id.clone(), call.place.part.saturating_add(1)));
        let (answered, logged) =
            call.calls.answered(answers, &policy.functions).map_err(Error::Resume)?;
        attempt.progress.facts().calls.iter_mut().for_each(|log| log.clone_from(&logged));
        job.limits = call.limits(&policy.limits);
        job.request.caller = call.place.caller.clone().or(job.request.caller);
        self.run_and_keep(attempt, job, state, Some(answered)).await
    }

    /// Undoes the suspended call, as if it had hit a limit. False if there is none, and an
    /// [`Error::Resume`] while it is being resumed.
    pub fn cancel(&self) -> Result<bool> {
        self.cancel_for(None)
    }

    /// The same, with a caller for the audit record.
    #[doc(hidden)]
    pub fn cancel_for(&self, caller: Option<&str>) -> Result<bool> {
        let state = self.state()?;
        let Some(call) = &state.suspension else { return Ok(false) };
        let taken = CallUnderWay::new(self, state.clone(), Progress::default())?;
        let mut attempt = Attempt::new(&self.sandbox, Kind::Resume, None, caller)?;
        attempt.set_session(&self.id);
        attempt.progress.facts().part =
            Some((call.place.id.clone(), call.place.part.saturating_add(1)));
        let rolled_back = taken.give_up();
        blocking_step(|| self.keep_now())?;
        attempt.finish(Ok(Outcome { rolled_back, ..Outcome::cancelled() })).map(|_| true)
    }
}
