//! Modules that take CPython's place in tests, to do what it never would.

use std::sync::Arc;

use wasmtime::{FuncType, Module, Store, WasmFeatures};

use super::backend::WasmBackend;
use super::guest::Guest;
use super::host_state::HostState;
use super::pool::Pool;
use super::{imports, metering};
use crate::base::{Error, Result};
use crate::data::{Policy, Request};
use crate::run::{Job, OsState, Work};
use crate::vfs::Packs;

pub(super) fn pool() -> &'static Pool {
    Pool::get(&Guest::built_in().engine).unwrap()
}

/// From WebAssembly's text format.
pub(super) fn module(text: &str) -> Module {
    Module::new(&pool().engine, metered(text)).unwrap()
}

fn metered(text: &str) -> Vec<u8> {
    metering::add_fuel_charges(&wat::parse_str(text).unwrap()).unwrap()
}

/// One that runs this module, with no snapshot.
pub(crate) fn backend(text: &str) -> Result<WasmBackend> {
    backend_of(Guest::built_in(), text)
}

/// The same, on an engine that has exceptions.
pub(crate) fn throwing_backend(text: &str) -> Result<WasmBackend> {
    let mut guest = Guest::clone(&Guest::built_in());
    (guest.engine.extra_features, guest.engine.instances) = (WasmFeatures::EXCEPTIONS, 16);
    backend_of(guest.into(), text)
}

fn backend_of(guest: Arc<Guest>, text: &str) -> Result<WasmBackend> {
    let module = Module::new(&Pool::get(&guest.engine)?.engine, metered(text));
    WasmBackend::link(guest, Default::default(), &module.map_err(Error::engine("compile"))?)
}

/// What the built-in guest would start with.
pub(crate) fn os(policy: &Policy, request: &Request) -> OsState {
    let packs = Packs { library: Some(Guest::built_in().library.clone()), packages: None };
    OsState::new(policy, &request.options, packs.into())
}

/// For an instance that is given nothing.
pub(super) fn store() -> Store<HostState> {
    let policy = Policy::default();
    let request = Request::new("");
    let os = os(&policy, &request);
    let (job, stdin) = Job::bare(request, &policy.limits, Work::Run);
    let host = HostState::new(&Guest::built_in(), &job, os, stdin, Vec::new());
    host.into_store(&pool().engine).unwrap()
}

/// The module, the name and the type of everything that the host links.
pub(crate) fn imports() -> Vec<(String, String, FuncType)> {
    let mut store = store();
    let linker = imports::linker(store.engine()).unwrap();
    let all: Vec<_> = linker.iter(&mut store).collect();
    let signature = |item: wasmtime::Extern| item.ty(&store).unwrap_func().clone();
    all.into_iter()
        .map(|(module, name, item)| (module.into(), name.into(), signature(item)))
        .collect()
}
