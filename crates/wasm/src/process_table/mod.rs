//! The table of a call's processes, as plain data.
//!
//! - Assumes: the first process and the running one are in it, or the scheduler is about to run.
//! - Does not trust: the numbers that a process gives.

mod bell;
mod news;
mod signals;

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

pub use bell::Bell;
pub use news::News;
pub use signals::{Effect, Signal, Signals};
use wardian_run::Stopwatch;
use wardian_vfs::{Errno, FIRST_PID, Pid};

/// About 100 µs of work. The deadline is checked, and other tasks get a turn, this often.
pub const FUEL_PER_SLICE: u64 = 1_000_000;
/// The parent of the first process, and of those whose own has ended.
pub const NO_PARENT: Pid = 1;
/// Children that have ended, and that their parents have not asked about.
const MOST_UNREAPED: usize = 4096;

pub struct Processes {
    pub alive: BTreeMap<Pid, Process>,
    pub unreaped: BTreeMap<Pid, Unreaped>,
    pub running: Pid,
    pub most_children: u32,
    /// What the children that have ended have used, and what starting them has cost.
    pub fuel_spent: u64,
    /// The running process has to hand over before it goes on.
    pub needs_scheduler: bool,
    pub has_refused_beside_children: bool,
    /// Every process was waiting for another, and none but the first has run since.
    pub is_deadlocked: bool,
    pub first_was_ended_by: Option<Signal>,
    /// Made when a process first waits for something outside the call.
    pub bell: Option<Arc<Bell>>,
}

/// Where a process runs.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Image {
    #[default]
    Python,
    Unix,
    /// Until it has ended, the changes that it makes to the files are only there.
    Microvm {
        has_files: bool,
    },
}

/// By the monotonic clock.
#[derive(Clone, Copy)]
pub struct Alarm {
    pub due: Duration,
    /// Zero if it rings once.
    pub interval: Duration,
}

#[derive(Default)]
pub struct Process {
    pub parent: Pid,
    pub group: Pid,
    pub image: Image,
    pub signals: Signals,
    pub alarm: Option<Alarm>,
    /// What it is charged. A child is not charged for the snapshot.
    pub memory_bytes: u64,
    /// Whole slices of fuel that it has used. Only its store knows the rest.
    pub slices: u64,
    pub activity: Activity,
    pub is_stopped: bool,
    /// Until its parent has been told.
    pub stopped_by: Option<Signal>,
    pub news: News,
    /// While it is not running, these two are here and not in the call's state.
    pub message: Vec<u8>,
    pub processor_time: Stopwatch,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Activity {
    #[default]
    Ready,
    Waiting,
    /// By the monotonic clock.
    WaitingUntil(Duration),
}

#[derive(Default)]
pub struct Unreaped {
    pub parent: Pid,
    pub group: Pid,
    /// As `waitpid` gives it.
    pub status: u32,
    /// In nanoseconds.
    pub processor_time: u64,
    pub memory_bytes: u64,
}

/// Which processes `kill` or `waitpid` means.
#[derive(Clone, Copy)]
pub enum Selection {
    One(Pid),
    Group(Pid),
    All,
}

impl Selection {
    pub fn new(which: i32, own_group: Pid) -> Self {
        match which {
            1.. => Self::One(which.unsigned_abs()),
            0 => Self::Group(own_group),
            -1 => Self::All,
            _ => Self::Group(which.unsigned_abs()),
        }
    }

    pub fn has(self, pid: Pid, group: Pid) -> bool {
        match self {
            Self::One(wanted) => pid == wanted,
            Self::Group(wanted) => group == wanted,
            Self::All => true,
        }
    }
}

impl Process {
    pub fn is_ready(&self) -> bool {
        self.activity == Activity::Ready && !self.is_stopped
    }

    fn can_run(&self, now: Duration) -> bool {
        let is_ready = match self.activity {
            Activity::Ready => true,
            Activity::Waiting => self.news.has_come(),
            Activity::WaitingUntil(end) => self.news.has_come() || end <= now,
        };
        is_ready && !self.is_stopped
    }
}

impl Processes {
    pub fn new(most_children: u32, fuel_spent: u64) -> Self {
        let first = Process { parent: NO_PARENT, group: FIRST_PID, ..Process::default() };
        let mut alive = BTreeMap::new();
        alive.insert(FIRST_PID, first);
        Self {
            alive,
            unreaped: BTreeMap::new(),
            running: FIRST_PID,
            most_children,
            fuel_spent,
            needs_scheduler: false,
            has_refused_beside_children: false,
            is_deadlocked: false,
            first_was_ended_by: None,
            bell: None,
        }
    }

    pub fn running(&mut self) -> &mut Process {
        self.alive.get_mut(&self.running).expect("a process that ends makes way for the first")
    }

    pub fn is_first_running(&self) -> bool {
        self.running == FIRST_PID
    }

    pub fn children(&self) -> u32 {
        self.alive.len() as u32 - 1
    }

    /// One that has ended counts until it is reaped, since only this table has its status.
    pub fn has_children(&self) -> bool {
        self.children() > 0 || !self.unreaped.is_empty()
    }

    pub fn has_room_for_a_child(&self) -> bool {
        self.children() < self.most_children && self.unreaped.len() < MOST_UNREAPED
    }

    pub fn memory_bytes(&self) -> u64 {
        let held = |process: &Process| process.memory_bytes + process.message.len() as u64;
        self.alive.values().map(held).sum()
    }

