//! `Sandbox` and `Session`: admission, routing, and the audit record.
//!
//! - Assumes: the policy, the host functions and the audit sink are the application's.
//! - Does not trust: requests, and what backends bring back.

mod attempt;
pub mod audit;
mod budgets;
mod builder;
mod compiled;
mod doctor;
mod driver;
mod footing;
#[cfg(test)]
mod guest_tests;
mod interpreter;
mod judge;
mod map;
mod packages;
mod runs;
pub(crate) mod saved;
pub(crate) mod session;
mod shared;
mod state;

pub(crate) use attempt::{Attempt, Halt};
pub use builder::SandboxBuilder;
pub use compiled::Compiled;
pub use doctor::diagnose;
pub(crate) use driver::{Admitted, Venue};
pub use map::{Mapper, Pace};
pub use packages::{resolve_packages, resolve_wheels};
pub(crate) use session::Session;
pub use shared::{Sandbox, StateFolder};
