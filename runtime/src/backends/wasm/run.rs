//! One call, from a fresh instance to its outcome.
//!
//! - Assumes: the caller holds a slot of the pool.
//! - Does not trust: that the guest returns, or replies.

use super::backend::WasmBackend;
use super::conclusion::{conclude, usage_of};
use super::host_state::HostState;
use super::mapping::{Mapper, written_pages};
use super::pool::FIBER_STACK;
use super::{reset, traps};
use crate::backends::interface::{Backend, Finished};
use crate::base::arena::BLOCK;
use crate::base::executor::unless_cancelled;
use crate::base::{Error, Result, headroom};
use crate::data::{Isolation, Outcome};
use crate::run::functions::Nesting;
use crate::run::{Continuation, Job, OsState, PAGE, Pages, Progress, Stop, first_mappable_chunk};
use std::sync::Arc;
use std::time::Instant;

use wasmtime::{Instance, Store};

/// Cleans up, and leaves what the guest has used for the audit record, even if the call's future
/// is dropped.
struct Running {
    store: Option<Store<HostState>>,
    mapper: Option<Mapper>,
    progress: Progress,
}

impl Running {
    /// `None` if its slot still has a session's memory, and is given up for good.
    fn take_store(&mut self) -> Option<Store<HostState>> {
        let mut store = self.store.take()?;
        self.progress.facts().usage = usage_of(&store);
        store.data().note_unfinished_replay();
        if let (Some(mapper), Some(memory)) = (&mut self.mapper, store.data().memory)
            && !mapper.unmap(memory.data_mut(&mut store))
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

    /// The caller holds a slot of the pool.
    async fn run(&self, job: &mut Job, os: OsState) -> Result<Finished> {
        // A journal has the request in it.
        let (length, message) = match job.resumed() {
            Some(suspension) => (suspension.place.request_bytes as usize, Vec::new()),
            None => match job.encode()? {
                Ok(message) => (message.len(), message),
                Err(why) => return Ok(Finished::new(Outcome::invalid(why), os)),
            },
        };
        let length = u32::try_from(length).map_err(Error::engine("send the request"))?;
        let snapshot = job.continuation.as_ref().map(|_| self.snapshot_memory()).transpose()?;
        let session = snapshot.map(|snapshot| (**snapshot).as_ref());
        let mut mapper = None;
        // Outside the pool, a memory may move as it grows.
        if let Some((continuation, snapshot)) = job.continuation.as_ref().zip(session)
            && self.pool.is_pooled
        {
            let start = first_mappable_chunk(snapshot) * BLOCK;
            let waiting = Mapper::for_pages(start, &continuation.pages, Nesting::current());
            let Some(granted) = unless_cancelled(job.request.cancel.as_ref(), waiting).await else {
                return Ok(Finished::new(Outcome::cancelled(), os));
            };
            mapper = Some(granted?);
        }
        let started = Instant::now();
        job.progress.facts().started = job.resumed().is_none().then_some(started);
        let mut host = HostState::new(&self.guest, os, job, started);
        host.message = message;
        host.prepare_for_suspension(job, length, started);
        let deadline = host.deadline.clone();
        host.host_calls.iter().for_each(|calls| calls.set_deadline(&deadline));
        let store = host.into_store(self.prepared.module().engine());
        let mut running = Running { store: None, mapper, progress: job.progress.clone() };
        let store = running.store.insert(store.map_err(Error::engine("set up an instance"))?);

        let session = job.continuation.as_ref().zip(session);
        let driving = self.drive(store, length, session, running.mapper.as_mut());
        let ended = traps::supervise(deadline, driving).await;
        reset::shrink(store).await;
        let store = running.take_store();
        let store = store.ok_or_else(|| Error::Engine("cannot unmap a session's memory".into()))?;
        let (ended, after) = ended.map_or_else(|error| (Err(error), None), |after| (Ok(()), after));
        let finished = conclude(store, self.pool.scans_pages, ended, started, job)?;
        let pages = after.filter(|_| finished.outcome.status.leaves_a_state()).map(Arc::new);
        Ok(Finished { pages, ..finished })
    }
}

impl WasmBackend {
    /// A session comes with the snapshot's memory.
    async fn drive(
        &self,
        store: &mut Store<HostState>,
        request_bytes: u32,
        session: Option<(&Continuation, &[u8])>,
        mapper: Option<&mut Mapper>,
    ) -> wasmtime::Result<Option<Pages>> {
        let (pool, mut deadline) = (self.pool, store.data().deadline.clone());
        let instance = self.prepared.instantiate_async(&mut *store).await?;
        if !pool.is_pooled {
            headroom::require(FIBER_STACK, "make an instance").map_err(Stop::Host)?;
        }
        let memory = instance.get_module_export(&mut *store, &self.memory_export);
        store.data_mut().memory = memory.and_then(|export| export.into_memory());
        let Some(((Continuation { pages, budget, .. }, snapshot), memory)) =
            session.zip(store.data().memory)
        else {
            return self.serve(store, instance, request_bytes).await.map(|()| None);
        };

        let growth = pages.memory_bytes.saturating_sub(memory.data_size(&*store)) as u64;
        let growth = growth / memory.page_size(&*store);
        memory.grow(&mut *store, growth)?;
        let memories = (memory.data_mut(&mut *store), snapshot);
        let pages = pages.write_to(memories, mapper, budget, &mut deadline).await?;
        self.serve(store, instance, request_bytes).await?;
        let host = store.data();
        let is_sound =
            host.reply.as_ref().is_some_and(|reply| reply.outcome.status.leaves_a_state());
        if !is_sound || host.lacks_memory || host.is_replaying() {
            return Ok(None);
        }
        let released = std::mem::take(&mut store.data_mut().released);
        let (memory, first) = (memory.data(&*store), self.guest.stack_bytes / PAGE);
        let written = pool.scans_pages.then(|| written_pages(memory, first)).flatten();
        let written = written.unwrap_or_else(|| (first..memory.len() / PAGE).collect());
        let captured = pages.capture((memory, snapshot), written, released, budget, &mut deadline);
        Ok(Some(captured.await?))
    }

    async fn serve(
        &self,
        store: &mut Store<HostState>,
        instance: Instance,
        request_bytes: u32,
    ) -> wasmtime::Result<()> {
        let run = instance.get_module_export(&mut *store, &self.run_export);
        let run = run.and_then(|export| export.into_func());
        let run = run.ok_or_else(|| wasmtime::format_err!("wardian_run is not a function"))?;
        run.typed::<u32, ()>(&*store)?.call_async(store, request_bytes).await
    }
}
