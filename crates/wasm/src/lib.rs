//! The WebAssembly backend: CPython on WASI, in a fresh Wasmtime instance for every call.
//!
//! - Assumes: Wasmtime keeps a guest inside its memory.
//! - Does not trust: the whole guest, our shim and prelude included.

#![allow(missing_docs, reason = "users see only what `wardian` exports")]

mod backend;
mod bundle;
mod command;
mod compiled;
mod conclusion;
#[cfg(test)]
mod exception_tests;
mod exchange;
mod fuel;
mod guest;
pub mod hand_made;
mod host_state;
#[cfg(test)]
mod hostile_tests;
mod imports;
mod mapping;
mod metering;
#[cfg(test)]
mod metering_tests;
mod next_row;
mod pages;
mod pool;
mod process_table;
mod processes;
mod refusals;
mod released;
mod reset;
#[cfg(all(test, target_os = "linux"))]
mod reset_tests;
mod restart;
mod run;
#[cfg(test)]
mod signal_tests;
mod snapshot;
mod suspending;
#[cfg(test)]
mod test_modules;
mod thaw;
mod traps;
mod trial;
mod wasi;

pub use backend::WasmBackend;
pub use bundle::register_guests;
pub use compiled::Cpu;
pub use guest::{Guest, GuestKind, MOST_TABLE_ELEMENTS};
pub use host_state::Computer;
pub use pool::{Claim, Pool};
pub use thaw::WASM_PAGE;
