//! A slot's pages are given back, and then are the snapshot's again.

use std::sync::atomic::Ordering;
use std::time::Duration;

use wasmtime::Module;

use super::reset::{FUEL_OF_A_LARGE_RUN, RESET_BUDGET, RESET_NANOSECONDS, SMALL_RUNS, STEP};
use super::reset::{reset, shrink};
use super::{imports, test_modules};
use wardian_base::executor::block_on;
use wardian_base::own_process::passes_alone;
use wardian_base::system::give_back;
use wardian_data::Policy;

#[test]
fn a_slot_gives_its_pages_back_once_resets_have_taken_long_or_runs_have_become_small() {
    let text = r#"(module (memory (export "memory") 16) (func))"#;
    let stays_resident = |module: &Module, spent: Duration, fuel| {
        let mut store = test_modules::store();
        let linker = imports::linker(module.engine()).unwrap();
        let instance = block_on(linker.instantiate_async(&mut store, module)).unwrap();
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        store.data_mut().memory = Some(memory);
        memory.data_mut(&mut store).fill(1);
        let (address, mut page) = (memory.data_ptr(&store), 0);
        RESET_NANOSECONDS.store(spent.as_nanos() as u64, Ordering::Relaxed);
        reset(store, test_modules::pool().scans_pages, fuel);
        // SAFETY: It only asks about one page of the pool, and writes one byte.
        assert_eq!(unsafe { libc::mincore(address.cast(), 1, &mut page) }, 0);
        page & 1 == 1
    };
    passes_alone(|| {
        let module = test_modules::module(text);
        // Without the page scan, no slot keeps any.
        let keeps_pages = test_modules::pool().scans_pages;
        assert_eq!(stays_resident(&module, Duration::ZERO, 1), keeps_pages);
        assert!(!stays_resident(&module, 2 * RESET_BUDGET, 1));

        assert_eq!(stays_resident(&module, Duration::ZERO, FUEL_OF_A_LARGE_RUN), keeps_pages);
        for run in 1..=2 * SMALL_RUNS {
            assert_eq!(
                stays_resident(&module, Duration::ZERO, 1),
                keeps_pages && run != SMALL_RUNS
            );
        }
    });
}

/// 1 for each step that stays, of a memory that has grown by two steps beyond its snapshot.
fn steps_left_by_shrinking(steps_of_snapshot: usize) -> Vec<u8> {
    const PAGES_IN_A_STEP: usize = STEP >> 16;
    let pages = steps_of_snapshot * PAGES_IN_A_STEP;
    let text = format!(r#"(module (memory (export "memory") {pages}) (func))"#);
    let module = test_modules::module(&text);
    let mut policy = Policy::default();
    policy.limits.memory = 1 << 30;
    let mut store = test_modules::store_under(&policy);
    let linker = imports::linker(module.engine()).unwrap();
    let instance = block_on(linker.instantiate_async(&mut store, &module)).unwrap();
    let memory = instance.get_memory(&mut store, "memory").unwrap();
    store.data_mut().memory = Some(memory);
    block_on(memory.grow_async(&mut store, 2 * PAGES_IN_A_STEP as u64)).unwrap();
    memory.data_mut(&mut store).chunks_mut(STEP).for_each(|step| step[0] = 1);
    block_on(shrink(&mut store));
    memory.data(&store).chunks(STEP).map(|step| step[0]).collect()
}

#[test]
fn shrinking_leaves_the_pages_of_a_large_snapshot() {
    assert_eq!(steps_left_by_shrinking(3), [1, 1, 1, 1, 0]);
}

#[test]
fn no_snapshot_makes_a_reset_as_long_as_it_likes() {
    assert_eq!(steps_left_by_shrinking(9), [1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0]);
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
