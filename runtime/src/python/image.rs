//! The compiled snapshot: found in this process, loaded from the cache, or built.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::sync::{Arc, Mutex, OnceLock};

use wasmtime::{Engine, InstancePre, Linker, Module, ModuleExport, Store};

use super::engine::{self, Pool};
use super::guest::Guest;
use super::packages::{self, Packages};
use super::{imports, metering, snapshot};
use crate::cache::{Cache, sha256_hex};
use crate::error::address_space_cap;
use crate::lock::lock;
use crate::process::{BuiltOnce, fork, headroom};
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
        static LOADED: Mutex<BTreeMap<String, Arc<BuiltOnce<Image>>>> = Mutex::new(BTreeMap::new());

        let engine = &Pool::shared()?.engine;
        let name = cache_name(engine, python, metering::SOURCE);
        let slot = lock(&LOADED).entry(name.clone()).or_default().clone();
        slot.get_or_build(|| {
            let packages = packages::load(&python.packages, progress)?;
            let load = |file| load(engine, file);
            let portable = || Ok(cache_name(&portable_engine()?, python, metering::SOURCE));
            let module = match Cache::find(&name, load)? {
                Some(module) => module,
                None if let Some(module) = Cache::find(&portable()?, load)? => module,
                None => {
                    let build = || compile(engine, python, &packages, progress);
                    Cache::get_or_build(&name, progress, load, build, |compiled| {
                        // SAFETY: These bytes came from this engine a moment ago.
                        unsafe { load_bytes(engine, &compiled) }
                            .map_err(Error::engine("load the interpreter"))
                    })?
                }
            };
            let _hold = fork::hold_off();
            Ok(Self { packages, ..Self::link(&module)? })
        })
    }

    /// Adds a portable build to the cache, and lets every user read the cache.
    pub fn share(&self, python: &policy::Python, progress: &dyn Fn(&str)) -> Result<()> {
        let (portable, engine) = (portable_engine()?, &Pool::shared()?.engine);
        Cache::let_everyone_read().map_err(Error::io("share the cache"))?;
        let name = cache_name(&portable, python, metering::SOURCE);
        let build = || compile(&portable, python, &self.packages, progress);
        let unwritten = |_| Err(Error::Engine("cannot write to the cache".into()));
        Cache::get_or_build(&name, progress, |file| load(engine, file), build, unwritten).map(drop)
    }

    pub(super) fn copy_snapshot_once(&self) -> Result<()> {
        if self.pristine.get().is_none() {
            let (action, range) = ("start a session", self.prepared.module().image_range());
            // The module twice, an instance of it, and the copy.
            headroom::require(6 * (range.end.addr() - range.start.addr()), action)?;
            let _ = self.pristine.set(self.copy_snapshot().map_err(Error::engine(action))?);
        }
        Ok(())
    }

    /// Reads it from an instance outside the pool. In a slot, every page would stay mapped, and
    /// each later reset would have to scan them all.
    fn copy_snapshot(&self) -> wasmtime::Result<Vec<u8>> {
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
fn cache_name(engine: &Engine, python: &policy::Python, metering: [&str; 2]) -> String {
    let mut compatibility = DefaultHasher::new();
    (engine.precompile_compatibility_hash(), metering).hash(&mut compatibility);
    let key = (wardian_guest_python::DIGEST, env!("CARGO_PKG_VERSION"), compatibility.finish());
    format!("wardian-{}.cwasm", &sha256_hex(format!("{key:?} {python:?}"))[..32])
}

fn portable_engine() -> Result<Engine> {
    let config = engine::portable_config(Pool::shared()?.is_pooled);
    config.and_then(|config| Engine::new(&config)).map_err(Error::engine("start Wasmtime"))
}

/// `file` is an entry of the cache.
fn load(engine: &Engine, mut file: File) -> Option<Module> {
    let _hold = fork::hold_off();
    // SAFETY: Loading trusts the file to be Wasmtime's own output. Only this user and root can write
    // to it, it was written whole before it got its name, and no guest can reach it.
    unsafe {
        Module::deserialize_open_file(engine, file.try_clone().ok()?).ok().or_else(|| {
            // Code cannot run in place on a `noexec` mount.
            let mut compiled = Vec::new();
            file.read_to_end(&mut compiled).ok()?;
            load_bytes(engine, &compiled).ok()
        })
    }
}

/// # Safety
///
/// `compiled` must be Wasmtime's own output.
unsafe fn load_bytes(engine: &Engine, compiled: &[u8]) -> wasmtime::Result<Module> {
    let _hold = fork::hold_off();
    // SAFETY: The caller's promise is passed on.
    unsafe { Module::deserialize(engine, compiled) }
}

fn compile(
    engine: &Engine,
    python: &policy::Python,
    packages: &Option<Packages>,
    progress: &dyn Fn(&str),
) -> Result<Vec<u8>> {
    // A failed allocation would abort the caller's process.
    if address_space_cap().is_some_and(|cap| cap < ADDRESS_SPACE_TO_COMPILE) {
        let why = wasmtime::format_err!("it needs {}", format_size(ADDRESS_SPACE_TO_COMPILE));
        return Err(Error::engine("compile the interpreter")(why));
    }
    progress("Starting Python");
    let wasm = snapshot::take(python, packages.clone())?;
    progress("Compiling Python");
    snapshot::on_all_cores(|| engine.precompile_module(&wasm))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_was_metered_differently_is_not_taken_from_the_cache() {
        let (engine, python) = (&Pool::shared().unwrap().engine, policy::Python::default());
        let [tolls, bulk] = metering::SOURCE;
        let cheaper = tolls.replacen("const TOLL: u8 = ", "const TOLL: u8 = 0 * ", 1);
        let [now, then] = [tolls, &cheaper].map(|tolls| cache_name(engine, &python, [tolls, bulk]));
        assert_ne!(now, then);
    }
}
