//! One call, from a fresh instance to its outcome.
//!
//! - Assumes: the caller holds a slot of the pool.
//! - Does not trust: that the guest returns, or replies.

use super::backend::WasmBackend;
use super::conclusion::{conclude, usage_of};
use super::host_state::HostState;
use super::pool::FIBER_STACK;
use super::{reset, traps};
use crate::backends::interface::{Backend, Finished};
use crate::base::{Error, Result, headroom};
use crate::data::{Isolation, Outcome};
use crate::run::{Continuation, Job, OsState, Pages, Progress, Stop};
use std::sync::Arc;
use std::time::Instant;

use wasmtime::{Instance, Store};

/// Leaves what the guest has used for the audit record, should the call's future be dropped.
struct Running {
    store: Option<Store<HostState>>,
    progress: Progress,
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(store) = &self.store {
            self.progress.facts().usage = usage_of(store);
        }
    }
}

impl Backend for WasmBackend {
    fn isolation(&self) -> Isolation {
        Isolation::Wasm
    }

    /// The caller holds a slot of the pool.
    async fn run(&self, job: &mut Job, os: OsState) -> Result<Finished> {
        let message = match job.encode()? {
            Ok(message) => message,
            Err(why) => return Ok(Finished::new(Outcome::invalid(why), os)),
        };
        if job.continuation.is_some() {
            self.copy_snapshot_once()?;
        }
        let started = Instant::now();
        job.progress.facts().started = Some(started);
        let host = HostState::new(&self.guest, os, job, started);
        let deadline = host.deadline.clone();
        let store = host.into_store(self.prepared.module().engine());
        let mut running = Running { store: None, progress: job.progress.clone() };
        let store = running.store.insert(store.map_err(Error::engine("set up an instance"))?);

        let driving = self.drive(store, job.continuation.as_ref(), message);
        let ended = traps::supervise(deadline, driving).await;
        job.request.stdin = store.data_mut().stdin.take();
        reset::shrink(store).await;
        let store = running.store.take().expect("it was put there above");
        job.progress.facts().usage = usage_of(&store);
        let (ended, after) = ended.map_or_else(|error| (Err(error), None), |after| (Ok(()), after));
        let finished = conclude(store, self.pool.scans_pages, ended, started)?;
        let pages = after.filter(|_| finished.outcome.status.leaves_a_state()).map(Arc::new);
        Ok(Finished { pages, ..finished })
    }
}

impl WasmBackend {
    async fn drive(
        &self,
        store: &mut Store<HostState>,
        continuation: Option<&Continuation>,
        message: Vec<u8>,
    ) -> wasmtime::Result<Option<Pages>> {
        let (pool, mut deadline) = (self.pool, store.data().deadline.clone());
        let instance = self.prepared.instantiate_async(&mut *store).await?;
        if !pool.is_pooled {
            headroom::require(FIBER_STACK, "make an instance").map_err(Stop::Host)?;
        }
        let memory = instance.get_module_export(&mut *store, &self.memory_export);
        store.data_mut().memory = memory.and_then(|export| export.into_memory());
        let Some((Continuation { pages, budget, .. }, memory)) =
            continuation.zip(store.data().memory)
        else {
            return self.serve(store, instance, message).await.map(|()| None);
        };

        let growth = pages.memory_bytes.saturating_sub(memory.data_size(&*store)) as u64;
        let growth = growth / memory.page_size(&*store);
        memory.grow(&mut *store, growth)?;
        pages.write_to(memory.data_mut(&mut *store), &mut deadline).await?;
        self.serve(store, instance, message).await?;
        let HostState { reply, lacks_memory, .. } = store.data();
        let is_sound = reply.as_ref().is_some_and(|reply| reply.outcome.status.leaves_a_state());
        let Some(snapshot) = self.pristine.get().filter(|_| is_sound && !lacks_memory) else {
            return Ok(None);
        };
        let memories = (memory.data(&*store), snapshot.as_slice());
        Ok(Some(
            pages
                .capture(memories, self.guest.stack_bytes, pool.scans_pages, budget, &mut deadline)
                .await?,
        ))
    }

    async fn serve(
        &self,
        store: &mut Store<HostState>,
        instance: Instance,
        message: Vec<u8>,
    ) -> wasmtime::Result<()> {
        let run = instance.get_module_export(&mut *store, &self.run_export);
        let run = run.and_then(|export| export.into_func());
        let run = run.ok_or_else(|| wasmtime::format_err!("wardian_run is not a function"))?;
        let length = u32::try_from(message.len())?;
        store.data_mut().message = message;
        run.typed::<u32, ()>(&*store)?.call_async(store, length).await
    }
}
