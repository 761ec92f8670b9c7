//! Modules that take CPython's place in tests, to do what it never would.

use std::time::Instant;

use wasmtime::{FuncType, Module, Store};

use super::guest::Guest;
use super::{Image, Job, Pool, World, imports, metering};
use crate::{Policy, Request, Result};

/// From WebAssembly's text format.
pub(crate) fn image(text: &str) -> Result<Image> {
    let wasm = metering::add_tolls(&wat::parse_str(text).unwrap()).unwrap();
    Image::link(&Module::new(&Pool::shared()?.engine, wasm).unwrap())
}

/// For an instance that is given nothing.
pub(super) fn store() -> Store<Guest> {
    let policy = Policy::default();
    let mut job = Job::new(Request::new(""), policy.limits, Default::default());
    let guest = Guest::new(World::new(&policy, &job.request, None), &mut job, Instant::now());
    guest.into_store(&Pool::shared().unwrap().engine).unwrap()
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
