//! What runs inside Wardian's microVM, and how its image is built. Only `wardian` should use this.

#![forbid(unsafe_code)]

pub mod frame;
pub mod image;

/// The guest's first process. It is empty on hosts that have no microVM.
pub static AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent"));

/// Runs Python code in the VM as the WebAssembly guest would.
pub static PYTHON_RUNNER: &str = include_str!("../runner.py");
