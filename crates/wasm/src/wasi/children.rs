//! Makes the instance of a child, and charges the call for it.
//!
//! - Assumes: the scheduler takes the child before its parent goes on.
//! - Does not trust: how many a call starts, and how large they are.

use std::sync::LazyLock;

use wasmtime::{InstancePre, Memory, Store};

use super::{Handled, Syscall};
use crate::host_state::{Child, InstanceState, OutsidePool};
use crate::mapping::written_pages;
use crate::pool::FIBER_STACK;
use crate::process_table::Process;
use crate::processes::new_child;
use crate::refusals::misbehaved;
use wardian_base::turns::Turns;
use wardian_base::{Error, headroom};
use wardian_run::{PAGE, Stop, snapshot_page};
use wardian_vfs::{Errno, FIRST_PID, Pid};

const START: &str = "start a child process";
/// Stands for the pages of the snapshot and of the stacks that a child usually writes to, which
/// only some kernels could count.
const BYTES_PER_CHILD: usize = 2 << 20;
/// Of those, so many are left for its heap of exceptions, which is made with its instance.
const PREPAID_BYTES: usize = 1 << 20;
/// A start takes the host about as long as this pays for, and a fork more for its size.
const FUEL_PER_START: u64 = 1_000_000;
/// So many children need no room, since the number of slots bounds them.
const FEW_CHILDREN: u32 = 4;
const MOST_SLOTS_OF_A_CALL: u32 = 8;
const PAGES_PER_STEP: usize = 64;

/// Room for the children of all calls, each with a stack and about eight mappings. A call takes
/// all that it may need at once, so that no two can wait for each other.
static ROOM: LazyLock<Turns> = LazyLock::new(|| Turns::new(1024));

pub(super) enum Beginning {
    Fork { stack: u32 },
    Program { message: Vec<u8> },
}

