//! A call that is in no session.
//!
//! - Assumes: it is suspended only while its asker is asked, and that bounds the wait.
//! - Does not trust: how much it holds meanwhile.

use std::sync::Arc;

use crate::sandbox::attempt::Attempt;
use crate::sandbox::audit::RecordKind;
use crate::sandbox::footing::{Footing, Remains};
use crate::sandbox::shared::Sandbox;
use wardian_base::Result;
use wardian_base::budget::Share;
use wardian_data::Outcome;
use wardian_run::{Awaited, End, Journaling, Order, Start, Suspension};

/// It holds the call while that is suspended, with its share of `sessions.memory`.
#[derive(Default)]
pub(crate) struct Alone(Option<(Arc<Suspension>, Share)>);

impl Alone {
    pub(super) fn suspension(&self) -> Option<&Arc<Suspension>> {
        self.0.as_ref().map(|(suspension, _)| suspension)
    }

    pub(super) fn footing(sandbox: &Sandbox, order: &Order) -> Footing {
        let shared = &sandbox.0;
        let os = match order.work.resumed() {
            Some(suspension) => suspension.os.clone(),
            None => shared.new_os(&order.options),
        };
        let journaling =
            Journaling { limit: shared.policy.sessions.journal, waits_for: Awaited::Approvals };
        Footing {
            start: Start::Snapshot,
            end: End::ShutDown,
            journal: order.attachments.asker.is_some().then_some(journaling),
            os,
            interpreter: shared.interpreter.clone(),
            functions: shared.bindings.clone(),
        }
    }

    pub(super) fn end(
        &mut self,
        sandbox: &Sandbox,
        mut outcome: Outcome,
        remains: Remains,
    ) -> Outcome {
        self.0 = None;
        if let Remains::Suspension(suspension) = remains {
            let budgets = &sandbox.0.budgets;
            match budgets.share_for_a_waiting_call(suspension.memory_bytes()) {
                Some(share) => self.0 = Some((suspension.into(), share)),
                None => outcome.end_as(Outcome::sessions_full(budgets.memory.limit())),
            }
        }
        outcome
    }

    pub(super) fn cancel(&mut self, sandbox: &Sandbox, caller: Option<&str>) -> Result<()> {
        let Some((suspension, _share)) = self.0.take() else { return Ok(()) };
        let attempt = Attempt::new(sandbox, RecordKind::Resume, None, caller)?;
        attempt.follow(&suspension);
        attempt.finish(Ok(Outcome::cancelled())).map(drop)
    }
}
