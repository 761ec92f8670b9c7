//! The VMs that wait for their session's next command, with its files still in them.
//!
//! The host has the whole of a session, so any of them can be killed at any time. A state holds the
//! VM of its own last command, and the first call that goes on from there takes it. So a rollback, a
//! restore or a second fork gets a fresh clone.
//!
//! - Assumes: a state is given only to sessions of the sandbox that made it.
//! - Does not trust: a VM here. It has run that session's commands.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use super::vmm::Vm;
use crate::base::lock::lock;
use crate::run::Shell;
use crate::vfs::Workspace;

/// With the files that it holds.
pub(super) type UsedVm = (Box<dyn Vm>, Workspace);

type Slot = Mutex<Option<UsedVm>>;

pub(super) struct PausedVms {
    most: usize,
    /// The longest unused first.
    slots: Mutex<VecDeque<Weak<Slot>>>,
}

impl PausedVms {
    pub fn new(most: usize) -> Self {
        Self { most, slots: Mutex::default() }
    }

    pub fn keep(&self, (mut vm, files): UsedVm, shell: &mut Shell) {
        let slot: Arc<Slot> = Arc::new(Mutex::new(vm.pause().is_ok().then_some((vm, files))));
        let displaced: Vec<_> = {
            let mut slots = lock(&self.slots);
            slots.retain(|slot| slot.upgrade().is_some_and(|slot| lock(&slot).is_some()));
            slots.push_back(Arc::downgrade(&slot));
            let excess = slots.len().saturating_sub(self.most);
            slots.drain(..excess).collect()
        };
        for slot in displaced.iter().filter_map(Weak::upgrade) {
            let vm = lock(&slot).take();
            drop(vm);
        }
        shell.machine = Some(slot);
    }
}

/// Running again.
pub(super) fn resume(shell: &mut Shell) -> Option<UsedVm> {
    let slot = shell.machine.take()?.downcast::<Slot>().ok()?;
    let (mut vm, files) = lock(&slot).take()?;
    (vm.is_ours() && vm.resume().is_ok()).then_some((vm, files))
}
