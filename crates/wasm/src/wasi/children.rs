//! Makes the instance of a child, and charges the call for it.
//!
//! - Assumes: the scheduler takes the child before its parent goes on.
//! - Does not trust: how many a call starts, and how large they are.

use std::sync::LazyLock;

use wasmtime::{InstancePre, Memory, Store};

use super::programs::Program;
use super::{Handled, Syscall};
use crate::fuel;
use crate::host_state::{Child, InstanceState, OutsidePool};
use crate::mapping::written_pages;
use crate::metering::GAUGE;
use crate::pool::FIBER_STACK;
use crate::process_table::{Image, Process, Signals};
use crate::processes::{new_child, new_remote_child};
use crate::refusals::misbehaved;
use wardian_base::turns::Turns;
use wardian_base::{Error, headroom};
use wardian_data::Isolation;
use wardian_run::{PAGE, Stop, snapshot_page};
use wardian_vfs::{Errno, FIRST_PID, Node, Pid};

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

#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub(crate) enum Beginning {
    Fork { stack: u32 },
    Program(Program),
}

/// A child that is not in the table yet.
struct Newborn {
    child: Child,
    image: Image,
    signals: Signals,
    message: Vec<u8>,
    /// What it is to be charged.
    memory_bytes: u64,
    directory: Node,
}

/// Where an instance begins.
#[derive(Clone, Copy)]
enum Entry {
    Forked { stack: u32 },
    Spawned { message_bytes: usize },
}

impl Syscall<'_> {
    pub(crate) async fn start_child(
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
        let Newborn { child, image, signals, message, memory_bytes, directory } =
            self.bear(beginning, pairs, 0).await?;

        let host = &mut *self.host;
        let parent = host.processes.running;
        let group = host.processes.running().group;
        let process =
            Process { parent, group, image, signals, memory_bytes, message, ..Process::default() };
        host.processes.alive.insert(pid, process);
        host.os.children_started += 1;
        host.os.descriptors.hand_down(pid, pairs, directory);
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
        let newborn = self.bear(program, pairs, given_back).await?;
        let host = &mut *self.host;
        let pid = host.processes.running;
        let process = host.processes.running();
        process.image = newborn.image;
        process.signals = newborn.signals;
        process.memory_bytes = newborn.memory_bytes;
        process.slices = 0;
        host.message = newborn.message;
        let closed = host.os.descriptors.hand_down(pid, pairs, newborn.directory);
        host.release(closed);
        self.hand_over(pid, newborn.child);
        Ok(())
    }

    async fn bear(
        &mut self,
        beginning: Beginning,
        pairs: &[[u32; 2]],
        given_back: u64,
    ) -> Handled<Newborn> {
        let Process { image, signals, .. } = *self.host.processes.running();
        let program = match beginning {
            Beginning::Program(program) => program,
            Beginning::Fork { stack } => {
                let (child, memory_bytes) = self.make(image, Entry::Forked { stack }, 0).await?;
                let directory = self.host.os.descriptors.directory.clone();
                let signals = signals.after_fork();
                let message = Vec::new();
                return Ok(Newborn { child, image, signals, message, memory_bytes, directory });
            }
        };
        let signals = signals.for_new_program();
        if let (Image::Microvm { .. }, Some(microvm)) = (program.image, self.host.nursery.microvm())
        {
            let Program { image, name, mut invocation, directory, .. } = program;
            let memory_bytes = (BYTES_PER_CHILD + invocation.encode().len()) as u64;
            self.require_room(memory_bytes.saturating_sub(given_back))?;
            invocation.folder = self.host.os.tree.path_of(&directory)?;
            let child = new_remote_child(self.call.clone(), microvm, name, invocation);
            let signals = signals.catching_all();
            let message = Vec::new();
            return Ok(Newborn { child, image, signals, message, memory_bytes, directory });
        }
        let message = self.message_for(&program, pairs)?;
        let Program { image, name, directory, .. } = program;
        let entry = Entry::Spawned { message_bytes: message.len() };
        let (child, memory_bytes) = self.make(image, entry, given_back).await?;
        self.host.progress.note_program(&name, Isolation::Wasm);
        Ok(Newborn { child, image, signals, message, memory_bytes, directory })
    }

    fn require_room(&mut self, bytes: u64) -> Result<(), Errno> {
        if self.host.has_room_for(bytes) {
            return Ok(());
        }
        self.host.a_child_was_refused_memory = true;
        Err(Errno::NoMemory)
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
    async fn make(&mut self, image: Image, entry: Entry, given_back: u64) -> Handled<(Child, u64)> {
        let snapshot = self.host.nursery.source_of(image).ok_or(Errno::Again)?;
        let (own_bytes, message_bytes) = match entry {
            Entry::Forked { .. } => (self.memory.whole().len() - snapshot.memory_bytes(), 0),
            Entry::Spawned { message_bytes } => (0, message_bytes),
        };
        let charge = (own_bytes + BYTES_PER_CHILD) as u64;
        self.require_room((charge + message_bytes as u64).saturating_sub(given_back))?;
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
        let (export, argument) = match entry {
            Entry::Forked { stack } => ("wardian_forked", stack),
            Entry::Spawned { message_bytes } => ("wardian_spawned", message_bytes as u32),
        };
        let function = instance.get_typed_func(&mut store, export);
        let function =
            function.map_err(|_| misbehaved(format!("it has no {export} for its child")))?;
        if let (Entry::Forked { stack }, Some(memory)) = (entry, store.data().memory) {
            self.copy_memory(&snapshot, stack as usize / PAGE, &mut store, memory).await?;
        }
        let memory = store.data().memory.filter(|_| snapshot.pool.is_pooled);
        let start = memory.map(|memory| memory.data_ptr(&store).addr());
        let mut child = new_child(store, slot, function, argument);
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
            let mut store = call.new_store(engine, snapshot.guest.engine.table_elements, fuel);
            store.data_mut().prepaid_bytes = snapshot.memory_bytes() + own_bytes + PREPAID_BYTES;
            let instance = prepared.instantiate_async(&mut store).await?;
            let memory = instance.get_memory(&mut store, "memory");
            if let Some(memory) = memory {
                let pages = own_bytes as u64 / memory.page_size(&store);
                memory.grow(&mut store, pages)?;
            }
            store.data_mut().prepaid_bytes = 0;
            store.data_mut().memory = memory;
            let gauge = instance.get_export(&mut store, GAUGE);
            fuel::connect(&mut store, gauge)?;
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
