//! One call, from a fresh instance to its outcome.

use std::time::Instant;

use wasmtime::{Instance, Store, Trap};

use super::guest::{Guest, World};
use super::image::Image;
use super::protocol::{Job, Reply};
use super::watch::Stop;
use crate::outcome::Usage;
use crate::{Error, Outcome, Result, Status};

impl Image {
    /// The caller holds a slot of the pool.
    pub async fn run(&self, mut job: Job, world: World) -> Result<(Outcome, World)> {
        let message = match job.encode() {
            Ok(message) => message,
            Err(why) => return Ok((Outcome::invalid(why), world)),
        };
        let started = Instant::now();
        let guest = Guest::new(world, job.limits, &mut job.request, started);
        let watch = guest.watch.clone();
        let store = guest.into_store(self.prepared.module().engine());
        let mut store = store.map_err(Error::engine("set up an instance"))?;

        let ended = match self.instantiate(&mut store).await {
            Ok(instance) => watch.supervise(self.serve(&mut store, instance, message)).await,
            // The snapshot alone is larger than the limit, or the guest's start-up failed.
            Err(error) if store.data().was_refused_memory || error.is::<Trap>() => Err(error),
            Err(error) => return Err(Error::engine("make an instance")(error)),
        };
        conclude(store, ended, started)
    }

    async fn instantiate(&self, store: &mut Store<Guest>) -> wasmtime::Result<Instance> {
        let instance = self.prepared.instantiate_async(&mut *store).await?;
        let memory = instance.get_module_export(&mut *store, &self.memory_export);
        store.data_mut().memory = memory.and_then(|export| export.into_memory());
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
    let mut guest = store.into_data();
    let mut outcome = match (ended, guest.reply.take()) {
        (Ok(()), Some(Reply(outcome))) => outcome,
        (Ok(()), None) => crashed("it gave no reply"),
        (Err(error), _) => stopped(error, &guest)?,
    };
    let (stdout, stdout_cut) = guest.stdout.finish();
    let (stderr, stderr_cut) = guest.stderr.finish();
    (outcome.stdout, outcome.stderr) = (stdout, stderr);
    outcome.truncated |= stdout_cut || stderr_cut;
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
