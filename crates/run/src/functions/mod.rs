//! Functions of the application that guest code may call. They are the only way out of the sandbox.
//!
//! - Assumes: a function checks its own arguments.
//! - Does not trust: the arguments.

mod bindings;
mod frames;
mod group;
mod host_calls;
mod invocation;
mod nesting;
mod open_calls;
mod registry;
mod worker;

use std::any::Any;
use std::fmt;
use std::future::Future;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use bindings::{Bindings, Bound};
pub use group::{Group, Member, Warn};
pub use host_calls::{HostCalls, Obstacle};
pub use invocation::Origin;
pub use nesting::Nesting;
pub use open_calls::{Decision, OpenCalls, Waiting};
pub use registry::{Invoked, Registry, is_keyword};
pub use worker::Worker;

use super::progress::Progress;
pub use wardian_base::executor::BoxFuture;
use wardian_base::turns::Turns;
use wardian_data::{Context, PendingKind, Value};

/// How many calls of one sync function may hold a thread, those that outlived their runs included.
const MOST_THREADS: usize = 512;

/// What a callback that began on a thread gives.
pub enum Begun<T> {
    /// It has ended.
    Done(T),
    /// It goes on without the thread. The future is dropped if its run ends first.
    GoesOn(BoxFuture<T>),
}

type OnAThread<T> = Arc<dyn Fn(Call) -> Begun<T> + Send + Sync>;

/// The application's code, of either kind.
pub enum Callback<T> {
    /// With the threads that it may hold.
    Sync(OnAThread<T>, Arc<Turns>),
    Async(Arc<dyn Fn(Call) -> BoxFuture<T> + Send + Sync>),
}

impl<T> Clone for Callback<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Sync(body, threads) => Self::Sync(body.clone(), threads.clone()),
            Self::Async(body) => Self::Async(body.clone()),
        }
    }
}

/// How long the part of a callback that needs a thread may take.
#[derive(Clone, Copy)]
pub enum Beginning {
    /// It only hands the work on, so a few threads serve any number of calls.
    Brief,
    /// It may do all the work.
    MayBlock,
}

impl<T> Callback<T> {
    pub fn from_sync(body: impl Fn(Call) -> T + Send + Sync + 'static) -> Self {
        Self::begun_on_a_thread(Beginning::MayBlock, move |call| Begun::Done(body(call)))
    }

    pub fn begun_on_a_thread(
        beginning: Beginning,
        body: impl Fn(Call) -> Begun<T> + Send + Sync + 'static,
    ) -> Self {
        let threads = match beginning {
            Beginning::Brief => 2,
            Beginning::MayBlock => MOST_THREADS,
        };
        Self::Sync(Arc::new(body), Arc::new(Turns::new(threads)))
    }

    pub fn from_async<F>(body: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = T> + Send + 'static,
    {
        Self::Async(Arc::new(move |call| Box::pin(body(call))))
    }
}

/// A function that guest code calls by name, like any other.
#[derive(Clone)]
#[must_use]
pub struct Function {
    #[doc(hidden)]
    pub name: String,
    #[doc(hidden)]
    pub description: String,
    #[doc(hidden)]
    pub changes_state: bool,
    #[doc(hidden)]
    pub is_awaitable: bool,
    /// Set if a client answers it, which could not be shown other arguments.
    #[doc(hidden)]
    pub takes_json: bool,
    #[doc(hidden)]
    pub group: Option<Arc<dyn Group>>,
    refusal: Option<String>,
    body: Option<Callback<Result<Value, FunctionError>>>,
}

/// What an approver says of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// It runs.
    Yes,
    /// The guest gets a `PermissionError`.
    No,
    /// Someone answers later. In a session, the call is suspended.
    Deferred,
}

impl From<bool> for Approval {
    fn from(is_approved: bool) -> Self {
        if is_approved { Self::Yes } else { Self::No }
    }
}

impl Function {
    /// `body` runs on another thread and may block. If the run ends first, its answer is dropped.
    pub fn new(
        name: impl Into<String>,
        body: impl Fn(Call) -> Result<Value, FunctionError> + Send + Sync + 'static,
    ) -> Self {
        Self::with_body(name.into(), Some(Callback::from_sync(body)))
    }

    /// For a language that cannot be called on the guest's stack, where a future is polled.
    pub fn begun_on_a_thread(
        name: impl Into<String>,
        beginning: Beginning,
        body: impl Fn(Call) -> Begun<Result<Value, FunctionError>> + Send + Sync + 'static,
    ) -> Self {
        Self::with_body(name.into(), Some(Callback::begun_on_a_thread(beginning, body)))
    }

