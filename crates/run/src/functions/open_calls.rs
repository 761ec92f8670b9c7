//! The calls that a guest has made and has no answer to yet, and the application's answers to them.
//!
//! - Assumes: the application has checked a call before it answers.
//! - Does not trust: ids, and that an answer fits its call.

use std::collections::VecDeque;

use super::registry::Registry;
use super::{FunctionError, frames};
use crate::progress::LoggedCall;
use wardian_base::hash::sha256_hex;
use wardian_data::{Pending, PendingKind, Value, policy};

/// The guest's own number for a call.
pub type Ticket = u32;

#[derive(Clone)]
pub struct Waiting {
    pub ticket: Ticket,
    pub id: String,
    pub kind: PendingKind,
    pub name: String,
    pub frame: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct OpenCalls {
    /// Against `functions.calls`.
    pub made: u32,
    pub waiting: Vec<Waiting>,
    /// Answers that the guest has not taken, in the order in which they came.
    pub ready: VecDeque<(Ticket, Vec<u8>)>,
    /// These run once the call has been resumed.
    pub approved: Vec<Waiting>,
    /// Whether the next answer tells the guest to draw new entropy.
    pub needs_entropy: bool,
}

/// The application's answer to a call that waits.
pub enum Decision {
    Value(Value),
    Error(FunctionError),
    Approval(bool),
}

impl Waiting {
    fn pending(&self, limits: &policy::Functions) -> Result<Pending, FunctionError> {
        let (args, kwargs) = frames::arguments(&self.name, &self.frame, limits)?;
        Ok(Pending::new(self.id.clone(), self.kind, self.name.clone(), args, kwargs))
    }
}

impl OpenCalls {
    pub fn bytes(&self) -> u64 {
        let frames = self.waiting.iter().map(|call| &call.frame);
        frames.chain(self.ready.iter().map(|(_, answer)| answer)).map(|it| it.len() as u64).sum()
    }

    pub fn pending(&self, limits: &policy::Functions) -> Vec<Pending> {
        self.waiting.iter().filter_map(|call| call.pending(limits).ok()).collect()
    }

    /// For those of a saved session, which could claim any call, and that it has been approved.
    pub fn bind_again(
        &mut self,
        registry: &Registry,
        trusts_approvals: bool,
    ) -> Result<(), String> {
        let limits = &registry.limits;
        let count = self.waiting.len() + self.ready.len();
        // A call that is not awaited is beyond the limit.
        if count > limits.concurrency as usize + 1 {
            return Err(format!(
                "it has {count} open calls, which is beyond functions.concurrency"
            ));
        }
        for call in &mut self.waiting {
            let name = &call.name;
            let function = registry.named(name).ok_or_else(|| {
                format!("it waits for {name:?}, and this sandbox has no function of that name")
            })?;
            call.pending(limits).map_err(|error| error.message)?;
            if function.changes_state && !trusts_approvals {
                call.kind = PendingKind::Approval;
            }
        }
        Ok(())
    }

    /// The same, after these answers, with what the audit record says of them.
    pub fn answered(
        &self,
        answers: Vec<(String, Decision)>,
        limits: &policy::Functions,
    ) -> Result<(Self, Vec<LoggedCall>), String> {
        let mut after = self.clone();
        let mut log = Vec::new();
        for (id, answer) in answers {
            let id = &id[..id.floor_char_boundary(80)];
            let index = after.waiting.iter().position(|call| call.id == id).ok_or_else(|| {
                format!("no call with the id {id:?} is waiting; it may have had its answer")
            })?;
            let call = after.waiting.remove(index);
            let name = &call.name;
            let (result, frame) = match (call.kind, answer) {
                (_, Decision::Error(error)) => ("error", frames::raising(error)),
                (PendingKind::Call, Decision::Value(value)) => {
                    ("ok", frames::returning(name, &value, limits).map_err(|error| error.message)?)
                }
                (PendingKind::Approval, Decision::Approval(false)) => {
                    ("refused", frames::raising(FunctionError::not_approved(name)))
                }
                (PendingKind::Approval, Decision::Approval(true)) => {
                    after.approved.push(call);
                    continue;
                }
                (PendingKind::Call, _) => {
                    return Err(format!("{id:?} needs a value, not an approval"));
                }
                _ => return Err(format!("{id:?} needs a yes or a no")),
            };
            after.ready.push_back((call.ticket, frame));
            let arguments_sha256 = sha256_hex(&call.frame);
            let id = Some(call.id);
            log.push(LoggedCall { name: call.name, arguments_sha256, result, wall_us: None, id });
        }
        Ok((after, log))
    }
}
