//! One call, from a fresh instance to its outcome.

use std::time::Instant;

use wasmtime::{Instance, Store, Trap};

use super::engine::{FIBER_STACK, Pool};
use super::guest::{Guest, World};
use super::image::Image;
use super::pages::Pages;
use super::protocol::{Continuation, Job, Reply};
use super::residue;
use super::watch::Stop;
use crate::audit::Progress;
use crate::outcome::Usage;
use crate::process::headroom;
use crate::{Error, Outcome, Result, Status};

/// Leaves what the guest has used for the audit record, should the call's future be dropped.
struct Running {
    store: Option<Store<Guest>>,
    progress: Progress,
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(store) = &self.store {
            self.progress.facts().usage = usage_of(store);
        }
    }
}

impl Image {
    /// The caller holds a slot of the pool. A continuation that can go on gets its new pages.
    pub async fn run(
        &self,
        job: &mut Job,
        world: World,
    ) -> Result<(Outcome, World, Option<Pages>)> {
        let message = match job.encode()? {
            Ok(message) => message,
            Err(why) => return Ok((Outcome::invalid(why), world, None)),
        };
        if job.continuation.is_some() {
            self.copy_snapshot_once()?;
        }
        let started = Instant::now();
        job.progress.facts().started = Some(started);
        let guest = Guest::new(world, job, started);
        let watch = guest.watch.clone();
        let store = guest.into_store(self.prepared.module().engine());
        let mut running = Running { store: None, progress: job.progress.clone() };
        let store = running.store.insert(store.map_err(Error::engine("set up an instance"))?);

        let ended = watch.supervise(self.drive(store, job.continuation.as_ref(), message)).await;
        job.request.stdin = store.data_mut().stdin.take();
        residue::shrink(store).await;
        let store = running.store.take().expect("it was put there above");
        job.progress.facts().usage = usage_of(&store);
        let (ended, after) = ended.map_or_else(|error| (Err(error), None), |after| (Ok(()), after));
        let (outcome, world) = conclude(store, ended, started)?;
        let after = after.filter(|_| outcome.status.leaves_a_state());
        Ok((outcome, world, after))
    }

    async fn drive(
        &self,
        store: &mut Store<Guest>,
        continuation: Option<&Continuation>,
        message: Vec<u8>,
    ) -> wasmtime::Result<Option<Pages>> {
        let (pool, mut watch) = (Pool::shared().map_err(Stop::Host)?, store.data().watch.clone());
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
        pages.write_to(memory.data_mut(&mut *store), &mut watch).await?;
        self.serve(store, instance, message).await?;
        let Guest { reply, lacks_memory, .. } = store.data();
        let is_sound = reply.as_ref().is_some_and(|reply| reply.0.status.leaves_a_state());
        let Some(snapshot) = self.pristine.get().filter(|_| is_sound && !lacks_memory) else {
            return Ok(None);
        };
        let memories = (memory.data(&*store), snapshot.as_slice());
        Ok(Some(pages.capture(memories, pool.scans_pages, budget, &mut watch).await?))
    }

    async fn serve(
        &self,
        store: &mut Store<Guest>,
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

fn usage_of(store: &Store<Guest>) -> Usage {
    let Guest { limits, peak_memory, .. } = store.data();
    let fuel = limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
    Usage { fuel, peak_memory_bytes: *peak_memory, wall_us: 0 }
}

/// Destroys the instance, and says what it did.
pub(super) fn conclude(
    store: Store<Guest>,
    ended: wasmtime::Result<()>,
    started: Instant,
) -> Result<(Outcome, World)> {
    let usage = usage_of(&store);
    let mut guest = residue::reset(store);
    let mut outcome = match (ended, guest.reply.take()) {
        (Ok(()), Some(Reply(outcome))) => outcome,
        (Ok(()), None) => crashed("it gave no reply"),
        (Err(error), _) => stopped(error, &guest)?,
    };
    // Otherwise it would be recorded as never run, or be run a second time in the microVM.
    if outcome.status == Status::Rejected && guest.has_begun {
        outcome.status = Status::Exception;
    }
    let (limits, wall) = (&guest.limits, started.elapsed());
    if guest.lacks_memory && (outcome.status.leaves_a_state() || outcome.status == Status::Rejected)
    {
        let traceback = outcome.error.take().map(|error| error.traceback);
        outcome
            .end_as(Outcome::out_of_memory(limits).with_traceback(traceback.unwrap_or_default()));
    }
    // The last step may have been a long one.
    if wall > limits.timeout && outcome.status != Status::Cancelled {
        outcome.end_as(Outcome::timed_out(limits.timeout));
    }
    outcome.add_output(guest.stdout, guest.stderr);
    outcome.usage = Usage { wall_us: wall.as_micros() as u64, ..usage };
    Ok((outcome, guest.world))
}

fn stopped(error: wasmtime::Error, guest: &Guest) -> Result<Outcome> {
    let limits = &guest.limits;
    let trap = error.downcast_ref::<Trap>().copied();
    Ok(match (error.downcast::<Stop>(), trap) {
        (Ok(Stop::Host(error)), _) => return Err(error),
        (Ok(Stop::Timeout), _) => Outcome::timed_out(limits.timeout),
        (Ok(Stop::Cancelled), _) => Outcome::cancelled(),
        (Ok(Stop::Exit(code)), _) => Outcome::exited(code),
        (Ok(Stop::OutOfMemory), _) => Outcome::out_of_memory(limits),
        (Ok(Stop::SessionsFull(limit)), _) => Outcome::sessions_full(limit),
        (Ok(Stop::Misbehaved(how)), _) => crashed(&how),
        (Ok(panicked @ Stop::Panicked(_)), _) => {
            Outcome::failed(Status::Crashed, "HostFunctionPanic", panicked.to_string())
        }
        (_, Some(Trap::OutOfFuel)) => Outcome::out_of_fuel(limits),
        (_, Some(Trap::StackOverflow)) => {
            Outcome::failed(Status::Crashed, "RecursionError", "the interpreter's stack overflowed")
        }
        // CPython aborts in the few places where it cannot raise MemoryError. Or the snapshot, or
        // the session, is already larger than the limit.
        _ if guest.was_refused_memory => Outcome::out_of_memory(limits),
        (Ok(Stop::Aborted), _) | (_, Some(Trap::UnreachableCodeReached)) => crashed("it aborted"),
        (_, Some(trap)) => crashed(&trap.to_string()),
        (Err(error), None) => return Err(Error::engine("run the guest")(error)),
    })
}

fn crashed(how: &str) -> Outcome {
    Outcome::failed(Status::Crashed, "Crash", format!("the interpreter crashed: {how}"))
}
