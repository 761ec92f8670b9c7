//! The VMs that wait for their session's next command, with its files still in them.
//!
//! The host has the whole of a session, so any of them can be killed at any time. A state holds the
//! VM of its own last command, and the first call that goes on from there takes it. So a rollback, a
//! restore or a second fork gets a fresh clone.
//!
//! - Assumes: a state is given only to sessions of the sandbox that made it.
//! - Does not trust: a VM here. It has run that session's commands.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::vmm::Vm;
use wardian_base::budget::{Budget, Share};
use wardian_base::executor::spawn_blocking;
use wardian_base::lock::lock;
use wardian_run::{MachineClaim, Shell};
use wardian_vfs::Workspace;

/// With the files that it holds.
pub(super) type UsedVm = (Box<dyn Vm>, Workspace);

type Slot = Mutex<Option<(UsedVm, Share)>>;

pub(super) struct PausedVms {
    most: usize,
    sessions: Budget,
    /// The bytes of their files. No session is refused for these: a VM gives way first.
    files: Budget,
    /// With their claims' numbers, the longest unused first.
    slots: Mutex<VecDeque<(u64, Weak<Slot>)>>,
    next_number: AtomicU64,
}

impl PausedVms {
    pub fn new(most: usize, sessions: Budget) -> Self {
        let files = Budget::new(sessions.limit());
        Self { most, sessions, files, slots: Mutex::default(), next_number: AtomicU64::new(0) }
    }

    pub fn keep(&self, (mut vm, files): UsedVm, shell: &mut Shell) {
        let (_, bytes) = files.space();
        if bytes > self.room() || vm.pause().is_err() {
            return;
        }
        let slot: Arc<Slot> = Arc::new(Mutex::new(Some(((vm, files), self.files.overdraw(bytes)))));
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        lock(&self.slots).push_back((number, Arc::downgrade(&slot)));
        self.trim();
        shell.machine = Some(MachineClaim { number, _holder: slot });
    }

    /// Ends the longest unused, until the others are within their bounds.
    pub fn trim(&self) {
        while let Some(slot) = self.next_to_give_way() {
            let vm = lock(&slot).take();
            // The kernel is slow to free it, and its share is given back at once.
            let vm = vm.map(|(vm, _share)| vm);
            _ = spawn_blocking(move || drop(vm));
        }
    }

    fn next_to_give_way(&self) -> Option<Arc<Slot>> {
        let mut slots = lock(&self.slots);
        slots.retain(|(_, slot)| slot.upgrade().is_some_and(|slot| lock(&slot).is_some()));
        let is_too_much = slots.len() > self.most || self.files.used() > self.room();
        slots.pop_front_if(|_| is_too_much)?.1.upgrade()
    }

    fn room(&self) -> u64 {
        self.sessions.limit().saturating_sub(self.sessions.used())
    }

    /// The shell's own VM, running again.
    pub fn resume(&self, shell: &mut Shell) -> Option<UsedVm> {
        let claim = shell.machine.take()?;
        let slot =
            lock(&self.slots).iter().find(|(number, _)| *number == claim.number)?.1.upgrade()?;
        let ((mut vm, files), _) = lock(&slot).take()?;
        (vm.is_ours() && vm.resume().is_ok()).then_some((vm, files))
    }
}
