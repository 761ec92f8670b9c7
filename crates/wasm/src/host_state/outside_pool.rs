//! The snapshot on an engine that has no pool: for a copy of its memory, and for the child
//! processes that find no slot.
//!
//! Each is made when it is first needed, since most applications need neither.
//!
//! - Assumes: the module is loaded already, and has been metered.
//! - Does not trust: that the process has room for another copy of it.

use std::sync::{Arc, OnceLock};

use wasmtime::{Engine, InstancePre, Linker, Module, Store};

use super::instance::InstanceState;
use crate::guest::Guest;
use crate::pool;
use crate::pool::Pool;
use wardian_base::per_process::OneAtATime;
use wardian_base::workers::blocking_step;
use wardian_base::{Error, Result, fork, headroom};
use wardian_vfs::SharedBytes;

/// Gives an engine the imports of a guest.
type Link = fn(&Engine) -> wasmtime::Result<Linker<InstanceState>>;

pub struct OutsidePool {
    link: Link,
    pub guest: Arc<Guest>,
    pub pool: &'static Pool,
    pub in_pool: InstancePre<InstanceState>,
    memory: OnceLock<SharedBytes>,
    for_children: OnceLock<InstancePre<InstanceState>>,
    making: OneAtATime,
}

impl OutsidePool {
    pub(crate) fn new(
        guest: Arc<Guest>,
        in_pool: InstancePre<InstanceState>,
        pool: &'static Pool,
        link: Link,
    ) -> Self {
        Self {
            memory: guest.started.clone().map(OnceLock::from).unwrap_or_default(),
            for_children: OnceLock::new(),
            making: OneAtATime::default(),
            guest,
            pool,
            in_pool,
            link,
        }
    }

    pub(crate) fn can_be_a_child(&self) -> bool {
        self.in_pool.module().get_export("wardian_spawned").is_some()
    }

    /// The size of a fresh instance's memory.
    pub(crate) fn memory_bytes(&self) -> usize {
        let memory = self.in_pool.module().get_export("memory").and_then(|it| it.memory().cloned());
        memory.map_or(0, |memory| (memory.minimum() * memory.page_size()) as usize)
    }

    /// What a fresh instance starts with. In a slot, every page that was read would stay mapped,
    /// and each later reset would have to scan them all.
    pub(crate) fn memory(&self, action: &'static str) -> Result<&SharedBytes> {
        self.made_once(&self.memory, action, |module| {
            let mut store = Store::new(module.engine(), ());
            let mut linker = Linker::new(module.engine());
            linker.define_unknown_imports_as_traps(&module)?;
            let memory = linker.instantiate(&mut store, &module)?.get_memory(&mut store, "memory");
            Ok(Arc::new(memory.map(|memory| memory.data(&store).to_vec()).unwrap_or_default()))
        })
    }

    pub(crate) fn for_children(&self, action: &'static str) -> Result<&InstancePre<InstanceState>> {
        self.made_once(&self.for_children, action, |module| {
            (self.link)(module.engine())?.instantiate_pre(&module)
        })
    }

    fn made_once<'a, T>(
        &self,
        place: &'a OnceLock<T>,
        action: &'static str,
        make: impl FnOnce(Module) -> wasmtime::Result<T>,
    ) -> Result<&'a T> {
        let unless_made = || {
            if let Some(made) = place.get() {
                return Ok(made);
            }
            let range = self.in_pool.module().image_range();
            // The module twice, an instance of it, and a copy of its memory.
            headroom::require(6 * (range.end.addr() - range.start.addr()), action)?;
            // Wasmtime takes locks of the whole process.
            let _hold = fork::hold_off();
            let made = self.load_again().and_then(make).map_err(Error::engine(action))?;
            Ok(place.get_or_init(|| made))
        };
        // It takes several times the module's size, and many first calls may come at once.
        place.get().map_or_else(|| blocking_step(|| self.making.run(unless_made)), Ok)
    }

    fn load_again(&self) -> wasmtime::Result<Module> {
        let engine = Engine::new(&pool::config(&self.guest.engine, self.pool.is_pooled))?;
        // SAFETY: These bytes come from a module that is already loaded.
        unsafe { Module::deserialize(&engine, self.in_pool.module().serialize()?) }
    }
}
