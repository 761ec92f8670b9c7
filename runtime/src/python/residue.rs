//! Keeps a large run from slowing down the small ones that follow it.
//!
//! Wasmtime resets a slot by copying over its dirty pages, and they stay dirty. So each reset pays
//! for every page that any earlier run in the slot has written to, up to megabytes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use wasmtime::Store;

use super::engine::Pool;
use super::guest::Guest;

/// Pages are given back whenever resets have taken this long. The next run has to fault its own in
/// again, which takes a small part of that time.
const RESET_BUDGET: Duration = Duration::from_millis(20);

static RESET_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// Destroys the instance.
pub(super) fn reset(mut store: Store<Guest>) -> Guest {
    if RESET_NANOSECONDS.load(Ordering::Relaxed) > RESET_BUDGET.as_nanos() as u64 {
        RESET_NANOSECONDS.store(0, Ordering::Relaxed);
        if let Some(memory) = store.data().memory
            && Pool::shared().is_ok_and(|pool| pool.scans_pages)
        {
            give_back(memory.data_mut(&mut store));
        }
    }
    let started = Instant::now();
    let guest = store.into_data();
    RESET_NANOSECONDS.fetch_add(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
    guest
}

#[cfg(target_os = "linux")]
fn give_back(memory: &mut [u8]) {
    use rustix::mm::{Advice, madvise};
    // SAFETY: This is a private mapping that we have borrowed exclusively, and the call only
    // changes its bytes, back to the snapshot's. If it fails, the reset restores them as usual.
    let _ = unsafe { madvise(memory.as_mut_ptr().cast(), memory.len(), Advice::LinuxDontNeed) };
}

#[cfg(not(target_os = "linux"))]
fn give_back(_: &mut [u8]) {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn giving_back_restores_what_was_mapped() {
        let mut file = tempfile::tempfile().unwrap();
        std::io::Write::write_all(&mut file, &[7; 1 << 16]).unwrap();
        // SAFETY: Nothing else has this file.
        let mut memory = unsafe { memmap2::MmapOptions::new().map_copy(&file) }.unwrap();
        memory.fill(9);
        give_back(&mut memory);
        assert!(memory.iter().all(|byte| *byte == 7));
    }
}
