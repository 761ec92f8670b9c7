//! One call, from a fresh instance to its outcome.

use std::time::Instant;

use wasmtime::{Instance, Store, Trap};

use super::engine::Pool;
use super::guest::{Guest, World};
use super::image::Image;
use super::pages::Pages;
use super::protocol::{Job, Reply};
use super::residue;
use super::watch::Stop;
use crate::outcome::Usage;
use crate::{Error, Outcome, Result, Status};

impl Image {
    /// The caller holds a slot of the pool. A continuation that can go on gets its new pages.
    pub async fn run(
        &self,
        job: &mut Job,
        world: World,
    ) -> Result<(Outcome, World, Option<Pages>)> {
        let message = match job.encode() {
            Ok(message) => message,
            Err(why) => return Ok((Outcome::invalid(why), world, None)),
        };
        let started = Instant::now();
        let guest = Guest::new(world, job, started);
        let watch = guest.watch.clone();
        let store = guest.into_store(self.prepared.module().engine());
        let mut store = store.map_err(Error::engine("set up an instance"))?;

        let before = job.continuation.as_ref().map(|continuation| &*continuation.pages);
        let ended = match self.instantiate(&mut store, before).await {
            Ok(instance) => watch.supervise(self.serve(&mut store, instance, message)).await,
            // The snapshot or the session is already larger than the limit.
            Err(error) if store.data().was_refused_memory || error.is::<Trap>() => Err(error),
            Err(error) => return Err(Error::engine("make an instance")(error)),
        };
        let after =
            before.filter(|_| ended.is_ok()).and_then(|before| self.capture(&store, before));
        job.request.stdin = store.data_mut().stdin.take();
        conclude(store, ended, started).map(|(outcome, world)| (outcome, world, after))
    }

    fn capture(&self, store: &Store<Guest>, before: &Pages) -> Option<Pages> {
        let Guest { memory, reply, .. } = store.data();
        let is_sound =
            matches!(reply.as_ref()?.0.status, Status::Ok | Status::Exception | Status::Exited);
        let can_ask_kernel = Pool::shared().is_ok_and(|pool| pool.scans_pages);
        let (memory, pristine) = ((*memory)?.data(store), self.pristine.get()?);
        is_sound.then(|| before.capture(memory, pristine, can_ask_kernel))
    }

    async fn instantiate(
        &self,
        store: &mut Store<Guest>,
        pages: Option<&Pages>,
    ) -> wasmtime::Result<Instance> {
        let instance = self.prepared.instantiate_async(&mut *store).await?;
        let memory = instance.get_module_export(&mut *store, &self.memory_export);
        store.data_mut().memory = memory.and_then(|export| export.into_memory());
        if let (Some(pages), Some(memory)) = (pages, store.data().memory) {
            if self.pristine.get().is_none() {
                let _ = self.pristine.set(self.copy_snapshot()?);
            }
            let growth = pages.memory_bytes.saturating_sub(memory.data_size(&*store)) as u64;
            let growth = growth / memory.page_size(&*store);
            memory.grow(&mut *store, growth)?;
            pages.write_to(memory.data_mut(store));
        }
        Ok(instance)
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

/// Destroys the instance, and says what it did.
pub(super) fn conclude(
    store: Store<Guest>,
    ended: wasmtime::Result<()>,
    started: Instant,
) -> Result<(Outcome, World)> {
    let fuel_left = store.get_fuel().unwrap_or(0);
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
    outcome.add_output(guest.stdout, guest.stderr);
    outcome.usage = Usage {
        fuel: guest.limits.fuel.saturating_sub(fuel_left),
        peak_memory_bytes: guest.peak_memory,
        wall_us: started.elapsed().as_micros() as u64,
    };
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
        (Ok(Stop::Misbehaved(how)), _) => crashed(&how),
        (Ok(panicked @ Stop::Panicked(_)), _) => {
            Outcome::failed(Status::Crashed, "HostFunctionPanic", panicked.to_string())
        }
        (_, Some(Trap::OutOfFuel)) => Outcome::out_of_fuel(limits),
        (_, Some(Trap::StackOverflow)) => {
            Outcome::failed(Status::Crashed, "RecursionError", "the interpreter's stack overflowed")
        }
        // CPython aborts in the few places where it cannot raise MemoryError.
        _ if guest.was_refused_memory => Outcome::out_of_memory(limits),
        (_, Some(Trap::UnreachableCodeReached)) => crashed("it aborted"),
        (_, Some(trap)) => crashed(&trap.to_string()),
        (Err(error), None) => return Err(Error::engine("run the guest")(error)),
    })
}

fn crashed(how: &str) -> Outcome {
    Outcome::failed(Status::Crashed, "Crash", format!("the interpreter crashed: {how}"))
}
