//! Keeps a large run from slowing down the small ones that follow it.
//!
//! Wasmtime resets a slot by copying over its dirty pages, and they stay dirty. So each reset pays
//! for every page that any earlier run in the slot has written to, up to megabytes.
//!
//! - Assumes: the instance will not run again.
//! - Does not trust: how much memory it has touched.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use wasmtime::Store;

use super::host_state::InstanceState;
use wardian_base::executor::yield_now;
use wardian_base::system::give_back;

/// Pages are given back whenever resets have taken this long. The next run has to fault its own in
/// again, which takes a small part of that time.
pub(super) const RESET_BUDGET: Duration = Duration::from_millis(20);

pub(super) static RESET_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// Gives a large memory back in steps, since unmapping it at once would hold the thread for long.
pub(super) async fn shrink(store: &mut Store<InstanceState>) {
    const STEP: usize = 32 << 20;
    let Some(memory) = store.data().memory else { return };
    for step in memory.data_mut(store).chunks_mut(STEP).skip(2) {
        give_back(step);
        yield_now().await;
    }
}

/// Destroys the instance.
pub(super) fn reset(mut store: Store<InstanceState>, keeps_pages: bool) -> InstanceState {
    if RESET_NANOSECONDS.load(Ordering::Relaxed) > RESET_BUDGET.as_nanos() as u64 {
        RESET_NANOSECONDS.store(0, Ordering::Relaxed);
        if let Some(memory) = store.data().memory
            && keeps_pages
        {
            give_back(memory.data_mut(&mut store));
        }
    }
    let started = Instant::now();
    let state = store.into_data();
    RESET_NANOSECONDS.fetch_add(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
    state
}
