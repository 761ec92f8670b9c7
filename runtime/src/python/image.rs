//! The compiled snapshot: found in this process, loaded from the cache, or built.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use wasmtime::{Engine, InstancePre, Linker, Module, ModuleExport, Store};

use super::engine::{self, Pool};
use super::guest::Guest;
use super::packages::{self, Packages};
use super::{imports, snapshot};
use crate::cache::{Cache, sha256_hex};
use crate::error::address_space_cap;
use crate::units::format_size;
use crate::{Error, Result, policy};

const ADDRESS_SPACE_TO_COMPILE: u64 = 2 << 30;

pub(crate) struct Image {
    pub(super) prepared: InstancePre<Guest>,
    pub(super) memory_export: ModuleExport,
    pub(super) run_export: ModuleExport,
    pub packages: Option<Packages>,
    /// A copy of a fresh instance's memory, made when a session first needs it.
    pub(super) pristine: OnceLock<Vec<u8>>,
}

impl Image {
    pub fn get(python: &policy::Python, progress: &dyn Fn(&str)) -> Result<Arc<Self>> {
        type Slot = Arc<Mutex<Option<Arc<Image>>>>;
        static LOADED: Mutex<BTreeMap<String, Slot>> = Mutex::new(BTreeMap::new());

        let engine = &Pool::shared()?.engine;
        let name = cache_name(engine, python);
        let slot = LOADED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(name.clone())
            .or_default()
            .clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(image) = &*slot {
            return Ok(image.clone());
        }
        let packages = packages::load(&python.packages, progress)?;
        let module = load_or_build(engine, &name, python, &packages, progress)?;
        let image = Self { packages, ..Self::link(&module)? };
        Ok(slot.insert(Arc::new(image)).clone())
    }

    /// Reads it from an instance outside the pool. In a slot, every page would stay mapped, and
    /// each later reset would have to scan them all.
    pub(super) fn copy_snapshot(&self) -> wasmtime::Result<Vec<u8>> {
        let engine = Engine::new(&engine::config(Pool::shared()?.is_pooled))?;
        // SAFETY: These bytes come from a module that is already loaded.
        let module = unsafe { Module::deserialize(&engine, self.prepared.module().serialize()?) }?;
        let (mut store, mut linker) = (Store::new(&engine, ()), Linker::new(&engine));
        store.set_fuel(u64::MAX)?;
        linker.define_unknown_imports_as_traps(&module)?;
        let memory = linker.instantiate(&mut store, &module)?.get_memory(&mut store, "memory");
        Ok(memory.map(|memory| memory.data(&store).to_vec()).unwrap_or_default())
    }

    pub(super) fn link(module: &Module) -> Result<Self> {
        let prepared =
            imports::linker(module.engine()).and_then(|linker| linker.instantiate_pre(module));
        let export = |name| {
            let missing = || Error::Engine(format!("the guest does not export {name}"));
            module.get_export_index(name).ok_or_else(missing)
        };
        Ok(Self {
            prepared: prepared.map_err(Error::engine("link the interpreter"))?,
            memory_export: export("memory")?,
            run_export: export("wardian_run")?,
            packages: None,
            pristine: OnceLock::new(),
        })
    }
}

/// Keyed by the guest and what it preloads, this library and its tolls, and Wasmtime's version,
/// settings and target CPU.
fn cache_name(engine: &Engine, python: &policy::Python) -> String {
    let mut compatibility = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compatibility);
    include_str!("metering.rs").hash(&mut compatibility);
    let key = (wardian_guest_python::DIGEST, env!("CARGO_PKG_VERSION"), compatibility.finish());
    format!("wardian-{}.cwasm", &sha256_hex(format!("{key:?} {python:?}"))[..32])
}

fn load_or_build(
    engine: &Engine,
    name: &str,
    python: &policy::Python,
    packages: &Option<Packages>,
    progress: &dyn Fn(&str),
) -> Result<Module> {
    // SAFETY: Loading trusts the file to be Wasmtime's own output. Only this user can write to it,
    // it was written whole before it got its name, and no guest can reach it.
    let load = |file| unsafe { Module::deserialize_open_file(engine, file) }.ok();
    let build = || {
        // A failed allocation would abort the caller's process.
        if address_space_cap().is_some_and(|cap| cap < ADDRESS_SPACE_TO_COMPILE) {
            let why = wasmtime::format_err!("it needs {}", format_size(ADDRESS_SPACE_TO_COMPILE));
            return Err(Error::engine("compile the interpreter")(why));
        }
        progress("Starting Python");
        let wasm = snapshot::take(python, packages.clone())?;
        progress("Compiling Python");
        snapshot::on_all_cores(|| engine.precompile_module(&wasm))
    };
    Cache::get_or_build(name, progress, load, build, |compiled| {
        // SAFETY: These bytes came from this engine a moment ago.
        unsafe { Module::deserialize(engine, compiled) }
            .map_err(Error::engine("load the interpreter"))
    })
}
