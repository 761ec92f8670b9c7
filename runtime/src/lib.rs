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

#![forbid(unsafe_code)]
// Parts of the sandbox are there for the optional modules.
#![cfg_attr(
    not(all(feature = "microvm", feature = "upstream", target_os = "linux")),
    allow(dead_code, unused_imports)
)]

mod sandbox;

#[cfg(feature = "dispatch")]
pub mod dispatch;

/// What a package of Wardian tells the library about its own files, and how it pins others.
pub mod packaging {
    pub use wardian_base::cache::shipped::register_shipped;
    pub use wardian_wasm::register_guests;

    pub use crate::sandbox::{resolve_packages, resolve_wheels};
}

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct ReadmeExamples;

#[doc(hidden)]
pub use sandbox::Judging;
pub use sandbox::saved::StoredGuest;
pub use sandbox::session::{Answers, Checkpoint, Session, Upload};
pub use sandbox::{Compiled, Mapper, Pace, Sandbox, SandboxBuilder, StateFolder, audit, diagnose};
pub use wardian_base::turns::KeptTurn;
pub use wardian_base::{Cancel, Error, ErrorKind, Result, units};
pub use wardian_data::{
    Artifact, Asker, Attachments, Failure, Finding, Health, InvalidRequest, Isolation, Listener,
    Outcome, Pending, PendingKind, Policy, Request, ResultFormat, Status, Stream, Usage, Value,
    judging, named, policy, value,
};
pub use wardian_run::RowResult;
pub use wardian_run::functions::{
    Approval, Beginning, Begun, Call, Function, FunctionError, Nesting,
};
pub use wardian_vfs::{FileInfo, FileReader, Listing};
