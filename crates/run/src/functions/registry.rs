//! A sandbox's functions, and the approval that stands before those that change state.
//!
//! - Assumes: the approver is the application's own.
//! - Does not trust: the arguments, which the approver and the function get alike.

use std::sync::Arc;

use super::worker::{Panicked, Worker};
use super::{Approval, Call, Callback, Function, FunctionError};
use crate::stop::Stop;
use wardian_base::executor::yield_now;
use wardian_base::{Error, Result};
use wardian_data::policy::is_identifier;
use wardian_data::{PendingKind, Value, policy};

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return try \
    while with yield";

pub fn is_keyword(name: &str) -> bool {
    KEYWORDS.split(' ').any(|word| word == name)
}

pub struct Registry {
    pub functions: Vec<Function>,
    pub approver: Option<Callback<Approval>>,
    pub limits: policy::Functions,
}

impl Registry {
    pub fn new(
        functions: Vec<Function>,
        approver: Option<Callback<Approval>>,
        limits: policy::Functions,
    ) -> Result<Self> {
        for (index, Function { name, .. }) in functions.iter().enumerate() {
            if !name.is_ascii() || !is_identifier(name) || is_keyword(name) {
                return Err(Error::config(format!(
                    "{name:?} cannot name a function; use one like \"get_price\""
                )));
            } else if functions[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(Error::config(format!("two functions are named {name:?}")));
            }
        }
        Ok(Self { functions, approver, limits })
    }

    /// The same, with more for one session.
    pub fn with(self: &Arc<Self>, more: Vec<Function>) -> Result<Arc<Self>> {
        if more.is_empty() {
            return Ok(self.clone());
        }
        let all = self.functions.iter().cloned().chain(more).collect();
        Self::new(all, self.approver.clone(), self.limits).map(Arc::new)
    }

    /// For a member of a group, the group.
    pub fn named(&self, name: &str) -> Option<&Function> {
        let owner = name.split_once('.').map(|(owner, _)| owner);
        let is_its =
            |it: &&Function| it.name == name || (it.group.is_some() && Some(&*it.name) == owner);
        self.functions.iter().find(is_its)
    }

    /// Whether a call of any of them could wait for the application.
    pub fn may_suspend(&self) -> bool {
        let may_wait =
            |it: &Function| it.is_external() || (it.changes_state && self.approver.is_some());
        self.functions.iter().any(may_wait)
    }

    /// Calls `function`, which need not be one of the registry's own, if it may be called.
    pub async fn invoke(
        &self,
        worker: &Worker,
        function: &Function,
        call: Call,
    ) -> Result<Invoked, Stop> {
        if function.changes_state {
            let name = &function.name;
            let Some(approver) = &self.approver else {
                if call.defers_approval {
                    return Ok(Invoked::Waits(PendingKind::Approval));
                }
                let why = function.refusal.clone().unwrap_or_else(|| {
                    format!("{name}() changes state, and the application has no way to approve it")
                });
                return Ok(Invoked::Refused(FunctionError::new("PermissionError", why)));
            };
            match run(worker, approver, call.clone()).await? {
                Approval::No => return Ok(Invoked::Refused(FunctionError::not_approved(name))),
                Approval::Deferred => return Ok(Invoked::Waits(PendingKind::Approval)),
                // The run may have ended meanwhile, and is then not polled again.
                Approval::Yes => yield_now().await,
            }
        }
        function.run(worker, call).await
    }
}

impl Function {
    /// The call needs no approval, or has it.
    pub(super) async fn run(&self, worker: &Worker, call: Call) -> Result<Invoked, Stop> {
        let Some(body) = &self.body else { return Ok(Invoked::Waits(PendingKind::Call)) };
        Ok(run(worker, body, call).await?.map_or_else(Invoked::Raised, Invoked::Returned))
    }
}

pub enum Invoked {
    Returned(Value),
    Raised(FunctionError),
    Refused(FunctionError),
    Waits(PendingKind),
}

async fn run<T: Send + 'static>(
    worker: &Worker,
    callback: &Callback<T>,
    call: Call,
) -> Result<T, Stop> {
    let name = call.name.clone();
    let finished = worker.call(callback, call).await.map_err(Stop::Host)?;
    finished.map_err(|Panicked| Stop::Panicked(name))
}
