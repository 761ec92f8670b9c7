//! Hand-made modules, from WebAssembly's text format.

use wardian_base::Result;
use wasmtime::Module;

use super::backend::WasmBackend;
pub(super) use super::hand_made::{os, pool, store, store_under};
use super::{hand_made, metering};

pub(super) fn module(text: &str) -> Module {
    let metered = metering::add_fuel_charges(&wat::parse_str(text).unwrap()).unwrap();
    Module::new(&pool().engine, metered).unwrap()
}

pub(super) fn backend(text: &str) -> Result<WasmBackend> {
    hand_made::backend(&wat::parse_str(text).unwrap())
}

pub(super) fn throwing_backend(text: &str) -> Result<WasmBackend> {
    hand_made::throwing_backend(&wat::parse_str(text).unwrap())
}
