//! One guest's snapshot, linked and ready for calls. A process loads each once.
//!
//! - Assumes: the module has been metered.
//! - Does not trust: that it has the exports and imports that it should.

use super::compiled::{Cpu, Recipe};
use super::guest::{Guest, GuestKind};
use super::host_state::{Computer, OutsidePool};
use super::imports;
use super::metering::GAUGE;
use super::pool::Pool;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use wardian_base::lock::lock;
use wardian_base::notices::Notices;
use wardian_base::per_process::BuiltOnce;
use wardian_base::{Error, ErrorKind, Result, fork};
use wardian_data::{Policy, policy};
use wardian_run::{ProgramHost, USUAL_VARIABLES};
use wardian_vfs::{Packs, Programs, SharedBytes};

use wasmtime::{Module, ModuleExport};

pub struct WasmBackend {
    pub(super) memory_export: ModuleExport,
    pub(super) gauge_export: ModuleExport,
    /// A bundle of programs has none.
    pub(super) run_export: Option<ModuleExport>,
    /// A bundle of an earlier release knows only scripts and calls.
    pub(super) knows_trials: bool,
    pub guest: Arc<Guest>,
    pub pool: &'static Pool,
    /// What the snapshot was started with.
    pub packs: Arc<Packs>,
    pub cpu: Cpu,
    python: policy::Python,
    pub(super) outside_pool: Arc<OutsidePool>,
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
        Self::link(guest, packs, &module).map_err(unusable)
    }

    /// What a fresh instance starts with.
    pub fn snapshot_memory(&self) -> Result<&SharedBytes> {
        self.outside_pool.memory("start a session")
    }

    /// The guest of a session that an earlier release saved may not.
    pub fn can_have_children(&self) -> bool {
        self.outside_pool.can_be_a_child()
    }

    /// Does now what the first child would have to wait for.
    pub fn prepare_for_children(&self) -> Result<()> {
        self.snapshot_memory()?;
        self.outside_pool.for_children("prepare for child processes").map(drop)
    }

    pub(super) fn link(guest: Arc<Guest>, packs: Arc<Packs>, module: &Module) -> Result<Self> {
        let prepared =
            imports::linker(module.engine()).and_then(|linker| linker.instantiate_pre(module));
        let export = |name| {
            let missing =
                || Error::new(ErrorKind::Engine, format!("the guest does not export {name}"));
            module.get_export_index(name).ok_or_else(missing)
        };
        let pool = Pool::get(&guest.engine)?;
        let prepared = prepared.map_err(Error::engine("link the interpreter"))?;
        Ok(Self {
            memory_export: export("memory")?,
            gauge_export: export(GAUGE)?,
            run_export: (guest.kind == GuestKind::Python)
                .then(|| export("wardian_run"))
                .transpose()?,
            knows_trials: module.imports().any(|import| import.name() == "exchange"),
            outside_pool: Arc::new(OutsidePool::new(
                guest.clone(),
                prepared,
                pool,
                imports::linker,
            )),
            pool,
            guest,
            packs,
            cpu: Cpu::This,
            python: policy::Python::default(),
        })
    }
}

impl Computer {
    pub fn new(
        policy: &Policy,
        unix: Option<&WasmBackend>,
        microvm: Option<Arc<dyn ProgramHost>>,
    ) -> Self {
        let usual = USUAL_VARIABLES.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let mut variables = BTreeMap::from(usual);
        variables.extend(policy.environment.resolve());
        let programs = Programs {
            bundle: unix.map(|unix| unix.guest.library.clone()),
            in_microvm: microvm.as_ref().map(|_| Default::default()),
        };
        Self {
            unix: unix.map(|unix| unix.outside_pool.clone()),
            microvm,
            programs: Arc::new(programs),
            variables: variables.iter().map(|(name, value)| format!("{name}={value}")).collect(),
        }
    }
}
