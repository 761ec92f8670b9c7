//! Functions that share one global, and are looked up at each call, as in `crm.find(...)`.
//!
//! The guest calls the group, with the member's name as the first argument. From then on the call
//! is known as `crm.find`, in approvals, records and saved sessions.
//!
//! - Assumes: a group bounds its own waits by the time that it is given.
//! - Does not trust: the member's name.

use std::sync::Arc;
use std::time::Duration;

use super::{BoxFuture, Function, FunctionError};
use wardian_data::Value;

pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;
type Keywords = Vec<(String, Value)>;
type Check = dyn FnOnce(&[Value], Keywords) -> Result<Keywords, FunctionError> + Send;

pub trait Group: Send + Sync {
    /// Called when a sandbox that has it is built.
    fn start(&self, warn: Option<Warn>);

    fn member(&self, name: String, time_left: Duration)
    -> BoxFuture<Result<Member, FunctionError>>;
}

pub struct Member {
    pub function: Function,
    /// Gives the arguments that are approved, and that the function gets.
    pub check: Box<Check>,
}

impl Function {
    #[doc(hidden)]
    pub fn group(name: String, group: Arc<dyn Group>) -> Self {
        Self { group: Some(group), ..Self::with_body(name, None).awaitable().changes_state() }
    }

    /// If there is a `refusal`, which is what the guest is told when nobody can approve it.
    #[doc(hidden)]
    pub fn needing_approval(self, refusal: Option<String>) -> Self {
        Self { changes_state: refusal.is_some(), refusal, ..self }
    }
}
