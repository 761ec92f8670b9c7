//! Wasmtime's configuration, and a pool of slots for instances.
//!
//! - Assumes: whoever makes an instance with the pool's engine holds a slot.
//! - Does not trust: that the process has the address space for a pool.

use std::sync::Mutex;

use tokio::sync::OwnedSemaphorePermit;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, ProfilingStrategy, WasmFeatures};

use super::guest::EngineSettings;
use super::traps;
use wardian_base::executor::race;
use wardian_base::lock::lock;
use wardian_base::turns::Turns;
use wardian_base::{Error, Result, system};

/// For runs that host functions make. The runs that wait for those may hold all the others.
const SPARE_SLOTS: u32 = 32;
/// For sandboxes that have no other run under way, so that busy ones cannot keep them waiting.
const FIRST_SLOTS: u32 = 32;

/// For child processes. One that finds none free is mapped on its own, which is slower.
const CHILD_SLOTS: u32 = 32;

/// Decides which slots a run may take when the usual ones are all in use.
#[derive(Clone, Copy)]
pub enum Claim {
    Nested,
    FirstOfItsSandbox,
    Usual,
}

/// What CPython's recursion limits assume.
const WASM_STACK: usize = 16 << 20;
/// Room for host calls made from the deepest guest frame.
const HOST_STACK: usize = 2 << 20;
pub(super) const FIBER_STACK: usize = WASM_STACK + HOST_STACK;

impl EngineSettings {
    fn slots(&self) -> u32 {
        self.instances + SPARE_SLOTS + FIRST_SLOTS + CHILD_SLOTS
    }

    fn child_slots(&self) -> u32 {
        if self.instances == 0 { self.slots() } else { CHILD_SLOTS }
    }
}

pub struct Pool {
    pub engine: Engine,
    settings: EngineSettings,
    slots: Turns,
    spare_slots: Turns,
    first_slots: Turns,
    child_slots: Turns,
    /// False if the address space was too small, so that each instance is mapped on its own.
    pub is_pooled: bool,
    pub scans_pages: bool,
}

impl Pool {
    /// The process's one pool with these settings.
    pub fn get(settings: &EngineSettings) -> Result<&'static Self> {
        static POOLS: Mutex<Vec<&Pool>> = Mutex::new(Vec::new());
        let mut pools = lock(&POOLS);
        if let Some(pool) = pools.iter().find(|pool| pool.settings == *settings) {
            return Ok(pool);
        }
        traps::install()?;
        let pool = Self::new(*settings).map_err(Error::engine("start Wasmtime"))?;
        let pool = Box::leak(Box::new(pool));
        pools.push(pool);
        Ok(pool)
    }

    fn new(settings: EngineSettings) -> wasmtime::Result<Self> {
        let scans_pages = PoolingAllocationConfig::is_pagemap_scan_available()
            && std::env::var_os("WARDIAN_NO_PAGE_SCAN").is_none();
        let strategy = pooling(&settings, scans_pages);
        let pooled = Engine::new(config(&settings, true).allocation_strategy(strategy));
        let is_pooled = pooled.is_ok();
        let engine = pooled.or_else(|error| {
            tracing::warn!(%error, "cannot reserve the instance pool, so calls will be slower");
            Engine::new(&config(&settings, false))
        })?;
        let turns = |count: u32| Turns::inherited(count as usize);
        Ok(Self {
            engine,
            settings,
            slots: turns(settings.instances),
            spare_slots: turns(SPARE_SLOTS),
            first_slots: turns(FIRST_SLOTS),
            child_slots: turns(settings.child_slots()),
            is_pooled,
            scans_pages: scans_pages && is_pooled,
        })
    }

    pub(super) fn slot_for_a_child(&self) -> Option<OwnedSemaphorePermit> {
        self.child_slots.try_take(1)
    }

    pub async fn slot(&self, claim: Claim) -> Result<OwnedSemaphorePermit> {
        let taken = match claim {
            Claim::Nested => race(self.slots.take(), self.spare_slots.take()).await,
            Claim::FirstOfItsSandbox => race(self.slots.take(), self.first_slots.take()).await,
            Claim::Usual => self.slots.take().await,
        };
        // A child that was forked from a full pool has only the spare ones.
        if taken.is_ok() { taken } else { self.spare_slots.take().await }
    }
}

/// Without 4 GiB of address space for each instance, every memory access is checked by code.
pub(super) fn config(settings: &EngineSettings, has_address_space: bool) -> Config {
    let mut config = traps::config();
    // Exceptions live in a collected heap. No guest may put anything else there.
    let throws = settings.throws();
    config
        .wasm_features(WasmFeatures::EXCEPTIONS | WasmFeatures::GC_TYPES, throws)
        .wasm_features(WasmFeatures::GC, !throws)
        .wasm_features(settings.extra_features, true)
        .max_wasm_stack(WASM_STACK)
        .async_stack_size(FIBER_STACK)
        // Map the snapshot copy-on-write, however sparse it is.
        .memory_guaranteed_dense_image_size(1 << 30)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    if std::env::var_os("WARDIAN_PERF_MAP").is_some() {
        config.profiler(ProfilingStrategy::PerfMap);
    }
    if !has_address_space {
        config
            .memory_reservation(0)
            .memory_guard_size(64 << 10)
            .memory_reservation_for_growth(64 << 20);
    }
    config
}

/// For code that any CPU of this architecture can run. On x86-64, that is those since about 2009.
pub(super) fn portable_config(
    settings: &EngineSettings,
    has_address_space: bool,
) -> wasmtime::Result<Config> {
    let mut config = config(settings, has_address_space);
    config.target(&format!("{}-{}", std::env::consts::ARCH, system::TARGET_SUFFIX))?;
    if cfg!(target_arch = "x86_64") {
        for feature in ["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"] {
            // SAFETY: Wasmtime refuses to load the code on a CPU that lacks one of these.
            unsafe { config.cranelift_flag_enable(feature) };
        }
    }
    Ok(config)
}

fn pooling(settings: &EngineSettings, scans_pages: bool) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    let slots = settings.slots();
    pool.total_core_instances(slots)
        .total_memories(if settings.throws() { 2 * slots } else { slots })
        .total_gc_heaps(if settings.throws() { slots } else { 0 })
        .total_tables(slots)
        .total_stacks(slots)
        .table_elements(settings.table_elements)
        // An instance has a reference of 32 bytes for each function that its table can hold.
        .max_core_instance_size((1 << 20) + 32 * settings.table_elements)
        .max_unused_warm_slots(32)
        .table_keep_resident(2 * settings.table_elements);
    // Without the scan, every resident page would be copied back after each call, dirty or not.
    if scans_pages {
        pool.pagemap_scan(Enabled::Yes)
            .linear_memory_keep_resident(settings.keep_resident)
            .table_keep_resident(size_of::<usize>() * settings.table_elements);
    }
    pool
}
