//! Runs a module in CPython's place and with no snapshot, so that tests and fuzzers can do what it
//! never would.
//!
//! - Assumes: no release calls it.
//! - Does not trust: the module.

use std::sync::Arc;

use wardian_base::{Error, Result};
use wardian_data::{Policy, Request};
use wardian_run::{Job, OsState, Work};
use wardian_vfs::Packs;
use wasmtime::{FuncType, Module, Store, WasmFeatures};

use super::backend::WasmBackend;
use super::guest::Guest;
use super::host_state::{HostState, InstanceState};
use super::pool::Pool;
use super::{imports, metering};

pub(super) fn pool() -> &'static Pool {
    Pool::get(&Guest::built_in().engine).unwrap()
}

pub fn backend(module: &[u8]) -> Result<WasmBackend> {
    backend_of(Guest::built_in(), module)
}

/// The same, on an engine that has exceptions.
pub fn throwing_backend(module: &[u8]) -> Result<WasmBackend> {
    let mut guest = Guest::clone(&Guest::built_in());
    guest.engine.extra_features = WasmFeatures::EXCEPTIONS;
    guest.engine.instances = 16;
    backend_of(guest.into(), module)
}

fn backend_of(guest: Arc<Guest>, module: &[u8]) -> Result<WasmBackend> {
    let metered = metering::add_fuel_charges(module).map_err(Error::engine("meter"))?;
    let module = Module::new(&Pool::get(&guest.engine)?.engine, metered);
    WasmBackend::link(guest, Default::default(), &module.map_err(Error::engine("compile"))?)
}

/// What the built-in guest would start with.
pub fn os(policy: &Policy, request: &Request) -> OsState {
    let packs = Packs { library: Some(Guest::built_in().library.clone()), packages: None };
    OsState::new(policy, &request.options, packs.into())
}

/// For an instance that is given nothing.
pub(super) fn store() -> Store<InstanceState> {
    store_under(&Policy::default())
}

pub(super) fn store_under(policy: &Policy) -> Store<InstanceState> {
    let request = Request::new("");
    let os = os(policy, &request);
    let (job, stdin) = Job::bare(request, &policy.limits, Work::Run);
    let host = HostState::new(&job, os, stdin, Vec::new());
    host.into_store(&pool().engine, &Guest::built_in())
}

/// The module, the name and the type of everything that the host links.
pub fn imports() -> Vec<(String, String, FuncType)> {
    let mut store = store();
    let linker = imports::linker(store.engine()).unwrap();
    let all: Vec<_> = linker.iter(&mut store).collect();
    let signature = |item: wasmtime::Extern| item.ty(&store).unwrap_func().clone();
    all.into_iter()
        .map(|(module, name, item)| (module.into(), name.into(), signature(item)))
        .collect()
}