impl Syscall<'_> {
    pub(super) async fn start_child(
        &mut self,
        beginning: Beginning,
        pairs: &[[u32; 2]],
    ) -> Handled<Pid> {
        let number = self.host.os.children_started.checked_add(FIRST_PID + 1);
        let pid = number.filter(|pid| pid.cast_signed() > 0).ok_or(Errno::Again)?;
        if !self.host.processes.has_room_for_a_child() {
            return Err(Errno::Again.into());
        }
        self.find_room().await?;
        let (child, memory_bytes) = self.make(&beginning, 0).await?;

        let host = &mut *self.host;
        let parent = host.processes.running;
        let Process { group, signals, .. } = *host.processes.running();
        let (signals, message) = match beginning {
            Beginning::Fork { .. } => (signals.after_fork(), Vec::new()),
            Beginning::Program { message } => (signals.for_new_program(), message),
        };
        let process =
            Process { parent, group, signals, memory_bytes, message, ..Process::default() };
        host.processes.alive.insert(pid, process);
        host.os.children_started += 1;
        host.os.descriptors.hand_down(pid, pairs);
        self.hand_over(pid, child);
        Ok(pid)
    }

    /// The running child gets a new instance, and its old one never goes on.
    pub(super) async fn replace_child(
        &mut self,
        program: Beginning,
        pairs: &[[u32; 2]],
    ) -> Handled {
        let given_back = self.host.processes.running().memory_bytes;
        let (child, memory_bytes) = self.make(&program, given_back).await?;
        let host = &mut *self.host;
        let pid = host.processes.running;
        let process = host.processes.running();
        process.signals = process.signals.for_new_program();
        process.memory_bytes = memory_bytes;
        process.slices = 0;
        if let Beginning::Program { message } = program {
            host.message = message;
        }
        let closed = host.os.descriptors.hand_down(pid, pairs);
        host.release(closed);
        self.hand_over(pid, child);
        Ok(())
    }

    fn hand_over(&mut self, pid: Pid, child: Child) {
        self.host.nursery.newborn = Some((pid, child));
        self.host.processes.needs_scheduler = true;
        self.host.has_begun = true;
        self.host.note_peak();
    }

    async fn find_room(&mut self) -> Result<(), Stop> {
        let host = &mut *self.host;
        if host.processes.children() >= FEW_CHILDREN && host.nursery.room.is_none() {
            let wanted = host.processes.most_children - FEW_CHILDREN;
            let taking = host.deadline.wait(ROOM.take_several(wanted.min(ROOM.count() as u32)));
            host.nursery.room = Some(host.os.while_idle(taking).await?.map_err(Stop::Host)?);
        }
        Ok(())
    }

    /// Gives the child and what it is to be charged.
    async fn make(&mut self, beginning: &Beginning, given_back: u64) -> Handled<(Child, u64)> {
        let snapshot = self.host.nursery.snapshot.clone().ok_or(Errno::Again)?;
        let (own_bytes, message_bytes) = match beginning {
            Beginning::Fork { .. } => (self.memory.whole().len() - snapshot.memory_bytes(), 0),
            Beginning::Program { message } => (0, message.len()),
        };
        let charge = (own_bytes + BYTES_PER_CHILD) as u64;
        if !self.host.has_room_for((charge + message_bytes as u64).saturating_sub(given_back)) {
            return Err(Errno::NoMemory.into());
        }
        let stack = if snapshot.pool.is_pooled { 0 } else { FIBER_STACK };
        headroom::require(own_bytes + BYTES_PER_CHILD + stack, START).map_err(Stop::Host)?;
        let spent = &mut self.host.processes.fuel_spent;
        *spent = spent.saturating_add(FUEL_PER_START + own_bytes as u64);

        let may_take_a_slot = self.host.processes.children() < MOST_SLOTS_OF_A_CALL;
        let slot = may_take_a_slot.then(|| snapshot.pool.slot_for_a_child()).flatten();
        let prepared = match slot {
            Some(_) => &snapshot.in_pool,
            None => snapshot.for_children(START).map_err(Stop::Host)?,
        };
        let (mut store, instance) = self.instantiate(&snapshot, prepared, own_bytes).await?;
        let (export, argument) = match *beginning {
            Beginning::Fork { stack } => ("wardian_forked", stack),
            Beginning::Program { .. } => ("wardian_spawned", message_bytes as u32),
        };
        let entry = instance.get_typed_func(&mut store, export);
        let entry = entry.map_err(|_| misbehaved(format!("it has no {export} for its child")))?;
        match (beginning, store.data().memory) {
            (Beginning::Fork { stack }, Some(memory)) => {
                self.copy_memory(&snapshot, *stack as usize / PAGE, &mut store, memory).await?;
            }
            _ => self.host.progress.facts().pythons_started += 1,
        }
        let memory = store.data().memory.filter(|_| snapshot.pool.is_pooled);
        let start = memory.map(|memory| memory.data_ptr(&store).addr());
        let mut child = new_child(store, slot, entry, argument);
        child.snapshot = start.map_or(0..0, |start| start..start + snapshot.memory_bytes());
        Ok((child, charge))
    }

    async fn instantiate(
        &mut self,
        snapshot: &OutsidePool,
        prepared: &InstancePre<InstanceState>,
        own_bytes: usize,
    ) -> Result<(Store<InstanceState>, wasmtime::Instance), Stop> {
        let engine = prepared.module().engine();
        let call = self.call.clone();
        let fuel = self.host.limits.fuel;
        let making = async {
            let mut store = call.new_store(engine, snapshot.guest.engine.table_elements, fuel)?;
            store.data_mut().prepaid_bytes = snapshot.memory_bytes() + own_bytes + PREPAID_BYTES;
            let instance = prepared.instantiate_async(&mut store).await?;
            let memory = instance.get_memory(&mut store, "memory");
            if let Some(memory) = memory {
                let pages = own_bytes as u64 / memory.page_size(&store);
                memory.grow(&mut store, pages)?;
            }
            store.data_mut().prepaid_bytes = 0;
            store.data_mut().memory = memory;
            wasmtime::error::Ok((store, instance))
        };
        making.await.map_err(|why| Stop::Host(Error::engine(START)(why)))
    }

    /// Copies the pages from `first` up that differ from a fresh instance's.
    async fn copy_memory(
        &mut self,
        snapshot: &OutsidePool,
        first: usize,
        store: &mut Store<InstanceState>,
        memory: Memory,
    ) -> Result<(), Stop> {
        let fresh = (**snapshot.memory(START).map_err(Stop::Host)?).as_ref();
        let parent = &*self.memory.whole();
        let first_own = (fresh.len() / PAGE).max(first);
        // Above the snapshot, a session's pages may be mapped from a file, which a scan passes over.
        let written = written_pages(&parent[..first_own * PAGE], first);
        let mut candidates = written.unwrap_or_else(|| (first..first_own).collect());
        candidates.extend(first_own..parent.len() / PAGE);
        let from = parent.as_chunks::<PAGE>().0;
        for step in candidates.chunks(PAGES_PER_STEP) {
            self.host.deadline.checkpoint().await?;
            let to = memory.data_mut(&mut *store).as_chunks_mut::<PAGE>().0;
            for &number in step {
                if from[number] != *snapshot_page(fresh, number) {
                    to[number] = from[number];
                }
            }
        }
        Ok(())
    }
}
