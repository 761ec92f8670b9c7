//! A sandbox's functions, and the approval that stands before those that change state.
//!
//! - Assumes: the approver is the application's own.
//! - Does not trust: the arguments, which the approver and the function get alike.

use super::worker::{Panicked, Worker};
use super::{Call, Callback, Function, FunctionError};
use crate::base::executor::yield_now;
use crate::base::{Error, Result};
use crate::data::policy::is_identifier;
use crate::data::{Value, policy};
use crate::run::stop::Stop;

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return try \
    while with yield";

pub(crate) struct Registry {
    pub functions: Vec<Function>,
    pub approver: Option<Callback<bool>>,
    pub limits: policy::Functions,
}

impl Registry {
    pub fn new(
        functions: Vec<Function>,
        approver: Option<Callback<bool>>,
        limits: policy::Functions,
    ) -> Result<Self> {
        for (index, Function { name, .. }) in functions.iter().enumerate() {
            if !name.is_ascii()
                || !is_identifier(name)
                || KEYWORDS.split(' ').any(|word| word == name)
            {
                return Err(Error::Config(format!(
                    "{name:?} cannot name a function; use one like \"get_price\""
                )));
            } else if functions[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(Error::Config(format!("two functions are named {name:?}")));
            }
        }
        let functions = functions.into_iter().map(Function::with_own_threads).collect();
        Ok(Self { functions, approver, limits })
    }

    /// Calls `function`, which need not be one of the registry's own, if it may be called.
    pub async fn invoke(
        &self,
        worker: &Worker,
        function: &Function,
        call: Call,
    ) -> Result<Verdict, Stop> {
        let refused = |why: &str| {
            let message = format!("{}() changes state, and {why}", function.name);
            Ok(Verdict::Refused(FunctionError::new("PermissionError", message)))
        };
        if function.changes_state {
            let Some(approver) = &self.approver else {
                return refused("the application has no way to approve it");
            };
            if !run(worker, approver, call.clone()).await? {
                return refused("this call was not approved");
            }
            // The run may have ended meanwhile, and is then not polled again.
            yield_now().await;
        }
        Ok(run(worker, &function.body, call).await?.map_or_else(Verdict::Raised, Verdict::Returned))
    }
}

pub(crate) enum Verdict {
    Returned(Value),
    Raised(FunctionError),
    Refused(FunctionError),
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
