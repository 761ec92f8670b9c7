//! The places where code runs: a WebAssembly instance, and a microVM.
//!
//! - Assumes: the sandbox has chosen one, and has put the request's files in the workspace.
//! - Does not trust: the whole guest, our own parts of it included.

#[cfg_attr(not(all(feature = "microvm", target_os = "linux")), path = "microvm/absent.rs")]
pub(crate) mod microvm;
pub(crate) mod wasm;
