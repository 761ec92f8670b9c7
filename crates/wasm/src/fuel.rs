//! Hands a process its fuel, a slice at a time, and takes the thread back in between.
//!
//! - Assumes: the module is metered, so only that code can change its gauge.
//! - Does not trust: that the guest waits for its gauge to be known before it runs.

use wasmtime::{AsContextMut, Caller, Extern, Global, Trap, Val};

use super::host_state::{InstanceState, with_memory};
use super::process_table::FUEL_PER_SLICE;
use super::refusals::misbehaved;
use wardian_base::executor::yield_now;

/// Gives a new instance its first slice. `gauge` is its export.
pub(crate) fn connect(
    mut store: impl AsContextMut<Data = InstanceState>,
    gauge: Option<Extern>,
) -> wasmtime::Result<()> {
    let mut store = store.as_context_mut();
    let fuel = store.data().spare_fuel;
    let gauge =
        gauge.and_then(Extern::into_global).ok_or_else(|| misbehaved("it is not metered"))?;
    store.data_mut().gauge = Some(gauge);
    set(store, fuel)
}

pub(crate) fn left(store: impl AsContextMut<Data = InstanceState>) -> u64 {
    unless_overdrawn(store).unwrap_or(0)
}

pub(crate) fn set(
    mut store: impl AsContextMut<Data = InstanceState>,
    fuel: u64,
) -> wasmtime::Result<()> {
    let mut store = store.as_context_mut();
    let gauge: Global = store.data().gauge.ok_or_else(|| misbehaved("it ran too early"))?;
    let slice = fuel.min(FUEL_PER_SLICE);
    store.data_mut().spare_fuel = fuel - slice;
    gauge.set(store, Val::I64(slice.cast_signed()))
}

/// The import that a guest calls when its gauge is below zero.
pub(crate) async fn refuel(mut caller: Caller<'_, InstanceState>) -> wasmtime::Result<()> {
    let fuel = unless_overdrawn(&mut caller).ok_or(Trap::OutOfFuel)?;
    set(&mut caller, fuel)?;
    with_memory(&mut caller, |host, memory| host.empty_print_buffer(memory))?;
    yield_now().await;
    Ok(())
}

fn unless_overdrawn(mut store: impl AsContextMut<Data = InstanceState>) -> Option<u64> {
    let store = store.as_context_mut();
    let InstanceState { spare_fuel, gauge, .. } = *store.data();
    spare_fuel.checked_add_signed(gauge.and_then(|gauge| gauge.get(store).i64()).unwrap_or(0))
}
