//! One guest's snapshot, linked and ready for calls. A process loads each once.
//!
//! - Assumes: the module has been metered.
//! - Does not trust: that it has the exports and imports that it should.

use super::compiled::{Cpu, Recipe};
use super::guest::Guest;
use super::host_state::HostState;
use super::pool::Pool;
use super::{imports, pool};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use wardian_base::lock::lock;
use wardian_base::notices::Notices;
use wardian_base::per_process::{BuiltOnce, OneAtATime};
use wardian_base::workers::blocking_step;
use wardian_base::{Error, ErrorKind, Result, fork, headroom};
use wardian_data::policy;
use wardian_vfs::{Packs, SharedBytes};

use wasmtime::{Engine, InstancePre, Linker, Module, ModuleExport, Store};

pub struct WasmBackend {
    pub(super) prepared: InstancePre<HostState>,
    pub(super) memory_export: ModuleExport,
    pub(super) run_export: ModuleExport,
    pub guest: Arc<Guest>,
    pub pool: &'static Pool,
    /// What the snapshot was started with.
    pub packs: Arc<Packs>,
    pub cpu: Cpu,
    python: policy::Python,
    /// A copy of a fresh instance's memory, made when a session first needs it.
    pristine: OnceLock<SharedBytes>,
    copying: OneAtATime,
}

impl WasmBackend {
    /// The process's one backend for this guest with these preloads and packages.
    pub fn get(
        guest: &Arc<Guest>,
        python: &policy::Python,
        packages: impl FnOnce() -> Result<Option<SharedBytes>>,
        notices: Notices<'_>,
    ) -> Result<Arc<Self>> {
        type Loaded = BTreeMap<String, Arc<BuiltOnce<WasmBackend>>>;
        static LOADED: Mutex<Loaded> = Mutex::new(BTreeMap::new());

        guest.check_protocol()?;
        let recipe = Recipe { guest, python, pool: Pool::get(&guest.engine)? };
        let slot = lock(&LOADED).entry(recipe.name()).or_default().clone();
        slot.get_or_build(|| {
            let packs = Packs { library: Some(guest.library.clone()), packages: packages()? };
            let packs = Arc::new(packs);
            let (module, cpu) = recipe.module(&packs, notices)?;
            let _hold = fork::hold_off();
            Ok(Self { cpu, python: python.clone(), ..Self::link(guest.clone(), packs, &module)? })
        })
    }

    /// Prepares the cache for other users and other CPUs.
    pub fn share(&self, notices: Notices<'_>) -> Result<()> {
        self.recipe().share(&self.packs, notices)
    }

    /// Compiles it for this CPU, for the processes to come.
    pub fn tune(&self, notices: Notices<'_>) -> Result<()> {
        match self.cpu {
            Cpu::This => Ok(()),
            Cpu::Any => self.recipe().tuned(&self.packs, notices).map(drop),
        }
    }

    pub fn ship(&self, package: &Path, notices: Notices<'_>) -> Result<()> {
        self.recipe().ship(&self.packs, package, notices)
    }

    fn recipe(&self) -> Recipe<'_> {
        Recipe { guest: &self.guest, python: &self.python, pool: self.pool }
    }

    /// For the guest of a saved session. The process forgets it with the last such session.
    pub fn thawed(guest: Arc<Guest>, notices: Notices<'_>) -> Result<Self> {
        let unusable = |why| Error::load(format!("its guest is unusable: {why}"));
        guest.check_protocol().map_err(unusable)?;
        let python = &policy::Python::default();
        let packs = Arc::default();
        let recipe = Recipe { guest: &guest, python, pool: Pool::get(&guest.engine)? };
        let (module, _) = recipe.module(&packs, notices)?;
        let _hold = fork::hold_off();
        let pristine = guest.started.clone();
        let backend = Self::link(guest, packs, &module).map_err(unusable)?;
        Ok(Self { pristine: pristine.map(OnceLock::from).unwrap_or_default(), ..backend })
    }

    /// What a fresh instance starts with.
    pub fn snapshot_memory(&self) -> Result<&SharedBytes> {
        if let Some(memory) = self.pristine.get() {
            return Ok(memory);
        }
        // Making the copy takes several times its size, and many first calls may come at once.
        blocking_step(|| self.copying.run(|| self.make_snapshot_memory()))
    }

    fn make_snapshot_memory(&self) -> Result<&SharedBytes> {
        if let Some(memory) = self.pristine.get() {
            return Ok(memory);
        }
        let action = "start a session";
        let range = self.prepared.module().image_range();
        // The module twice, an instance of it, and the copy.
        headroom::require(6 * (range.end.addr() - range.start.addr()), action)?;
        // Wasmtime takes locks of the whole process.
        let _hold = fork::hold_off();
        let copy = self.copy_snapshot().map_err(Error::engine(action))?;
        Ok(self.pristine.get_or_init(|| Arc::new(copy)))
    }

    /// Reads it from an instance outside the pool. In a slot, every page would stay mapped, and
    /// each later reset would have to scan them all.
    fn copy_snapshot(&self) -> wasmtime::Result<Vec<u8>> {
        let engine = Engine::new(&pool::config(&self.guest.engine, self.pool.is_pooled))?;
        // SAFETY: These bytes come from a module that is already loaded.
        let module = unsafe { Module::deserialize(&engine, self.prepared.module().serialize()?) }?;
        let mut store = Store::new(&engine, ());
        let mut linker = Linker::new(&engine);
        store.set_fuel(u64::MAX)?;
        linker.define_unknown_imports_as_traps(&module)?;
        let memory = linker.instantiate(&mut store, &module)?.get_memory(&mut store, "memory");
        Ok(memory.map(|memory| memory.data(&store).to_vec()).unwrap_or_default())
    }

    pub(super) fn link(guest: Arc<Guest>, packs: Arc<Packs>, module: &Module) -> Result<Self> {
        let prepared =
            imports::linker(module.engine()).and_then(|linker| linker.instantiate_pre(module));
        let export = |name| {
            let missing =
                || Error::new(ErrorKind::Engine, format!("the guest does not export {name}"));
            module.get_export_index(name).ok_or_else(missing)
        };
        Ok(Self {
            prepared: prepared.map_err(Error::engine("link the interpreter"))?,
            memory_export: export("memory")?,
            run_export: export("wardian_run")?,
            pool: Pool::get(&guest.engine)?,
            guest,
            packs,
            cpu: Cpu::This,
            python: policy::Python::default(),
            pristine: OnceLock::new(),
            copying: OneAtATime::default(),
        })
    }
}
