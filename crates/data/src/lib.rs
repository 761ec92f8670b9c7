//! What goes into a run and what comes out. Nothing here runs code.
//!
//! - Assumes: nothing of the layers above.
//! - Does not trust: all of a request but its paths of the host, and all that a guest put into an
//!   outcome.

#![allow(missing_docs, reason = "users see only what `wardian` exports")]
#![forbid(unsafe_code)]

mod file_name;
mod finding;
pub mod json_array;
pub mod judging;
mod outcome;
mod pending;
pub mod policy;
mod request;
mod stream;
pub mod value;

pub use file_name::{LONGEST_NAME, split_name};
pub use finding::{Finding, Health};
pub use outcome::sessions_full;
pub use outcome::{Artifact, Failure, Isolation, Outcome, Status, Usage};
pub use pending::{Pending, PendingKind};
pub use policy::Policy;
pub use request::{Asker, Attachments, Context, InvalidRequest, Request, ResultFormat, named};
pub use request::{
    Bytecode, Code, InputFile, Language, Options, Program, SandboxId, Source, Stdin,
};
pub use stream::{Listener, Stream};
pub use value::Value;
