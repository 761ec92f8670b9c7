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

use super::host_state::HostState;
use crate::base::executor::yield_now;

/// Pages are given back whenever resets have taken this long. The next run has to fault its own in
/// again, which takes a small part of that time.
const RESET_BUDGET: Duration = Duration::from_millis(20);

static RESET_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// Gives a large memory back in steps, since unmapping it at once would hold the thread for long.
pub(super) async fn shrink(store: &mut Store<HostState>) {
    const STEP: usize = 32 << 20;
    let Some(memory) = store.data().memory else { return };
    for step in memory.data_mut(store).chunks_mut(STEP).skip(2) {
        give_back(step);
        yield_now().await;
    }
}

/// Destroys the instance.
pub(super) fn reset(mut store: Store<HostState>, keeps_pages: bool) -> HostState {
    if RESET_NANOSECONDS.load(Ordering::Relaxed) > RESET_BUDGET.as_nanos() as u64 {
        RESET_NANOSECONDS.store(0, Ordering::Relaxed);
        if let Some(memory) = store.data().memory
            && keeps_pages
        {
            give_back(memory.data_mut(&mut store));
        }
    }
    let started = Instant::now();
    let host = store.into_data();
    RESET_NANOSECONDS.fetch_add(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
    host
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
    use crate::backends::wasm::test_modules;
    use crate::base::executor::block_on;
    use wasmtime::{Instance, Module};

    #[test]
    fn a_slot_gives_its_pages_back_once_resets_have_taken_long() {
        let text = r#"(module (memory (export "memory") 16) (func))"#;
        let stays_resident = |module: &Module, spent: Duration| {
            let mut store = test_modules::store();
            let instance = block_on(Instance::new_async(&mut store, module, &[])).unwrap();
            let memory = instance.get_memory(&mut store, "memory").unwrap();
            store.data_mut().memory = Some(memory);
            memory.data_mut(&mut store).fill(1);
            let (address, mut page) = (memory.data_ptr(&store), 0);
            RESET_NANOSECONDS.store(spent.as_nanos() as u64, Ordering::Relaxed);
            reset(store, test_modules::pool().scans_pages);
            // SAFETY: It only asks about one page of the pool, and writes one byte.
            assert_eq!(unsafe { libc::mincore(address.cast(), 1, &mut page) }, 0);
            page & 1 == 1
        };
        crate::base::own_process::passes_alone(|| {
            let module = test_modules::module(text);
            // Without the page scan, no slot keeps any.
            assert_eq!(stays_resident(&module, Duration::ZERO), test_modules::pool().scans_pages);
            assert!(!stays_resident(&module, 2 * RESET_BUDGET));
        });
    }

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
