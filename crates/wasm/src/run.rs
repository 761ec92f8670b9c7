//! One call, from a fresh instance to its outcome.
//!
//! - Assumes: the caller holds a slot of the pool.
//! - Does not trust: that the guest returns, or replies.

use std::sync::Arc;

use wasmtime::{Memory, Store};

use super::backend::WasmBackend;
use super::conclusion::{conclude, usage_of};
use super::host_state::{Computer, HostState, InstanceState, Nursery, with_memory};
use super::mapping::Mappings;
use super::pool::FIBER_STACK;
use super::process_table::FUEL_PER_SLICE;
use super::refusals::misbehaved;
use super::trial::{BoxedRun, TrialRun};
use super::{command, fuel, pages, processes, reset, restart, traps};
use wardian_base::arena::BLOCK;
use wardian_base::budget::Budget;
use wardian_base::executor::{boxed, unless_cancelled};
use wardian_base::{Error, ErrorKind, Result, headroom};
use wardian_data::{Isolation, Outcome, Stdin};
use wardian_run::functions::Nesting;
use wardian_run::{
    Backend, Continuation, End, Ended, Job, OsState, PAGE, Pages, Progress, RestartPoint, Script,
    Start, Stop, Used, Work, first_mappable_chunk,
};

/// Cleans up, and leaves what the guest has used for the audit record, even if the call's future
/// is dropped.
struct Running {
    store: Option<Store<InstanceState>>,
    mappings: Option<Mappings>,
    progress: Progress,
}

impl Running {
    fn into_store(mut self) -> Result<Store<InstanceState>> {
        let unmapped = || Error::new(ErrorKind::Engine, "cannot unmap a session's memory");
        self.take_store().ok_or_else(unmapped)
    }

    /// `None` if its slot still has a session's memory, and is given up for good.
    fn take_store(&mut self) -> Option<Store<InstanceState>> {
        let mut store = self.store.take()?;
        let fuel_left = fuel::left(&mut store);
        if let Ok(mut host) = store.data().call.lock() {
            let own_fuel = host.limits.fuel.saturating_sub(fuel_left);
            self.progress.facts().usage = usage_of(own_fuel, &host);
            if let Some(suspendable) = &host.suspendable {
                suspendable.note_unfinished_replay();
            }
            // A child that has not had its first turn would keep the state alive.
            host.nursery = Nursery::default();
        }
        if let (Some(mappings), Some(memory)) = (&mut self.mappings, store.data().memory)
            && !mappings.unmap(memory.data_mut(&mut store))
        {
            std::mem::forget(store);
            return None;
        }
        Some(store)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.take_store();
    }
}

impl Backend for WasmBackend {
    fn isolation(&self) -> Isolation {
        Isolation::Wasm
    }

    async fn run(&self, job: &Job, os: OsState, stdin: Stdin) -> Result<(Outcome, Ended)> {
        self.run_on(None, job, os, stdin).await
    }
}

