//! Wasmtime's configuration, and the process's one pool of instance slots.

use std::sync::OnceLock;

use tokio::sync::OwnedSemaphorePermit;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::executor::race;
use crate::process::{Turns, fork, traps};
use crate::{Error, Result};

/// Instances alive at once in one process. An unused slot costs only address space.
pub(crate) const POOL_SIZE: u32 = 256;
/// More, for runs that host functions make. The runs that wait for those may hold all the others.
const SPARE_SLOTS: u32 = 32;

/// What CPython's recursion limits assume.
const WASM_STACK: usize = 16 << 20;
/// Room for host calls made from the deepest guest frame.
const HOST_STACK: usize = 2 << 20;
pub(super) const FIBER_STACK: usize = WASM_STACK + HOST_STACK;
/// Dirty pages up to this size are restored by copying, which is cheaper than faulting them in.
const KEEP_RESIDENT: usize = 4 << 20;

pub(crate) struct Pool {
    pub engine: Engine,
    slots: Turns,
    spare_slots: Turns,
    /// False if the address space was too small, so that each instance is mapped on its own.
    pub is_pooled: bool,
    pub scans_pages: bool,
}

impl Pool {
    pub fn shared() -> Result<&'static Self> {
        static SHARED: OnceLock<Result<Pool, String>> = OnceLock::new();
        let _hold = fork::hold_off();
        let pool = SHARED.get_or_init(|| {
            let made = traps::install(Self::new).map_err(|error| error.to_string())?;
            made.map_err(|cause| format!("{cause:#}"))
        });
        pool.as_ref().map_err(|cause| Error::Engine(format!("cannot start Wasmtime: {cause}")))
    }

    fn new() -> wasmtime::Result<Self> {
        let scans_pages = PoolingAllocationConfig::is_pagemap_scan_available()
            && std::env::var_os("WARDIAN_NO_PAGE_SCAN").is_none();
        let pooled = Engine::new(config(true).allocation_strategy(pooling(scans_pages)));
        let is_pooled = pooled.is_ok();
        let engine = pooled.or_else(|error| {
            tracing::warn!(%error, "cannot reserve the instance pool, so calls will be slower");
            Engine::new(&config(false))
        })?;
        let [slots, spare_slots] =
            [POOL_SIZE, SPARE_SLOTS].map(|count| Turns::inherited(count as usize));
        Ok(Self { engine, slots, spare_slots, is_pooled, scans_pages: scans_pages && is_pooled })
    }

    pub async fn slot(&self, is_nested: bool) -> Result<OwnedSemaphorePermit> {
        let taken = match is_nested {
            true => race(self.slots.take(), self.spare_slots.take()).await,
            false => self.slots.take().await,
        };
        // A child that was forked from a full pool has only the spare ones.
        if taken.is_ok() { taken } else { self.spare_slots.take().await }
    }
}

/// Without 4 GiB of address space for each instance, every memory access is checked by code.
pub(super) fn config(has_address_space: bool) -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .operator_cost(super::metering::costs())
        .max_wasm_stack(WASM_STACK)
        .async_stack_size(FIBER_STACK)
        // Map the snapshot copy-on-write, however sparse it is.
        .memory_guaranteed_dense_image_size(1 << 30)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    if !has_address_space {
        config
            .memory_reservation(0)
            .memory_guard_size(64 << 10)
            .memory_reservation_for_growth(64 << 20);
    }
    config
}

/// For code that any CPU of this architecture can run. On x86-64, that is those since about 2009.
pub(super) fn portable_config(has_address_space: bool) -> wasmtime::Result<Config> {
    let mut config = config(has_address_space);
    config.target(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH))?;
    if cfg!(target_arch = "x86_64") {
        for feature in ["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"] {
            // SAFETY: Wasmtime refuses to load the code on a CPU that lacks one of these.
            unsafe { config.cranelift_flag_enable(feature) };
        }
    }
    Ok(config)
}

fn pooling(scans_pages: bool) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    let slots = POOL_SIZE + SPARE_SLOTS;
    pool.total_core_instances(slots)
        .total_memories(slots)
        .total_tables(slots)
        .total_stacks(slots)
        .table_elements(super::guest::MOST_TABLE_ELEMENTS)
        .max_unused_warm_slots(32)
        .table_keep_resident(64 << 10);
    // Without the scan, every resident page would be copied back after each call, dirty or not.
    if scans_pages {
        pool.pagemap_scan(Enabled::Yes).linear_memory_keep_resident(KEEP_RESIDENT);
    }
    pool
}
