//! A suspended call, as the application sees it: what it waits for, the answers, and cancelling it.
//!
//! - Assumes: the application has checked a call before it answers.
//! - Does not trust: the ids, and that an answer fits its call.

use std::any::Any;
use std::sync::Arc;

use super::Session;
use super::call::CallUnderWay;
use crate::sandbox::attempt::Attempt;
use crate::sandbox::audit::RecordKind;
use wardian_base::turns::KeptTurn;
use wardian_base::workers::blocking_step;
use wardian_base::{Cancel, Result};
use wardian_data::{Attachments, Outcome, Pending, Stream, Value};
use wardian_run::Progress;
use wardian_run::functions::{Decision, FunctionError};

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
#[derive(Default)]
pub struct Answers {
    pub(crate) id: Option<Value>,
    pub(crate) decisions: Vec<(String, Decision)>,
    pub(crate) attachments: Attachments,
}

impl Answers {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// What an external function returns.
    pub fn value(self, id: impl Into<String>, value: impl Into<Value>) -> Self {
        self.with(id.into(), Decision::Value(value.into()))
    }

    /// An exception to raise where the function was called.
    pub fn error(self, id: impl Into<String>, error: FunctionError) -> Self {
        self.with(id.into(), Decision::Error(error))
    }

    /// After a yes the function runs, and after a no the guest gets a `PermissionError`.
    pub fn approval(self, id: impl Into<String>, is_approved: bool) -> Self {
        self.with(id.into(), Decision::Approval(is_approved))
    }

    fn with(mut self, id: String, decision: Decision) -> Self {
        self.decisions.push((id, decision));
        self
    }

    /// A label that the outcome repeats.
    pub fn id(mut self, id: impl Into<Value>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Who is answering, for the audit record. Host functions still see the request's caller, if it
    /// had one and the session has not been loaded since.
    pub fn caller(mut self, caller: impl Into<String>) -> Self {
        self.attachments.caller = Some(caller.into());
        self
    }

    /// As [`Request::context`](crate::Request::context). The request's own is not kept while its
    /// call is suspended.
    pub fn context(mut self, context: impl Any + Send + Sync) -> Self {
        self.attachments.context = Some(Arc::new(context));
        self
    }

    /// As [`Request::on_output`](crate::Request::on_output), for what is written from here on.
    pub fn on_output(mut self, listener: impl Fn(Stream, &[u8]) + Send + Sync + 'static) -> Self {
        self.attachments.listener = Some(Arc::new(listener));
        self
    }

    /// As [`Request::cancel_with`](crate::Request::cancel_with).
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.attachments.cancel = Some(cancel.clone());
        self
    }

    /// As [`Request::keep_turn`](crate::Request::keep_turn).
    pub fn keep_turn(mut self, turn: &KeptTurn) -> Self {
        self.attachments.kept_turn = Some(turn.clone());
        self
    }

    /// As [`Request::attach`](crate::Request::attach).
    pub fn attach(mut self, attachments: Attachments) -> Self {
        self.attachments = attachments;
        self
    }
}

impl std::fmt::Debug for Answers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.decisions.iter().map(|(id, _)| id)).finish()
    }
}

impl Session {
    /// What its suspended call waits for. It is empty if there is no such call.
    pub fn pending(&self) -> Result<Vec<Pending>> {
        let state = self.state()?;
        let Some(call) = &state.suspension else { return Ok(Vec::new()) };
        Ok(call.calls.pending(&self.sandbox.policy().functions))
    }

    /// The id that links the audit records of its suspended call, if it has one.
    pub fn suspended_call(&self) -> Result<Option<String>> {
        Ok(self.state()?.suspension.as_ref().map(|call| call.place.id.clone()))
    }

    /// Undoes the suspended call, as if it had hit a limit. False if there is none, and an error of
    /// the kind `Resume` while it is being resumed.
    pub fn cancel(&self) -> Result<bool> {
        self.cancel_for(None)
    }

    /// The same, with a caller for the audit record.
    pub fn cancel_for(&self, caller: Option<&str>) -> Result<bool> {
        let state = self.state()?;
        let Some(call) = &state.suspension else { return Ok(false) };
        let taken = CallUnderWay::new(self, state.clone(), Progress::default())?;
        let mut attempt = Attempt::new(&self.sandbox, RecordKind::Resume, None, caller)?;
        attempt.set_session(&self.id);
        attempt.follow(call);
        let mut outcome = Outcome::cancelled();
        outcome.rolled_back = taken.give_up();
        blocking_step(|| self.keep_now())?;
        attempt.finish(Ok(outcome)).map(|_| true)
    }
}
