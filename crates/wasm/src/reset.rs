//! Keeps a large run from slowing down the small ones that follow it.
//!
//! Wasmtime resets a slot by copying over its dirty pages, and they stay dirty. So each reset pays
//! for every page that any earlier run in the slot has written to, up to megabytes.
//!
//! - Assumes: the instance will not run again.
//! - Does not trust: how much memory it has touched.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use wasmtime::Store;

use super::host_state::InstanceState;
use wardian_base::executor::yield_now;
use wardian_base::system::give_back;

/// Pages are given back whenever resets have taken this long. The next run has to fault its own in
/// again, which takes a small part of that time.
pub(super) const RESET_BUDGET: Duration = Duration::from_millis(20);

pub(super) static RESET_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// They are also given back when a large run is followed by so many that use a tenth of its fuel. If
/// that were done at once, large runs with a few small ones between would each fault theirs in.
pub(super) const SMALL_RUNS: u32 = 3;
pub(super) const FUEL_OF_A_LARGE_RUN: u64 = 2_000_000;

pub(super) const STEP: usize = 32 << 20;
/// Enough for `science`. A saved session may bring a guest whose snapshot has any size.
pub(super) const MOST_STEPS_THAT_STAY: usize = 8;

/// What a slot has run since its pages were given back.
struct Past {
    most_fuel: AtomicU64,
    small_runs_in_a_row: AtomicU32,
}

impl Past {
    /// Slots lie over 4 GiB apart. Two that share an entry only give their pages back less well.
    fn of_slot(memory: &[u8]) -> &'static Self {
        static PASTS: [Past; 1024] = [const {
            Past { most_fuel: AtomicU64::new(0), small_runs_in_a_row: AtomicU32::new(0) }
        }; _];
        &PASTS[(memory.as_ptr().addr() >> 32) % PASTS.len()]
    }

    fn has_turned_to_small_runs(&self, fuel: u64) -> bool {
        let most = self.most_fuel.fetch_max(fuel, Relaxed);
        let is_small = most >= FUEL_OF_A_LARGE_RUN && fuel < most / 10;
        let in_a_row = if is_small { self.small_runs_in_a_row.load(Relaxed) + 1 } else { 0 };
        self.small_runs_in_a_row.store(in_a_row, Relaxed);
        in_a_row >= SMALL_RUNS
    }
}

/// Gives a large memory back in steps, since unmapping it at once would hold the thread for long.
/// The snapshot and the first step beyond it stay, or the next run would fault their pages in.
pub(super) async fn shrink(store: &mut Store<InstanceState>) {
    let Some(memory) = store.data().memory else { return };
    let snapshot = memory.ty(&*store).minimum() * memory.page_size(&*store);
    let steps_in_use = (snapshot as usize).div_ceil(STEP) + 1;
    let steps_that_stay = steps_in_use.min(MOST_STEPS_THAT_STAY);
    for step in memory.data_mut(store).chunks_mut(STEP).skip(steps_that_stay) {
        give_back(step);
        yield_now().await;
    }
}

pub(super) fn give_all_back(store: &mut Store<InstanceState>) {
    if let Some(memory) = store.data().memory {
        give_back(memory.data_mut(store));
    }
}

/// Destroys the instance, which has used so much fuel.
pub(super) fn reset(
    mut store: Store<InstanceState>,
    keeps_pages: bool,
    fuel: u64,
) -> InstanceState {
    if let Some(memory) = store.data().memory.filter(|_| keeps_pages) {
        let memory = memory.data_mut(&mut store);
        let past = Past::of_slot(memory);
        let has_spent_budget = RESET_NANOSECONDS.load(Relaxed) > RESET_BUDGET.as_nanos() as u64;
        if past.has_turned_to_small_runs(fuel) || has_spent_budget {
            RESET_NANOSECONDS.store(0, Relaxed);
            past.most_fuel.store(0, Relaxed);
            give_back(memory);
        }
    }
    let started = Instant::now();
    let state = store.into_data();
    RESET_NANOSECONDS.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
    state
}
