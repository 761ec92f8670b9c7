//! Turns the way an instance ended into an outcome.
//!
//! - Assumes: the host's own counts of fuel, memory and time are right.
//! - Does not trust: the guest's reply, above all its word that it never ran.

use std::time::Instant;

use wasmtime::{Store, ThrownException, Trap};

use super::host_state::HostState;
use super::reset;
use crate::backends::interface::Finished;
use crate::base::{Error, Result};
use crate::data::{Outcome, Status, Usage};
use crate::run::{Job, Stop};

pub(super) fn usage_of(store: &Store<HostState>) -> Usage {
    let HostState { limits, peak_memory, fuel_of_earlier_rows, .. } = store.data();
    let fuel = limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
    let fuel = fuel.saturating_add(*fuel_of_earlier_rows);
    Usage { fuel, peak_memory_bytes: *peak_memory, wall_us: 0 }
}

/// Destroys the instance, and says what it did.
pub(super) fn conclude(
    store: Store<HostState>,
    keeps_pages: bool,
    ended: wasmtime::Result<()>,
    started: Instant,
    job: &mut Job,
) -> Result<Finished> {
    let usage = usage_of(&store);
    let mut host = reset::reset(store, keeps_pages);
    host.os.processor_time.pause();
    let need = host.reply.as_ref().and_then(|claimed| claimed.need);
    let mut outcome = match (ended, host.reply.take()) {
        (Ok(()), Some(claimed)) => claimed.outcome,
        (Ok(()), None) => crashed("it gave no reply"),
        (Err(error), Some(claimed)) if matches!(error.downcast_ref(), Some(Stop::OutOfMemory)) => {
            Outcome::out_of_memory(&host.limits).raised_at(claimed.outcome.error)
        }
        (Err(error), _) => stopped(error, &host)?,
    };
    if host.is_replaying() && outcome.status != Status::Cancelled {
        let why = outcome.error.map_or_else(|| Stop::Diverged.to_string(), |error| error.message);
        return Err(Error::Resume(format!(
            "cannot resume: {why}; it is still suspended, and can be cancelled"
        )));
    }
    // Otherwise it would be recorded as never run, or be run a second time in the microVM.
    if outcome.status == Status::Rejected && host.has_begun {
        outcome.status = Status::Exception;
    }
    let (limits, wall) = (&host.limits, started.elapsed());
    if host.lacks_memory && (outcome.status.leaves_a_state() || outcome.status == Status::Rejected)
    {
        let cause = outcome.error.take();
        outcome.end_as(Outcome::out_of_memory(limits).raised_at(cause));
    }
    // The last step may have been a long one.
    if host.deadline.time_left().is_zero() && outcome.status != Status::Cancelled {
        outcome.end_as(Outcome::timed_out(limits.timeout));
    }
    let is_suspended = outcome.status == Status::Suspended;
    let suspension = if is_suspended { host.suspension(job)?.map(Box::new) } else { None };
    job.request.stdin = host.stdin;
    outcome.add_output(host.stdout, host.stderr);
    outcome.usage = Usage { wall_us: wall.as_micros() as u64, ..usage };
    let need = need.filter(|_| outcome.status == Status::Rejected);
    Ok(Finished { need, suspension, ..Finished::new(outcome, host.os) })
}

fn stopped(error: wasmtime::Error, host: &HostState) -> Result<Outcome> {
    let limits = &host.limits;
    let trap = error.downcast_ref::<Trap>().copied();
    Ok(match (error.downcast::<Stop>(), trap) {
        (Ok(Stop::Host(error)), _) => return Err(error),
        (Ok(Stop::Timeout), _) => Outcome::timed_out(limits.timeout),
        (Ok(Stop::Cancelled), _) => Outcome::cancelled(),
        (Ok(Stop::Exit(code)), _) => Outcome::exited(code),
        (Ok(Stop::OutOfMemory), _) => Outcome::out_of_memory(limits),
        (Ok(Stop::SessionsFull(limit)), _) => Outcome::sessions_full(limit),
        (Ok(Stop::Suspended), _) => Outcome::new(Status::Suspended),
        (Ok(diverged @ Stop::Diverged), _) => Outcome::invalid(diverged.to_string()),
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
        _ if host.was_refused_memory => Outcome::out_of_memory(limits),
        (Ok(Stop::Aborted), _) | (_, Some(Trap::UnreachableCodeReached)) => crashed("it aborted"),
        (Err(error), _) if error.is::<ThrownException>() => crashed("an exception was not caught"),
        (_, Some(trap)) => crashed(&trap.to_string()),
        (Err(error), None) => return Err(Error::engine("run the guest")(error)),
    })
}

fn crashed(how: &str) -> Outcome {
    Outcome::failed(Status::Crashed, "Crash", format!("the interpreter crashed: {how}"))
}
