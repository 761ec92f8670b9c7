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
#![cfg_attr(not(all(feature = "dispatch", feature = "microvm")), allow(dead_code, unused_imports))]

pub mod audit;
mod budget;
mod cache;
mod cancel;
#[cfg(feature = "dispatch")]
pub mod dispatch;
mod doctor;
mod error;
mod executor;
mod function;
#[cfg(all(any(test, fuzzing), feature = "dispatch", feature = "microvm"))]
pub mod fuzz;
mod line;
mod lock;
#[cfg_attr(not(feature = "microvm"), path = "microvm/absent.rs")]
mod microvm;
mod outcome;
mod output;
pub mod policy;
mod process;
mod python;
mod request;
mod sandbox;
mod session;
pub mod units;
pub mod value;
mod workspace;

/// For Wardian's own front ends. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::budget::{Budget, Share};
    pub use crate::line::{Line, Place};
    pub use crate::sandbox::KeptTurn;
}

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct ReadmeExamples;

pub use cancel::Cancel;
pub use doctor::{Finding, Health, diagnose};
pub use error::{Error, Result};
pub use function::{Call, Function, FunctionError, Nesting};
pub use outcome::{Artifact, Failure, Isolation, Outcome, Status, Usage};
pub use output::Stream;
pub use policy::Policy;
pub use request::{InvalidRequest, Request};
pub use sandbox::{Compiled, Sandbox, SandboxBuilder};
pub use session::{Checkpoint, Session};
pub use value::Value;
