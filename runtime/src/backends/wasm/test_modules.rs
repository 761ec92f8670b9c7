//! Modules that take CPython's place in tests, to do what it never would.

use std::time::Instant;

use wasmtime::{FuncType, Module, Store};

use super::backend::WasmBackend;
use super::guest::Guest;
use super::host_state::HostState;
use super::pool::Pool;
use super::{imports, metering};
use crate::base::Result;
use crate::data::{Policy, Request};
use crate::run::{Job, OsState};
use crate::vfs::Packs;

pub(super) fn pool() -> &'static Pool {
    Pool::get(&Guest::built_in().engine).unwrap()
}

/// From WebAssembly's text format.
pub(super) fn module(text: &str) -> Module {
    let wasm = metering::add_fuel_charges(&wat::parse_str(text).unwrap()).unwrap();
    Module::new(&pool().engine, wasm).unwrap()
}

/// One that runs this module, with no snapshot.
pub(crate) fn backend(text: &str) -> Result<WasmBackend> {
    WasmBackend::link(Guest::built_in(), Default::default(), &module(text))
}

/// What the built-in guest would start with.
pub(crate) fn os(policy: &Policy, request: &Request) -> OsState {
    let packs = Packs { library: Some(Guest::built_in().library.clone()), packages: None };
    OsState::new(policy, request, packs.into())
}

/// For an instance that is given nothing.
pub(super) fn store() -> Store<HostState> {
    let policy = Policy::default();
    let mut job = Job::new(Request::new(""), policy.limits, Default::default());
    let os = os(&policy, &job.request);
    let host = HostState::new(&Guest::built_in(), os, &mut job, Instant::now());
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
