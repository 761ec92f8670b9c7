//! What the guest's notes prove that it held at once. That must be within the limits.
//!
//! A process can be killed between a step and its note, so the model counts only what is certain.

use std::collections::{BTreeMap, BTreeSet};

use super::guest::{BEGUN, Note};
use super::steps::Step;
use wardian_data::Policy;
use wardian_vfs::{Errno, FIRST_PID};
use wardian_wasm::WASM_PAGE;

const FUEL_PER_TURN_OF_A_LOOP: u64 = 50;
/// The host looks at the sum of fuel only after each slice of a process.
const FUEL_OF_A_SLICE: u64 = 1_000_000;
const BYTES_PER_CHILD: u64 = 2 << 20;
const STANDARD_FILES: u32 = 4;

/// A process that has certainly not ended.
#[derive(Default)]
struct Held {
    pages: u32,
    /// Those that it has made, and has had no way to close.
    pipes: u32,
}

#[derive(Default)]
struct Model {
    alive: BTreeMap<u32, Held>,
    /// Those that have begun a step that may end another process, or close its descriptors. They
    /// may lose their turn before they make the call.
    meddling: BTreeSet<u32>,
    fuel: u64,
}

pub fn check(policy: &Policy, steps: &[Step], notes: &[Note], children_started: u32) {
    let mut model = Model::default();
    for note in notes {
        model.hear_from(note);
        match (steps.get(note.step), note.result) {
            (None, _) => drop(model.alive.remove(&note.pid)),
            (Some(step), BEGUN) => model.begin(step, note),
            (Some(step), 0) => model.succeed(step, note),
            (Some(step), errno) if errno == Errno::Again as u32 && starts_a_child(step) => {
                assert!(children_started >= policy.processes.max, "a child was refused too soon");
            }
            _ => {}
        }
        model.check(policy);
    }
}

fn starts_a_child(step: &Step) -> bool {
    matches!(step.name(), "process_fork" | "process_spawn")
}

impl Model {
    /// A note proves that its process is alive.
    fn hear_from(&mut self, note: &Note) {
        if !self.meddling.is_empty() {
            self.alive.clear();
        }
        self.meddling.remove(&note.pid);
        self.alive.entry(note.pid).or_default().pages = note.pages;
    }

    fn begin(&mut self, step: &Step, note: &Note) {
        match step.name() {
            "end" | "process_replace" => drop(self.alive.remove(&note.pid)),
            "process_signal" | "fd_pass" => drop(self.meddling.insert(note.pid)),
            "fd_close" | "fd_duplicate_to" => self.alive.entry(note.pid).or_default().pipes = 0,
            _ => {}
        }
    }

    fn succeed(&mut self, step: &Step, note: &Note) {
        match step.name() {
            "burn" => self.fuel += step.arguments[0] as u64 * FUEL_PER_TURN_OF_A_LOOP,
            "fd_pipe" => self.alive.entry(note.pid).or_default().pipes += 1,
            _ => {}
        }
    }

    fn check(&self, policy: &Policy) {
        let children = self.alive.keys().filter(|pid| **pid != FIRST_PID).count() as u64;
        assert!(children <= policy.processes.max.into(), "too many processes");
        // The snapshot has one page.
        let pages: u32 = self.alive.values().map(|held| held.pages.saturating_sub(1)).sum();
        let memory = u64::from(pages) * WASM_PAGE as u64 + children * BYTES_PER_CHILD;
        assert!(memory <= policy.limits.memory, "too much memory");
        let pipes: u32 = self.alive.values().map(|held| held.pipes).sum();
        assert!(pipes < policy.workspace.open_files + STANDARD_FILES, "too many files");
        let unseen = (u64::from(policy.processes.max) + 1) * FUEL_OF_A_SLICE;
        assert!(self.fuel <= policy.limits.fuel + unseen, "too much fuel");
    }
}
