//! Turns the way an instance ended into an outcome.
//!
//! - Assumes: the host's own counts of fuel, memory and time are right.
//! - Does not trust: the guest's reply, above all its word that it never ran.

use std::sync::Arc;

use wasmtime::{Store, ThrownException, Trap};

use super::host_state::{HostState, InstanceState};
use super::suspending::Stopped;
use super::{fuel, reset};
use wardian_base::{Error, Result};
use wardian_data::{Outcome, Status, Usage};
use wardian_run::{End, Ended, Job, KeptMemory, Need, Pages, Stop, Work, add_output};

/// `own_fuel` is what the first process has used.
pub(super) fn usage_of(own_fuel: u64, host: &HostState) -> Usage {
    let fuel = own_fuel.saturating_add(host.processes.fuel_of_children()).min(host.limits.fuel);
    Usage::new(fuel.saturating_add(host.fuel_of_earlier_rows), host.peak_memory)
}

/// Destroys the instance, and says what it did. `ran` has its pages, if they were captured.
pub(super) fn conclude(
    mut store: Store<InstanceState>,
    keeps_pages: bool,
    ran: wasmtime::Result<Option<Pages>>,
    job: &Job,
) -> Result<(Outcome, Ended)> {
    let own_fuel = job.order.limits.fuel.saturating_sub(fuel::left(&mut store));
    let mut host = reset::reset(store, keeps_pages, own_fuel).call.into_inner()?;
    let usage = usage_of(own_fuel, &host);
    host.end_children();
    host.os.processor_time.pause();
    let need = host.reply.as_ref().and_then(|claimed| claimed.need);
    let (mut outcome, pages) = match ran {
        Ok(pages) => (decide(&mut host, None)?, pages),
        Err(error) => (decide(&mut host, Some(error))?, None),
    };
    outcome.usage = usage.after(host.started.elapsed());
    add_output(&mut outcome, host.stdout, host.stderr);

    let mut os = host.os;
    os.tree.programs = None;
    let is_kept = matches!(job.end, End::Keep(_)) && outcome.status.leaves_a_state();
    if outcome.status != Status::Suspended {
        os.script = None;
    }
    let ended = if outcome.status == Status::Suspended
        && let (Some(suspendable), Some(host_calls)) = (host.suspendable, host.host_calls)
    {
        let stopped = Stopped {
            os,
            host_calls,
            stdin: &host.stdin,
            deadline: &host.deadline,
            fuel_of_children: host.processes.fuel_of_children(),
        };
        Ended::Suspended(Box::new(suspendable.suspend(job, stopped)?))
    } else if outcome.status == Status::Rejected && need == Some(Need::Microvm) {
        let about_interpreter = outcome.error.as_mut().map(|it| std::mem::take(&mut it.message));
        Ended::NeedsMicrovm(host.stdin, about_interpreter.unwrap_or_default())
    } else if let Some(pages) = pages.filter(|_| is_kept) {
        Ended::Kept(os, KeptMemory::Captured(Arc::new(pages)))
    } else if is_kept && matches!(job.order.work, Work::Command(_)) {
        Ended::Kept(os, KeptMemory::AsBefore)
    } else {
        Ended::Done(os)
    };
    Ok((outcome, ended))
}

/// The host's own view of fuel, memory and time overrides the guest's reply.
fn decide(host: &mut HostState, error: Option<wasmtime::Error>) -> Result<Outcome> {
    let mut outcome = match (error, host.reply.take()) {
        (None, Some(claimed)) => claimed.outcome,
        (None, None) => crashed("it gave no reply"),
        (Some(error), Some(claimed)) if matches!(error.downcast_ref(), Some(Stop::OutOfMemory)) => {
            Outcome::out_of_memory(&host.limits).raised_at(claimed.outcome.error)
        }
        (Some(error), _) => stopped(error, host)?,
    };
    if host.is_replaying() && outcome.status != Status::Cancelled {
        let why = outcome.error.map_or_else(|| Stop::Diverged.to_string(), |error| error.message);
        return Err(Error::resume(format!(
            "cannot resume: {why}; it is still suspended, and can be cancelled"
        )));
    }
    // Otherwise it would be recorded as never run, or be run a second time in the microVM.
    if outcome.status == Status::Rejected && host.has_begun {
        outcome.status = Status::Exception;
    }
    if host.lacks_memory && (outcome.status.leaves_a_state() || outcome.status == Status::Rejected)
    {
        let cause = outcome.error.take();
        outcome.end_as(Outcome::out_of_memory(&host.limits).raised_at(cause));
    }
    // The last step may have been a long one.
    if host.deadline.time_left().is_zero() && outcome.status != Status::Cancelled {
        outcome.end_as(Outcome::timed_out(host.limits.timeout));
    }
    Ok(outcome)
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
