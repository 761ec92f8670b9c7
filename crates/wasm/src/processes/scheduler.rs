//! Gives the turn to one process after another.
//!
//! A turn ends when its process waits, or after so many slices of fuel. It never ends by the clock,
//! so a run with a seed and a fixed clock repeats exactly.
//!
//! - Assumes: a process that pauses outside the host has used up a slice, unless it has said why.
//! - Does not trust: that any process ever waits or ends.

use std::collections::BTreeMap;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use wasmtime::{ThrownException, Trap};

use super::copied_pages::CopiedPages;
use super::lifecycle::Ending;
use crate::host_state::{Child, HostState, SharedState};
use crate::process_table::{Bell, FUEL_PER_SLICE, Signal};
use wardian_base::executor::race;
use wardian_run::Stop;
use wardian_vfs::{FIRST_PID, Pid};

/// About a millisecond.
const SLICES_PER_TURN: u32 = 10;
/// While one process sleeps and another computes, a fixed clock moves this much for each slice.
const TIME_PER_SLICE: Duration = Duration::from_micros(100);
const CUT_SHORT: &str = "a child process was still running when its call ended, and was stopped";

struct Scheduler {
    children: BTreeMap<Pid, Child>,
    running: Pid,
    slices_in_turn: u32,
    copied_pages: CopiedPages,
}

/// Runs the first process to its end, and its children until then.
pub(crate) async fn take_turns(
    call: &SharedState,
    first: impl Future<Output = wasmtime::Result<()>>,
) -> wasmtime::Result<()> {
    let mut scheduler = Scheduler {
        children: BTreeMap::new(),
        running: FIRST_PID,
        slices_in_turn: 0,
        copied_pages: CopiedPages::default(),
    };
    let ran = scheduler.run(call, pin!(first)).await;

    let mut host = call.lock()?;
    if host.processes.children() > 0 && ran.is_ok() {
        host.progress.warn(CUT_SHORT.into());
    }
    host.end_children();
    scheduler.follow_table(&mut host).await;
    ran
}

impl Scheduler {
    async fn run(
        &mut self,
        call: &SharedState,
        mut first: Pin<&mut impl Future<Output = wasmtime::Result<()>>>,
    ) -> wasmtime::Result<()> {
        loop {
            let ended = match self.children.get_mut(&self.running) {
                Some(child) => until_pause(call, child.running.as_mut()).await,
                None => match until_pause(call, first.as_mut()).await {
                    Some(ran) => return ran,
                    None => None,
                },
            };
            let mut host = call.lock()?;
            if let Some((ran, fuel)) = ended {
                self.children.remove(&self.running);
                host.processes.fuel_spent += fuel;
                host.end_child(self.running, ending_of(ran)?);
            }
            let has_used_a_slice = !std::mem::take(&mut host.processes.needs_scheduler);
            if has_used_a_slice {
                self.count_slice(&mut host);
            }
            self.take_in_events(&mut host).await?;
            let own_slices = host.processes.alive[&FIRST_PID].slices;
            check_fuel(&host, own_slices * FUEL_PER_SLICE)?;
            let snapshots = self.children.values().map(|child| &child.snapshot);
            self.copied_pages.check(snapshots, host.limits.memory)?;
            self.pass_turn(&mut host).await?;
            if has_used_a_slice {
                host.deadline.checkpoint().await?;
            }
        }
    }

    fn count_slice(&mut self, host: &mut HostState) {
        self.slices_in_turn += 1;
        host.processes.running().slices += 1;
        if host.processes.next_wake().is_some() {
            host.os.clock.note_sleep(TIME_PER_SLICE);
        }
    }

    async fn take_in_events(&mut self, host: &mut HostState) -> Result<(), Stop> {
        if host.processes.alive.values().any(|process| process.alarm.is_some()) {
            host.ring_alarms(host.os.clock.elapsed());
            host.processes.needs_scheduler = false;
        }
        host.processes.answer_bell();
        self.follow_table(host).await;
        // As a shell reports it.
        let exit = |signal: Signal| Err(Stop::Exit(128 + signal.number().cast_signed()));
        host.processes.first_was_ended_by.map_or(Ok(()), exit)
    }

