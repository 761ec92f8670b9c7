//! Gives the turn to one process after another.
//!
//! A turn ends when its process waits, or after so many slices of fuel. It never ends by the clock,
//! so a run with a seed and a fixed clock repeats exactly.
//!
//! - Assumes: a process that pauses outside the host has used up a slice, unless it has said why.
//! - Does not trust: that any process ever waits or ends.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use wasmtime::{Store, ThrownException, Trap, TypedFunc};

use super::copied_pages::CopiedPages;
use super::lifecycle::Ending;
use crate::host_state::{Child, HostState, InstanceState, SharedState};
use crate::process_table::{FUEL_PER_SLICE, Signal};
use wardian_base::executor::yield_now;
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
    store: &mut Store<InstanceState>,
    entry: TypedFunc<u32, ()>,
    argument: u32,
) -> wasmtime::Result<()> {
    let call = store.data().call.clone();
    let mut scheduler = Scheduler {
        children: BTreeMap::new(),
        running: FIRST_PID,
        slices_in_turn: 0,
        copied_pages: CopiedPages::default(),
    };
    let ran = scheduler.run(&call, pin!(entry.call_async(&mut *store, argument))).await;

    let mut host = call.lock()?;
    if host.processes.children() > 0 && ran.is_ok() {
        host.progress.warn(CUT_SHORT.into());
    }
    host.end_children();
    scheduler.follow_table(&mut host).await;
    let own_fuel = host.limits.fuel - store.get_fuel()?;
    ran.and(check_fuel(&host, own_fuel))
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
            self.follow_table(&mut host).await;
            if let Some(signal) = host.processes.first_was_ended_by {
                // As a shell reports it.
                return Err(Stop::Exit(128 + signal.number().cast_signed()).into());
            }
            let own_slices = host.processes.alive[&FIRST_PID].slices;
            check_fuel(&host, own_slices * FUEL_PER_SLICE)?;
            let snapshots = self.children.values().map(|child| &child.snapshot);
            self.copied_pages.check(snapshots, host.limits.memory)?;
            self.pass_turn(&mut host).await?;
            if has_used_a_slice {
                yield_now().await;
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
            let Some(wake) = host.processes.next_wake() else { break end_deadlock(host) };
            host.os.while_idle(host.deadline.sleep(wake - now)).await?;
            host.os.clock.note_sleep(wake - now);
        };
        host.give_turn_to(self.running);
        Ok(())
    }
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
fn check_fuel(host: &HostState, of_the_first: u64) -> wasmtime::Result<()> {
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
        (Some(Stop::Exit(code)), _) => Ending::Exited(*code),
        (Some(Stop::Aborted), _) | (_, Some(Trap::UnreachableCodeReached)) => {
            Ending::Signalled(Signal::ABORT)
        }
        (None, None) if error.is::<ThrownException>() => Ending::Signalled(Signal::ABORT),
        (Some(_), _) | (_, None | Some(Trap::OutOfFuel)) => return Err(error),
        (_, Some(_)) => Ending::Signalled(Signal::SEGMENTATION_FAULT),
    })
}
