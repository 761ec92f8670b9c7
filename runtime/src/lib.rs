//! Runs untrusted Python in a fresh WebAssembly instance, inside your process.
//!
//! ```
//! use wardian::{Policy, Request, Sandbox, Value};
//!
//! let sandbox = Sandbox::new(Policy::default())?;
//! let outcome = sandbox.run_blocking(Request::new("x * 2 + 1").input("x", 20))?;
//! assert_eq!(outcome.result, Some(Value::Int(41)));
//! # Ok::<(), wardian::Error>(())
//! ```
//!
//! Whatever the code does, a spent limit included, is an [`Outcome`]. An [`Error`] means that the
//! host failed.

// Parts of the core are there for the optional modules.
#![cfg_attr(
    not(all(feature = "microvm", feature = "upstream", target_os = "linux")),
    allow(dead_code, unused_imports)
)]

// The layers, from the bottom up. Each imports only from those before it.
mod base;

mod data;

mod vfs;

mod run;

mod backends;

mod sandbox;

#[cfg(feature = "dispatch")]
pub mod dispatch;

#[cfg(all(any(test, fuzzing), feature = "microvm", feature = "upstream", target_os = "linux"))]
pub mod fuzz;

/// For Wardian's own front ends. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::backends::wasm::register_guests;
    pub use crate::base::budget::{Budget, Share};
    pub use crate::base::cache::shipped::register_shipped;
    pub use crate::base::in_order::{InOrder, all_in_order};
    pub use crate::base::line::{Line, Place};
    pub use crate::base::lock::{Guard, lock, lock_while_blocking};
    pub use crate::base::turns::KeptTurn;
    pub use crate::base::workers::{blocking_step, guest_runtime, guest_threads, messenger};
    pub use crate::data::json_array::ArrayAsLines;
    pub use crate::data::value::record::{flatten, rebuild};
    #[cfg(feature = "upstream")]
    pub use crate::dispatch::http::{http_client, root_cause};
    pub use crate::run::functions::{Beginning, Begun};
    pub use crate::sandbox::saved::StoredGuest;
    pub use crate::sandbox::{StateFolder, resolve_packages, resolve_wheels};
}

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct ReadmeExamples;

pub use base::{Cancel, Error, ErrorKind, Result, units};
pub use data::{
    Artifact, Asker, Attachments, Failure, Finding, Health, InvalidRequest, Isolation, Listener,
    Outcome, Pending, PendingKind, Policy, Request, ResultFormat, Status, Stream, Usage, Value,
    judging, named, policy, value,
};
pub use run::RowResult;
pub use run::functions::{Approval, Call, Function, FunctionError, Nesting};
pub use sandbox::session::{Answers, Checkpoint, Session};
pub use sandbox::{Compiled, Mapper, Pace, Sandbox, SandboxBuilder, audit, diagnose};