    /// The future is polled with the run, and dropped if the run ends first.
    pub fn new_async<F>(
        name: impl Into<String>,
        body: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, FunctionError>> + Send + 'static,
    {
        Self::with_body(name.into(), Some(Callback::from_async(body)))
    }

    /// It has no body. A call suspends its session's run, until the application answers with
    /// `Session::resume`.
    pub fn external(name: impl Into<String>) -> Self {
        Self::with_body(name.into(), None)
    }

    #[doc(hidden)]
    pub fn of_a_client(name: String, description: String, is_awaitable: bool) -> Self {
        Self { description, is_awaitable, takes_json: true, ..Self::external(name) }
    }

    fn with_body(name: String, body: Option<Callback<Result<Value, FunctionError>>>) -> Self {
        let (changes_state, is_awaitable, takes_json, description, group, refusal) =
            Default::default();
        Self { name, description, changes_state, is_awaitable, takes_json, group, refusal, body }
    }

    #[doc(hidden)]
    pub fn is_external(&self) -> bool {
        self.body.is_none() && self.group.is_none()
    }

    /// A clone that hangs in one sandbox must not hold up another.
    #[doc(hidden)]
    pub fn with_own_threads(self) -> Self {
        match self.body {
            Some(Callback::Sync(body, threads)) => {
                let own = Arc::new(Turns::new(threads.count()));
                Self { body: Some(Callback::Sync(body, own)), ..self }
            }
            _ => self,
        }
    }

    /// The guest writes `await name(...)`, and calls that it gathers run at once, up to the policy's
    /// `functions.concurrency`. If it cancels one, an async body is dropped, and a sync one can
    /// tell by [`Nesting::is_awaited`].
    pub fn awaitable(mut self) -> Self {
        self.is_awaitable = true;
        self
    }

    /// What a model is told about it. Give the parameters, like `price(item) -> cents`.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.description = description.into();
        self
    }

    /// Makes each call need a yes from `SandboxBuilder::approve`.
    pub fn changes_state(mut self) -> Self {
        self.changes_state = true;
        self
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").field("name", &self.name).finish_non_exhaustive()
    }
}

/// One call of a [`Function`]. Its arguments come from untrusted code, so check them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The function's name.
    pub name: String,
    /// The positional arguments.
    pub args: Vec<Value>,
    /// The keyword arguments, in the order given.
    pub kwargs: Vec<(String, Value)>,
    /// The request's `caller`.
    pub caller: Option<String>,
    pub(crate) context: Option<Context>,
    #[doc(hidden)]
    pub nesting: Nesting,
    /// When the run's time is up.
    pub(crate) end: Instant,
    pub(crate) defers_approval: bool,
    #[doc(hidden)]
    pub progress: Progress,
    /// The limit on its result.
    #[doc(hidden)]
    pub most_bytes: u64,
}

impl Call {
    /// The argument at `position` or else the one called `name`, or a `TypeError` for the guest.
    pub fn arg(&self, position: usize, name: &str) -> Result<&Value, FunctionError> {
        let by_name = self.kwargs.iter().find(|(key, _)| key == name).map(|(_, value)| value);
        let problem = match (self.args.get(position), by_name) {
            (Some(value), None) | (None, Some(value)) => return Ok(value),
            (None, None) => "is missing the argument",
            (Some(_), Some(_)) => "got two values for",
        };
        Err(FunctionError::new("TypeError", format!("{}() {problem} '{name}'", self.name)))
    }

    #[doc(hidden)]
    pub fn time_left(&self) -> Duration {
        self.end.saturating_duration_since(Instant::now())
    }

    /// For using a sandbox from another thread or task, on this call's behalf.
    pub fn nesting(&self) -> Nesting {
        self.nesting.clone()
    }

    /// The request's `context`, if it has one of this type.
    pub fn context<T: Any>(&self) -> Option<&T> {
        self.context.as_ref()?.downcast_ref()
    }
}

/// An exception for the guest, which can catch it. The guest sees the message, so keep secrets out.
///
/// `?` turns any error into one of the type `HostError`, which is a `RuntimeError`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionError {
    #[doc(hidden)]
    pub type_name: String,
    #[doc(hidden)]
    pub message: String,
}

impl FunctionError {
    /// `type_name` is one of Python's built-in exceptions. Any other name becomes `HostError`.
    pub fn new(type_name: impl Into<String>, message: impl Into<String>) -> Self {
        Self { type_name: type_name.into(), message: message.into() }
    }

    fn not_approved(name: &str) -> Self {
        let message = format!("{name}() changes state, and this call was not approved");
        Self::new("PermissionError", message)
    }

    #[doc(hidden)]
    pub fn cannot_wait(name: &str, kind: PendingKind, why: &str) -> Self {
        let (type_name, needs) = match kind {
            PendingKind::Call => ("HostError", "an answer"),
            _ => ("PermissionError", "an approval"),
        };
        Self::new(type_name, format!("{name}() needs {needs} that comes later, and {why}"))
    }
}

impl<E: std::error::Error> From<E> for FunctionError {
    fn from(error: E) -> Self {
        Self::new("HostError", error.to_string())
    }
}

impl fmt::Display for FunctionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.type_name, self.message)
    }
}
