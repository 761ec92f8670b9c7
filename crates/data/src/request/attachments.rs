//! What ties a call to the application that makes it. None of it can be stored.
//!
//! - Assumes: all of it is the application's, and no client can set any of it.
//! - Takes no untrusted input.

use std::any::Any;
use std::sync::Arc;

use crate::pending::Pending;
use crate::stream::Listener;
use wardian_base::Cancel;
use wardian_base::executor::BoxFuture;
use wardian_base::turns::KeptTurn;

/// Who makes a call, and how they follow it. A front end sets it up in one place, and
/// [attaches](super::Request::attach) it to a request or to answers. Clones share all of it.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Attachments {
    /// As [`Request::caller`](super::Request::caller).
    pub caller: Option<String>,
    /// As [`Request::context`](super::Request::context).
    pub context: Option<Context>,
    /// As [`Request::on_output`](super::Request::on_output).
    pub listener: Option<Listener>,
    /// As [`Request::cancel_with`](super::Request::cancel_with).
    pub cancel: Option<Cancel>,
    /// As [`Request::keep_turn`](super::Request::keep_turn).
    pub kept_turn: Option<KeptTurn>,
    /// With one, a call that needs an approval, and has no approver, is suspended while it is asked.
    pub asker: Option<Asker>,
    /// If the call is suspended, this names it in place of a random id.
    pub name_if_suspended: Option<String>,
}

/// The application's own value, which only its host functions look at.
pub type Context = Arc<dyn Any + Send + Sync>;

/// Asks a person about calls, and gives a yes or a no for each. One that is missing is a no.
pub type Asker = Arc<dyn Fn(Vec<Pending>) -> BoxFuture<Vec<bool>> + Send + Sync>;