impl WasmBackend {
    /// The caller holds a slot of the pool. A command needs a computer that has `unix`.
    ///
    /// It is not `async`, which would keep copies of both futures on a stack that may be small.
    pub fn run_on<'a>(
        &'a self,
        computer: Option<&'a Arc<Computer>>,
        job: &'a Job,
        os: OsState,
        stdin: Stdin,
    ) -> BoxedRun<'a> {
        match &job.order.work {
            Work::Case(script, trial) => {
                let run = TrialRun { backend: self, computer, job, script, trial };
                boxed(|| run.run(os, stdin))
            }
            _ => boxed(|| self.run_one_instance(computer, job, os, stdin)),
        }
    }

    pub(super) async fn run_one_instance(
        &self,
        computer: Option<&Arc<Computer>>,
        job: &Job,
        mut os: OsState,
        stdin: Stdin,
    ) -> Result<(Outcome, Ended)> {
        os.tree.programs = computer.map(|computer| computer.programs.clone());
        let nursery = Nursery {
            python: Some(self.outside_pool.clone()),
            python_settings: job.settings_of_children.clone(),
            computer: computer.cloned(),
            ..Nursery::default()
        };
        if let Work::Command(script) = &job.order.work {
            return boxed(|| self.run_command(nursery, job, script, os, stdin)).await;
        }
        // A journal has the request in it.
        let request = match job.order.work.script() {
            Some(script) => job.encode(script, job.functions.as_deref())?,
            None => Ok(Vec::new()),
        };
        let request = match request {
            Ok(frame) => frame,
            Err(why) => return Ok((Outcome::invalid(why), Ended::Done(os))),
        };
        let request_bytes = match job.order.work.resumed() {
            Some(suspension) => suspension.place.request_bytes,
            None => u32::try_from(request.len()).map_err(Error::engine("send the request"))?,
        };
        let mut mappings = None;
        if let Start::Pages(continuation) = &job.start {
            let waiting = self.mappings_for(&continuation.pages);
            match unless_cancelled(job.order.attachments.cancel.as_ref(), waiting).await {
                Some(granted) => mappings = granted?,
                None => return Ok((Outcome::cancelled(), Ended::Done(os))),
            }
        }

        let mut host = HostState::new(job, os, stdin, request);
        host.nursery = nursery;
        let deadline = host.deadline.clone();
        let mut running = Running { store: None, mappings, progress: job.progress.clone() };
        let store = running.store.insert(self.store_of(host));
        let driving = boxed(|| self.drive(store, job, request_bytes, running.mappings.as_mut()));
        let ran = traps::supervise(deadline, driving).await;
        let printed = with_memory(&mut *store, HostState::close_print_buffer);
        let ran = ran.and_then(|pages| Ok(printed.map(|()| pages)?));
        reset::shrink(store).await;
        if job.precedes_many {
            reset::give_all_back(store);
        }
        conclude(running.into_store()?, self.pool.scans_pages, ran, job)
    }

    /// Its store never gets an instance.
    async fn run_command(
        &self,
        nursery: Nursery,
        job: &Job,
        script: &Script,
        os: OsState,
        stdin: Stdin,
    ) -> Result<(Outcome, Ended)> {
        let text = match script.command() {
            Ok(text) => text,
            Err(why) => return Ok((Outcome::invalid(why), Ended::Done(os))),
        };
        let own = script.code.arguments.iter().map(String::as_str);
        let arguments = ["bash", "-c", "--", &text, "bash"].into_iter().chain(own).collect();
        let mut host = HostState::new(job, os, stdin, Vec::new());
        host.nursery = nursery;
        let deadline = host.deadline.clone();
        let mut running = Running { store: None, mappings: None, progress: job.progress.clone() };
        let call = running.store.insert(self.store_of(host)).data().call.clone();
        let driving = boxed(|| async move {
            processes::take_turns(&call, boxed(|| command::run(&call, job, arguments))).await?;
            processes::check_fuel(&*call.lock()?, 0).map(|()| None)
        });
        let ran = traps::supervise(deadline, driving).await;
        conclude(running.into_store()?, false, ran, job)
    }

    fn store_of(&self, host: HostState) -> Store<InstanceState> {
        host.into_store(&self.pool.engine, &self.guest)
    }

    /// `None` outside the pool, where a memory may move as it grows.
    async fn mappings_for(&self, pages: &Pages) -> Result<Option<Mappings>> {
        let start = first_mappable_chunk(self.snapshot_bytes()?) * BLOCK;
        if !self.pool.is_pooled {
            return Ok(None);
        }
        Mappings::for_pages(start, pages, Nesting::current()).await.map(Some)
    }

    fn snapshot_bytes(&self) -> Result<&[u8]> {
        Ok((**self.snapshot_memory()?).as_ref())
    }

    /// Gives the pages, if they are to be kept and the interpreter is fit to go on.
    async fn drive(
        &self,
        store: &mut Store<InstanceState>,
        job: &Job,
        request_bytes: u32,
        mappings: Option<&mut Mappings>,
    ) -> wasmtime::Result<Option<Pages>> {
        let instance = self.outside_pool.in_pool.instantiate_async(&mut *store).await?;
        if !self.pool.is_pooled {
            headroom::require(FIBER_STACK, "make an instance").map_err(Stop::Host)?;
        }
        let memory = instance.get_module_export(&mut *store, &self.memory_export);
        let memory = memory.and_then(|export| export.into_memory());
        let memory = memory.ok_or_else(|| wasmtime::format_err!("memory is not a memory"))?;
        store.data_mut().memory = Some(memory);
        let gauge = instance.get_module_export(&mut *store, &self.gauge_export);
        fuel::connect(&mut *store, gauge)?;

        // The futures that only a session needs are boxed, since a fresh call would copy their room.
        let pages = match &job.start {
            Start::Snapshot => Pages::default(),
            Start::Pages(continuation) => {
                boxed(|| self.restore(store, memory, continuation, mappings)).await?
            }
        };
        let entry = match job.order.work.resumed().and_then(|it| it.restart.as_ref()) {
            Some(point) => {
                boxed(|| return_to(point, store, memory)).await?;
                instance.get_func(&mut *store, "wardian_restarted")
            }
            None => self
                .run_export
                .and_then(|export| instance.get_module_export(&mut *store, &export)?.into_func()),
        };
        let entry = entry.ok_or_else(|| misbehaved("it has no function to begin in"))?;
        let entry = entry.typed::<u32, ()>(&*store)?;
        let call = store.data().call.clone();
        let ran = processes::take_turns(&call, entry.call_async(&mut *store, request_bytes)).await;
        let own_fuel = job.order.limits.fuel - fuel::left(&mut *store);
        if let Err(stop) = ran.and_then(|()| processes::check_fuel(&*call.lock()?, own_fuel)) {
            if matches!(stop.downcast_ref(), Some(Stop::Suspended)) {
                boxed(|| self.keep_restart_point(store, memory, &pages, own_fuel)).await?;
            }
            return Err(stop);
        }
        with_memory(&mut *store, HostState::close_print_buffer)?;
        let is_fit = is_fit_to_go_on(&*store.data().call.lock()?);
        match &job.end {
            End::Keep(budget) if is_fit => {
                boxed(|| self.capture(store, memory, pages, budget)).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    async fn restore(
        &self,
        store: &mut Store<InstanceState>,
        memory: Memory,
        continuation: &Continuation,
        mappings: Option<&mut Mappings>,
    ) -> wasmtime::Result<Pages> {
        let Continuation { pages, budget, .. } = continuation;
        let mut deadline = store.data().call.lock()?.deadline.clone();
        grow_to(pages.memory_bytes, store, memory)?;
        let memories = (memory.data_mut(store), self.snapshot_bytes().map_err(Stop::Host)?);
        Ok(pages::write(pages, memories, mappings, budget, &mut deadline).await?)
    }

    async fn capture(
        &self,
        store: &mut Store<InstanceState>,
        memory: Memory,
        pages: Pages,
        budget: &Budget,
    ) -> wasmtime::Result<Pages> {
        let mut deadline = store.data().call.lock()?.deadline.clone();
        let released = std::mem::take(&mut store.data().call.lock()?.released);
        let memory = memory.data(&*store);
        let written =
            pages::maybe_changed(&pages, memory, self.guest.stack_bytes / PAGE, self.pool);
        let memories = (memory, self.snapshot_bytes().map_err(Stop::Host)?);
        Ok(pages::capture(pages, memories, written, released, budget, &mut deadline).await?)
    }

    /// Otherwise the journal stays, and the resume replays it.
    async fn keep_restart_point(
        &self,
        store: &Store<InstanceState>,
        memory: Memory,
        start: &Pages,
        fuel: u64,
    ) -> wasmtime::Result<()> {
        let mut host = store.data().call.lock()?;
        let HostState { suspendable, deadline, lacks_memory, .. } = &mut *host;
        let Some(suspendable) = suspendable.as_mut().filter(|_| !*lacks_memory) else {
            return Ok(());
        };
        let Some(room) = suspendable.room_for_restart_point(fuel) else { return Ok(()) };
        let memory = memory.data(store);
        let written = pages::maybe_changed(start, memory, self.guest.stack_bytes / PAGE, self.pool);
        let memories = (memory, self.snapshot_bytes().map_err(Stop::Host)?);
        if let Some(pages) =
            restart::changed_pages(start, memories, &written, room, deadline).await?
        {
            let used = Used { memory_bytes: memory.len(), fuel };
            suspendable.move_restart_point(RestartPoint { pages: pages.into(), used });
        }
        Ok(())
    }
}

fn grow_to(bytes: usize, store: &mut Store<InstanceState>, memory: Memory) -> wasmtime::Result<()> {
    let missing = bytes.saturating_sub(memory.data_size(&*store)) as u64;
    let growth = missing / memory.page_size(&*store);
    memory.grow(store, growth).map(drop)
}

async fn return_to(
    point: &RestartPoint,
    store: &mut Store<InstanceState>,
    memory: Memory,
) -> wasmtime::Result<()> {
    grow_to(point.used.memory_bytes, store, memory)?;
    let fuel_left = fuel::left(&mut *store).saturating_sub(point.used.fuel);
    fuel::set(&mut *store, fuel_left)?;
    let (memory, state) = memory.data_and_store_mut(store);
    let mut host = state.call.lock()?;
    host.processes.running().slices = point.used.fuel.min(host.limits.fuel) / FUEL_PER_SLICE;
    Ok(restart::put_back(&point.pages, memory, &mut host.deadline).await?)
}

fn is_fit_to_go_on(host: &HostState) -> bool {
    let has_ended_well =
        host.reply.as_ref().is_some_and(|reply| reply.outcome.status.leaves_a_state());
    has_ended_well && !host.lacks_memory && !host.is_replaying()
}
