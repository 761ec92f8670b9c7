//! A call that is suspended while a person is asked about it, and so spends none of its time.
//!
//! - Assumes: the sandbox has no approver of its own, and the asker bounds its wait.
//! - Does not trust: that the future is polled to its end.

use std::sync::Arc;

use super::{Answers, Session};
use crate::base::Result;
use crate::base::executor::unless_cancelled;
use crate::base::line::Place;
use crate::data::{Outcome, Pending, PendingKind, Request};
use crate::run::Job;
use crate::run::functions::BoxFuture;
use crate::sandbox::attempt::Attempt;
use crate::sandbox::audit::Kind;

/// Gives a yes or a no for each call. One that is missing is a no.
pub type Asker = Arc<dyn Fn(Vec<Pending>) -> BoxFuture<Vec<bool>> + Send + Sync>;

/// Nobody else would resume the call.
struct CancelsWhenDropped<'a>(&'a Session, Option<&'a str>);

impl Drop for CancelsWhenDropped<'_> {
    fn drop(&mut self) {
        let _ = self.0.cancel_for(self.1);
    }
}

fn are_approvals(pending: &[Pending]) -> bool {
    !pending.is_empty() && pending.iter().all(|call| call.kind == PendingKind::Approval)
}

impl Session {
    /// Keeps `place` until the call has ended. The outcome has the output of all its parts.
    pub(crate) async fn call_asking(
        &self,
        mut place: Place,
        attempt: Attempt,
        mut job: Job,
        ask: Asker,
    ) -> Result<Outcome> {
        job.request.defers_approvals = true;
        let Request { caller, cancel, kept_turn, .. } = &job.request;
        let (caller, cancel, kept_turn) = (caller.clone(), cancel.clone(), kept_turn.clone());
        // A process that ended while it was asking has left its call suspended.
        if let Ok(Ok(_)) = self.state_in_turn(&mut place, cancel.as_ref()).await
            && are_approvals(&self.pending()?)
        {
            self.cancel_for(caller.as_deref())?;
        }
        let mut outcome = self.call_in(&mut place, attempt, job).await?;
        while are_approvals(&outcome.pending) {
            let unless_resumed = CancelsWhenDropped(self, caller.as_deref());
            kept_turn.iter().for_each(|turn| turn.keep(None));
            let pending = std::mem::take(&mut outcome.pending);
            let ids: Vec<_> = pending.iter().map(|call| call.id.clone()).collect();
            let Some(given) = unless_cancelled(cancel.as_ref(), ask(pending)).await else {
                outcome.end_as(Outcome::cancelled());
                return Ok(Outcome { rolled_back: self.cancel_for(caller.as_deref())?, ..outcome });
            };
            let mut options = Request { defers_approvals: true, ..Request::new("") };
            (options.caller, options.cancel) = (caller.clone(), cancel.clone());
            options.kept_turn = kept_turn.clone();
            let given = ids.into_iter().zip(given.into_iter().chain(std::iter::repeat(false)));
            let answers = given.fold(Answers::new(), |all, (id, is_yes)| all.approval(id, is_yes));
            let (attempt, job) = Attempt::begin(&self.sandbox, Kind::Resume, options)?;
            let next = self.resume_in(&mut place, attempt, job, answers.given).await?;
            std::mem::forget(unless_resumed);
            outcome = followed_by(outcome, next, self.sandbox.policy().limits.output as usize);
        }
        Ok(outcome)
    }
}

fn followed_by(earlier: Outcome, mut later: Outcome, limit: usize) -> Outcome {
    for (first, rest) in [(earlier.stdout, &mut later.stdout), (earlier.stderr, &mut later.stderr)]
    {
        later.truncated |= earlier.truncated || first.len() > limit;
        rest.insert_str(0, &first[..first.floor_char_boundary(limit)]);
    }
    later.warnings.retain(|warning| !earlier.warnings.contains(warning));
    later.warnings.splice(..0, earlier.warnings);
    later
}