    /// Takes in the child that was started, and drops those that were killed or replaced.
    async fn follow_table(&mut self, host: &mut HostState) {
        let newborn = host.nursery.newborn.take();
        let replaced = newborn.and_then(|(pid, child)| self.children.insert(pid, child));
        let alive = &host.processes.alive;
        let killed = self.children.extract_if(.., |pid, _| !alive.contains_key(pid));
        let gone: Vec<_> = killed.map(|(_, child)| child).chain(replaced).collect();
        for child in gone {
            host.processes.fuel_spent += child.discard().await;
        }
        if self.children.is_empty() {
            host.nursery.give_back_room();
        }
    }

    async fn pass_turn(&mut self, host: &mut HostState) -> Result<(), Stop> {
        let may_go_on = host.processes.alive.get(&self.running).is_some_and(|it| it.is_ready());
        if may_go_on && self.slices_in_turn < SLICES_PER_TURN {
            return Ok(());
        }
        self.slices_in_turn = 0;
        self.running = loop {
            let now = host.os.clock.elapsed();
            if let Some(next) = host.processes.next_after(self.running, now) {
                break next;
            }
            match (host.processes.next_wake(), host.processes.awaited_bell()) {
                (None, None) => break end_deadlock(host),
                (wake, bell) => idle(host, wake.map(|it| it.saturating_sub(now)), bell).await?,
            }
            self.take_in_events(host).await?;
        };
        host.give_turn_to(self.running);
        Ok(())
    }
}

async fn idle(
    host: &mut HostState,
    time: Option<Duration>,
    bell: Option<Arc<Bell>>,
) -> Result<(), Stop> {
    let time = time.unwrap_or(Duration::MAX);
    let slept = async { host.deadline.sleep(time).await.map(|()| time) };
    let rung = async {
        match &bell {
            Some(bell) => bell.next_ring().await,
            None => pending().await,
        }
        Ok(Duration::ZERO)
    };
    let passed = host.os.while_idle(race(slept, rung)).await?;
    host.os.clock.note_sleep(passed);
    Ok(())
}

/// Polls a process until it ends, or pauses outside the host.
async fn until_pause<F: Future + ?Sized>(
    call: &SharedState,
    mut process: Pin<&mut F>,
) -> Option<F::Output> {
    poll_fn(|context| match process.as_mut().poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending if call.is_locked() => Poll::Pending,
        Poll::Pending => Poll::Ready(None),
    })
    .await
}

/// The first process learns of it when it tries to wait again.
fn end_deadlock(host: &mut HostState) -> Pid {
    host.processes.is_deadlocked = true;
    FIRST_PID
}

/// Each store stops its own process at the limit. This does so for their sum.
pub(crate) fn check_fuel(host: &HostState, of_the_first: u64) -> wasmtime::Result<()> {
    let of_children = host.processes.fuel_of_children();
    if of_children > 0 && of_children.saturating_add(of_the_first) > host.limits.fuel {
        return Err(Trap::OutOfFuel.into());
    }
    Ok(())
}

/// A crash ends only the child. A limit, or a breach of the protocol, ends the call.
fn ending_of(ran: Option<wasmtime::Result<()>>) -> wasmtime::Result<Ending> {
    let Some(Err(error)) = ran else { return Ok(Ending::Exited(0)) };
    Ok(match (error.downcast_ref::<Stop>(), error.downcast_ref::<Trap>()) {
        _ if let Some(signal) = error.downcast_ref() => Ending::Signalled(*signal),
        (Some(Stop::Exit(code)), _) => Ending::Exited(*code),
        (Some(Stop::Aborted), _) | (_, Some(Trap::UnreachableCodeReached)) => {
            Ending::Signalled(Signal::ABORT)
        }
        (None, None) if error.is::<ThrownException>() => Ending::Signalled(Signal::ABORT),
        (Some(_), _) | (_, None | Some(Trap::OutOfFuel)) => return Err(error),
        (_, Some(_)) => Ending::Signalled(Signal::SEGMENTATION_FAULT),
    })
}
