//! A call that is suspended while a person is asked about it, and so spends none of its time.
//!
//! - Assumes: the sandbox has no approver of its own, and the asker bounds its wait.
//! - Does not trust: that the future is polled to its end.

use super::admission::Admitted;
use super::venue::Venue;
use crate::sandbox::session::Answers;
use crate::sandbox::shared::Sandbox;
use wardian_base::Result;
use wardian_base::executor::unless_cancelled;
use wardian_data::{Asker, Attachments, Outcome, Pending, PendingKind};

/// If it is dropped while its call is suspended, it cancels that, since nobody else would resume it.
struct Asking {
    sandbox: Sandbox,
    venue: Venue,
    attachments: Attachments,
    is_suspended: bool,
}

/// A session's call keeps its place in line throughout. The outcome has the output of all parts.
pub(super) async fn run_all_parts(first: Admitted, venue: Venue, ask: Asker) -> Result<Outcome> {
    let mut asking = Asking {
        sandbox: first.attempt.sandbox.clone(),
        venue,
        attachments: first.attachments().clone(),
        is_suspended: false,
    };
    asking.cancel_what_was_left().await?;
    let mut outcome = asking.venue.run_part(first).await?;
    while are_approvals(&outcome.pending) {
        asking.is_suspended = true;
        let Some(answers) = asking.ask(&ask, std::mem::take(&mut outcome.pending)).await else {
            outcome.end_as(Outcome::cancelled());
            outcome.rolled_back = asking.cancel()?;
            break;
        };
        let next = Admitted::resuming(&asking.sandbox, answers)?;
        let later = asking.venue.run_part(next).await?;
        asking.is_suspended = false;
        outcome = followed_by(outcome, later, asking.sandbox.policy().limits.output as usize);
    }
    Ok(outcome)
}

impl Asking {
    /// A process that ended while it was asking has left its session's call suspended.
    async fn cancel_what_was_left(&mut self) -> Result<()> {
        let Venue::Session(session, place) = &mut self.venue else { return Ok(()) };
        let state = session.state_in_turn(place, self.attachments.cancel.as_ref()).await;
        if state.is_ok() && are_approvals(&session.pending()?) {
            self.cancel()?;
        }
        Ok(())
    }

    /// `None` if the call is cancelled meanwhile.
    async fn ask(&mut self, ask: &Asker, pending: Vec<Pending>) -> Option<Answers> {
        if let Some(turn) = &self.attachments.kept_turn {
            turn.keep(None);
        }
        let ids: Vec<_> = pending.iter().map(|call| call.id.clone()).collect();
        let given = unless_cancelled(self.attachments.cancel.as_ref(), ask(pending)).await?;
        let mut answers = Answers { attachments: self.attachments.clone(), ..Answers::new() };
        for (index, id) in ids.into_iter().enumerate() {
            answers = answers.approval(id, given.get(index) == Some(&true));
        }
        Some(answers)
    }

    fn cancel(&mut self) -> Result<bool> {
        self.is_suspended = false;
        self.venue.cancel(&self.sandbox, self.attachments.caller.as_deref())
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        if self.is_suspended {
            let _ = self.cancel();
        }
    }
}

fn are_approvals(pending: &[Pending]) -> bool {
    !pending.is_empty() && pending.iter().all(|call| call.kind == PendingKind::Approval)
}

fn followed_by(earlier: Outcome, mut later: Outcome, limit: usize) -> Outcome {
    for (first, rest) in [(earlier.stdout, &mut later.stdout), (earlier.stderr, &mut later.stderr)]
    {
        later.truncated |= earlier.truncated || first.len() > limit;
        rest.insert_str(0, &first[..first.floor_char_boundary(limit)]);
    }
    later.id = earlier.id;
    later.warnings.retain(|warning| !earlier.warnings.contains(warning));
    later.warnings.splice(..0, earlier.warnings);
    later
}
