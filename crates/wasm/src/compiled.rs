//! The snapshot as machine code: found in the cache or beside the library, or built and cached.
//!
//! - Assumes: only this user and root can write to the cache.
//! - Does not trust: that an entry is whole, or fits this CPU.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use wasmtime::{Engine, Module};

use super::guest::{Guest, GuestKind};
use super::pool::Pool;
use super::thaw::thaw;
use super::{metering, pool, snapshot};
use wardian_base::cache::{Cache, shipped};
use wardian_base::error::address_space_cap;
use wardian_base::hash::sha256_hex;
use wardian_base::notices::Notices;
use wardian_base::units::format_size;
use wardian_base::{Error, ErrorKind, Result, fork};
use wardian_data::policy;
use wardian_vfs::Packs;

const ADDRESS_SPACE_TO_COMPILE: u64 = 2 << 30;

/// What a module was compiled for.
#[derive(Clone, Copy, PartialEq)]
pub enum Cpu {
    This,
    Any,
}

/// What a snapshot is made from.
pub(super) struct Recipe<'a> {
    pub guest: &'a Guest,
    pub python: &'a policy::Python,
    pub pool: &'a Pool,
}

impl Recipe<'_> {
    /// The best that there is already, or else newly compiled.
    pub fn module(&self, packs: &Arc<Packs>, notices: Notices<'_>) -> Result<(Module, Cpu)> {
        let load = |file| load(&self.pool.engine, file);
        if let Some(module) = Cache::find(&self.name(), load)? {
            return Ok((module, Cpu::This));
        }
        let portable = self.name_for(&self.portable_engine()?, metering::SOURCE);
        match Cache::find(&portable, load)?.or_else(|| shipped::find(&portable, load)) {
            Some(module) => Ok((module, Cpu::Any)),
            None => Ok((self.tuned(packs, notices)?, Cpu::This)),
        }
    }

    /// For this CPU: from the cache, or built and put there.
    pub fn tuned(&self, packs: &Arc<Packs>, notices: Notices<'_>) -> Result<Module> {
        let engine = &self.pool.engine;
        let load = |file| load(engine, file);
        let build = || self.compile(engine, packs, notices);
        Cache::get_or_build(&self.name(), notices, load, build, |compiled| {
            // SAFETY: These bytes came from this engine a moment ago.
            unsafe { load_bytes(engine, &compiled) }.map_err(Error::engine("load the interpreter"))
        })
    }

    /// Adds a portable build to a package that is being made.
    pub fn ship(&self, packs: &Arc<Packs>, package: &Path, notices: Notices<'_>) -> Result<()> {
        let portable = self.portable_engine()?;
        let compiled = self.compile(&portable, packs, notices)?;
        shipped::write(package, &self.name_for(&portable, metering::SOURCE), &compiled)
            .map_err(Error::io(format!("write to {}", package.display())))
    }

    /// Adds a portable build to the cache, and lets every user read the cache.
    pub fn share(&self, packs: &Arc<Packs>, notices: Notices<'_>) -> Result<()> {
        let portable = self.portable_engine()?;
        Cache::let_everyone_read().map_err(Error::io("share the cache"))?;
        let name = self.name_for(&portable, metering::SOURCE);
        let load = |file| load(&self.pool.engine, file);
        let build = || self.compile(&portable, packs, notices);
        let unwritten = |_| Err(Error::new(ErrorKind::Engine, "cannot write to the cache"));
        Cache::get_or_build(&name, notices, load, build, unwritten).map(drop)
    }

    pub fn name(&self) -> String {
        self.name_for(&self.pool.engine, metering::SOURCE)
    }

    /// Keyed by the guest and what it preloads, this library and its metering, and Wasmtime's
    /// version, settings and target CPU.
    fn name_for(&self, engine: &Engine, metering: [&str; 5]) -> String {
        let mut compatibility = DefaultHasher::new();
        (engine.precompile_compatibility_hash(), metering).hash(&mut compatibility);
        let key = (self.guest.digest(), env!("CARGO_PKG_VERSION"), compatibility.finish());
        format!(
            "wardian-{}.cwasm",
            &sha256_hex(format!("{key:?} {:?}", (&self.python.preload, &self.python.packages)))
                [..32]
        )
    }

    fn portable_engine(&self) -> Result<Engine> {
        let config = pool::portable_config(&self.guest.engine, self.pool.is_pooled);
        config.and_then(|config| Engine::new(&config)).map_err(Error::engine("start Wasmtime"))
    }

    fn compile(
        &self,
        engine: &Engine,
        packs: &Arc<Packs>,
        notices: Notices<'_>,
    ) -> Result<Vec<u8>> {
        // A failed allocation would abort the caller's process.
        if address_space_cap().is_some_and(|cap| cap < ADDRESS_SPACE_TO_COMPILE) {
            let why = format!("it needs {}", format_size(ADDRESS_SPACE_TO_COMPILE));
            return Err(Error::engine("compile the interpreter")(why));
        }
        if let Some(memory) = &self.guest.started {
            let wasm = || thaw(engine, (*self.guest.module).as_ref(), (**memory).as_ref());
            let compiled = snapshot::on_all_cores(|| engine.precompile_module(&wasm()?));
            return compiled.map_err(|why| Error::load(format!("its guest is unusable: {why}")));
        }
        self.guest.check_content()?;
        if self.guest.kind == GuestKind::Programs {
            notices.step("Compiling bash and its tools");
            let metered = || metering::add_fuel_charges((*self.guest.module).as_ref());
            return snapshot::on_all_cores(|| engine.precompile_module(&metered()?));
        }
        notices.step("Starting Python");
        let wasm = snapshot::take(self.guest, self.python, packs.clone())?;
        notices.step("Compiling Python");
        snapshot::on_all_cores(|| engine.precompile_module(&wasm))
    }
}

/// `file` is an entry of the cache, or a shipped one.
fn load(engine: &Engine, mut file: File) -> Option<Module> {
    let _hold = fork::hold_off();
    // SAFETY: Loading trusts the file to be Wasmtime's own output. Only this user, root and whoever
    // could replace this library can write to it. It is whole, and no guest can reach it.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_was_metered_differently_is_not_taken_from_the_cache() {
        let guest = &Guest::built_in();
        let python = &policy::Python::default();
        let recipe = Recipe { guest, python, pool: Pool::get(&guest.engine).unwrap() };
        let cheaper = metering::SOURCE.map(|it| it.replace("CHARGE: i32 = ", "CHARGE: i32 = 0 * "));
        let cheaper = cheaper.each_ref().map(String::as_str);
        assert_ne!(recipe.name(), recipe.name_for(&recipe.pool.engine, cheaper));
    }
}