    /// Of a child that is alive, it leaves out less than a slice.
    pub fn fuel_of_children(&self) -> u64 {
        let slices: u64 = self.alive.values().skip(1).map(|child| child.slices).sum();
        self.fuel_spent.saturating_add(slices * FUEL_PER_SLICE)
    }

    /// The running process was refused by this pipe, lock or semaphore.
    pub fn listen_to(&mut self, topic: u64) {
        self.running().news.listen_to(topic);
    }

    /// Whoever this has refused may now succeed.
    pub fn announce(&mut self, topic: u64) {
        let others = self.alive.iter_mut().filter(|(pid, _)| **pid != self.running);
        for (_, process) in others {
            process.news.hear(topic);
        }
    }

    /// The running process will have news when this is woken.
    pub fn waker(&mut self) -> Waker {
        self.running().news.listens_outside = true;
        self.bell.get_or_insert_default().clone().into()
    }

    /// Tells those who listen outside the call, if the bell has rung.
    pub fn answer_bell(&mut self) {
        if self.bell.as_ref().is_some_and(|bell| bell.has_rung()) {
            for process in self.alive.values_mut() {
                process.news.is_urgent |= process.news.listens_outside;
            }
        }
    }

    /// `None` unless a waiting process may be woken by it.
    pub fn awaited_bell(&self) -> Option<Arc<Bell>> {
        let listens = |process: &Process| process.news.listens_outside && !process.is_stopped;
        self.bell.clone().filter(|_| self.alive.values().any(listens))
    }

    /// Whether a child could run now.
    pub fn is_busy(&self, now: Duration) -> bool {
        self.alive.values().skip(1).any(|child| child.can_run(now))
    }

    pub fn note_attempt(&mut self, topic: u64, has_succeeded: bool) {
        if has_succeeded { self.announce(topic) } else { self.listen_to(topic) }
    }

    pub fn wait(&mut self, until: Option<Duration>) -> Result<(), Errno> {
        let is_hopeless = std::mem::take(&mut self.is_deadlocked) || self.children() == 0;
        let process = self.running();
        if until.is_none() && is_hopeless && !process.news.has_come() {
            return Err(Errno::Deadlock);
        }
        process.activity = until.map_or(Activity::Waiting, Activity::WaitingUntil);
        self.needs_scheduler = true;
        Ok(())
    }

    /// The first that can run, in the order of their numbers, after `last` and round to it.
    pub fn next_after(&self, last: Pid, now: Duration) -> Option<Pid> {
        let in_turn =
            self.alive.range((Excluded(last), Unbounded)).chain(self.alive.range(..=last));
        in_turn.filter(|(_, process)| process.can_run(now)).map(|(pid, _)| *pid).next()
    }

    pub fn next_wake(&self) -> Option<Duration> {
        let end = |process: &Process| match process.activity {
            Activity::WaitingUntil(end) if !process.is_stopped => Some(end),
            _ => None,
        };
        let alarms = self.alive.values().filter_map(|process| Some(process.alarm?.due));
        self.alive.values().filter_map(end).chain(alarms).min()
    }

    /// `None` if the running process has such children, and none has ended.
    pub fn reap(&mut self, which: Selection) -> Result<Option<(Pid, Unreaped)>, Errno> {
        let running = self.running;
        let is_wanted = |pid: &Pid, parent, group| parent == running && which.has(*pid, group);
        let ended = self.unreaped.iter().find(|(pid, it)| is_wanted(pid, it.parent, it.group));
        if let Some((&pid, _)) = ended {
            return Ok(self.unreaped.remove_entry(&pid));
        }
        let has_one = self.alive.iter().any(|(pid, it)| is_wanted(pid, it.parent, it.group));
        if has_one { Ok(None) } else { Err(Errno::NoChild) }
    }

    /// Each stop is reported once.
    pub fn report_stopped(&mut self, which: Selection) -> Option<(Pid, Unreaped)> {
        let is_wanted =
            |pid: Pid, it: &Process| it.parent == self.running && which.has(pid, it.group);
        let mut children = self.alive.iter_mut().filter(|(pid, it)| is_wanted(**pid, it));
        let (pid, signal) = children.find_map(|(pid, it)| Some((*pid, it.stopped_by.take()?)))?;
        Some((pid, Unreaped { status: signal.number() << 8 | 0x7F, ..Unreaped::default() }))
    }

    pub fn ids(&self, pid: Pid) -> Result<[Pid; 3], Errno> {
        let pid = if pid == 0 { self.running } else { pid };
        let alive = self.alive.get(&pid).map(|it| [pid, it.parent, it.group]);
        let ended = self.unreaped.get(&pid).map(|it| [pid, it.parent, it.group]);
        alive.or(ended).ok_or(Errno::NoProcess)
    }

    pub fn set_group(&mut self, pid: Pid, group: Pid) -> Result<(), Errno> {
        let pid = if pid == 0 { self.running } else { pid };
        let group = if group == 0 { pid } else { group };
        let exists = group == pid || self.alive.values().any(|process| process.group == group);
        let running = self.running;
        let process = self.alive.get_mut(&pid).filter(|it| pid == running || it.parent == running);
        let process = process.ok_or(Errno::NoProcess)?;
        if !exists {
            return Err(Errno::NotPermitted);
        }
        process.group = group;
        Ok(())
    }
}
