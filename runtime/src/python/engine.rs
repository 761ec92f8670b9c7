//! Wasmtime's configuration, and the process's one pool of instance slots.

use std::sync::OnceLock;

use tokio::sync::Semaphore;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::{Error, Result};

/// Instances alive at once in one process. An unused slot costs only address space.
pub(crate) const POOL_SIZE: u32 = 256;

/// What CPython's recursion limits assume.
const WASM_STACK: usize = 16 << 20;
/// Room for host calls made from the deepest guest frame.
const HOST_STACK: usize = 2 << 20;
/// Dirty pages up to this size are restored by copying, which is cheaper than faulting them in.
const KEEP_RESIDENT: usize = 4 << 20;

pub(crate) struct Pool {
    pub engine: Engine,
    pub slots: Semaphore,
    /// False if the address space was too small, so that each instance is mapped on its own.
    pub is_pooled: bool,
    pub scans_pages: bool,
}

impl Pool {
    pub fn shared() -> Result<&'static Self> {
        static SHARED: OnceLock<Result<Pool, String>> = OnceLock::new();
        let pool = SHARED.get_or_init(|| Self::new().map_err(|cause| format!("{cause:#}")));
        pool.as_ref().map_err(|cause| Error::Engine(format!("cannot start Wasmtime: {cause}")))
    }

    fn new() -> wasmtime::Result<Self> {
        let scans_pages = PoolingAllocationConfig::is_pagemap_scan_available()
            && std::env::var_os("WARDIAN_NO_PAGE_SCAN").is_none();
        let slots = Semaphore::new(POOL_SIZE as usize);
        match Engine::new(config(true).allocation_strategy(pooling(scans_pages))) {
            Ok(engine) => Ok(Self { engine, slots, is_pooled: true, scans_pages }),
            Err(error) => {
                tracing::warn!(%error, "cannot reserve the instance pool, so calls will be slower");
                Ok(Self {
                    engine: Engine::new(&config(false))?,
                    slots,
                    is_pooled: false,
                    scans_pages: false,
                })
            }
        }
    }
}

/// Without 4 GiB of address space for each instance, every memory access is checked by code.
pub(super) fn config(has_address_space: bool) -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .operator_cost(super::metering::costs())
        .max_wasm_stack(WASM_STACK)
        .async_stack_size(WASM_STACK + HOST_STACK)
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

fn pooling(scans_pages: bool) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_core_instances(POOL_SIZE)
        .total_memories(POOL_SIZE)
        .total_tables(POOL_SIZE)
        .total_stacks(POOL_SIZE)
        .table_elements(super::guest::MOST_TABLE_ELEMENTS)
        .max_unused_warm_slots(32)
        .table_keep_resident(64 << 10);
    // Without the scan, every resident page would be copied back after each call, dirty or not.
    if scans_pages {
        pool.pagemap_scan(Enabled::Yes).linear_memory_keep_resident(KEEP_RESIDENT);
    }
    pool
}
