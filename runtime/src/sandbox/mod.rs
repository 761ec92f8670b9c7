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
mod given_files;
#[cfg(test)]
mod guest_tests;
mod interpreter;
mod judge;
mod map;
#[cfg(not(all(feature = "microvm", target_os = "linux")))]
#[path = "no_microvm.rs"]
pub(crate) mod microvm;
#[cfg(not(feature = "upstream"))]
mod no_upstream;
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
pub use judge::Judging;
pub use map::{Mapper, Pace};
#[cfg(not(feature = "upstream"))]
pub(crate) use no_upstream::ServerListing;
pub use packages::{resolve_packages, resolve_wheels};
pub(crate) use session::Session;
pub use shared::{Sandbox, StateFolder};
pub(crate) use state::State;
#[cfg(all(feature = "microvm", target_os = "linux"))]
pub(crate) use wardian_microvm as microvm;
#[cfg(feature = "upstream")]
pub(crate) use wardian_upstream::ServerListing;
