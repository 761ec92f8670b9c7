//! One call's audit record, from its arrival to its end.
//!
//! - Assumes: every call has one, also if it runs no code.
//! - Does not trust: that a call's future is polled to its end.

use tracing::field::Empty;
use tracing::{Span, debug_span};

use super::audit::{Draft, RecordKind};
use super::shared::Sandbox;
use wardian_base::{Error, Result};
use wardian_data::value::Compact;
use wardian_data::{Outcome, Value};
use wardian_run::{Progress, Suspension};

/// However a call ends, even by being dropped, this leaves one record of it.
pub(crate) struct Attempt {
    pub sandbox: Sandbox,
    id: Option<Compact>,
    /// They come before the outcome's own.
    pub warnings: Vec<String>,
    pub progress: Progress,
    /// `None` without an audit log.
    pub draft: Option<Draft>,
    pub span: Span,
}

/// Why a call goes no further.
pub(crate) enum Halt {
    /// It is refused or cancelled, which is an outcome like any other.
    Outcome(Box<Outcome>),
    HostFailed(Error),
}

impl Attempt {
    pub fn new(
        sandbox: &Sandbox,
        kind: RecordKind,
        id: Option<Value>,
        caller: Option<&str>,
    ) -> Result<Self> {
        let progress = Progress::default();
        let policy = &sandbox.policy().name;
        let span = tracing::info_span!("run", policy, caller, status = Empty, fuel = Empty);
        let mut draft = None;
        if let Some(audit_log) = &sandbox.0.audit_log {
            audit_log.check()?;
            draft = Some(Draft::new(audit_log, kind, id.as_ref(), caller, &progress));
        }
        Ok(Self {
            sandbox: sandbox.clone(),
            id: id.map(Compact::from),
            warnings: Vec::new(),
            progress,
            draft,
            span,
        })
    }

    pub fn set_session(&mut self, id: &str) {
        if let Some(draft) = &mut self.draft {
            draft.set_session(id);
        }
    }

    /// Links its record to those of the call's earlier parts.
    pub fn follow(&self, suspension: &Suspension) {
        let place = &suspension.place;
        self.progress.facts().part = Some((place.id.clone(), place.part.saturating_add(1)));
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

impl Halt {
    pub fn cancelled() -> Self {
        Outcome::cancelled().into()
    }

    /// What is wrong with a file or a session is the caller's to hear.
    pub fn refusal_or_failure(error: Error) -> Self {
        match error.kind().is_about_a_file() || error.kind().is_about_a_session() {
            true => Outcome::invalid(error.to_string()).into(),
            false => error.into(),
        }
    }

    pub fn into_result(self) -> Result<Outcome> {
        match self {
            Self::Outcome(outcome) => Ok(*outcome),
            Self::HostFailed(error) => Err(error),
        }
    }
}

impl From<Outcome> for Halt {
    fn from(outcome: Outcome) -> Self {
        Self::Outcome(Box::new(outcome))
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::HostFailed(error)
    }
}
