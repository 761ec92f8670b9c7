//! The WebAssembly backend: CPython on WASI, in a fresh Wasmtime instance for every call.
//!
//! - Assumes: Wasmtime keeps a guest inside its memory.
//! - Does not trust: the whole guest, our shim and prelude included.

mod backend;
mod bulk;
mod bundle;
mod compiled;
mod conclusion;
#[cfg(test)]
mod exception_tests;
mod guest;
mod host_state;
#[cfg(test)]
mod hostile_tests;
mod imports;
mod mapping;
mod metering;
mod next_row;
mod pages;
mod pool;
mod refusals;
mod released;
mod reset;
#[cfg(all(test, target_os = "linux"))]
mod reset_tests;
mod run;
#[cfg(test)]
mod signal_tests;
mod snapshot;
mod suspending;
#[cfg(any(test, fuzzing))]
pub(crate) mod test_modules;
mod thaw;
mod traps;
mod wasi;

pub(crate) use backend::WasmBackend;
pub use bundle::register_guests;
pub(crate) use compiled::Cpu;
pub(crate) use guest::{Guest, MOST_TABLE_ELEMENTS};
pub(crate) use pool::{Claim, Pool};
pub(crate) use thaw::WASM_PAGE;
