//! What happens to the call's state when the turn passes, a signal is sent, or a process ends.
//!
//! - Assumes: the scheduler drops the instance of a process that has left the table.
//! - Does not trust: which processes a signal is for.

use std::mem::swap;
use std::time::Duration;

use crate::host_state::HostState;
use crate::process_table::{
    Activity, Alarm, Effect, Image, NO_PARENT, News, Selection, Signal, Unreaped,
};
use wardian_vfs::{Errno, FIRST_PID, Node, Pid, identity};

const KILLED_IN_MICROVM: &str =
    "a program of the microVM was killed, and so its changes to the files are lost";

/// How a child ended.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Exited(i32),
    Signalled(Signal),
}

impl HostState {
    /// Makes `pid` the running process, and ends its wait.
    pub(super) fn give_turn_to(&mut self, pid: Pid) {
        self.switch_to(pid);
        let process = self.processes.running();
        if process.activity != Activity::Ready {
            process.activity = Activity::Ready;
            process.news = News::default();
        }
        self.processes.is_deadlocked &= pid == FIRST_PID;
    }

    fn switch_to(&mut self, pid: Pid) {
        if pid == self.processes.running {
            return;
        }
        self.os.processor_time.pause();
        self.swap_with_running();
        self.processes.running = pid;
        self.swap_with_running();
        self.os.processor_time.resume(&self.os.clock);
        self.os.descriptors.switch_to(pid);
    }

    fn swap_with_running(&mut self) {
        let process = self.processes.running();
        swap(&mut process.message, &mut self.message);
        swap(&mut process.processor_time, &mut self.os.processor_time);
    }

    pub fn send(&mut self, which: Selection, signal: Option<Signal>) -> Result<(), Errno> {
        let processes = &self.processes;
        // As on Linux, a signal to all spares its sender.
        let is_spared = |pid: Pid| matches!(which, Selection::All) && pid == processes.running;
        let chosen = processes.alive.iter().filter(|(pid, it)| which.has(**pid, it.group));
        let chosen: Vec<_> = chosen.map(|(pid, _)| *pid).filter(|pid| !is_spared(*pid)).collect();
        let has_ended = processes.unreaped.iter().any(|(pid, it)| which.has(*pid, it.group));
        if chosen.is_empty() && !has_ended {
            return Err(Errno::NoProcess);
        }
        if let Some(signal) = signal {
            chosen.into_iter().for_each(|pid| self.deliver(pid, signal));
        }
        Ok(())
    }

    pub(super) fn ring_alarms(&mut self, now: Duration) {
        let mut rung = Vec::new();
        for (pid, process) in &mut self.processes.alive {
            let Some(Alarm { interval, .. }) = process.alarm.take_if(|it| it.due <= now) else {
                continue;
            };
            let again = Alarm { due: now.saturating_add(interval), interval };
            process.alarm = Some(again).filter(|_| !interval.is_zero());
            rung.push(*pid);
        }
        for pid in rung {
            self.deliver(pid, Signal::ALARM);
        }
    }

    fn deliver(&mut self, pid: Pid, signal: Signal) {
        let Some(process) = self.processes.alive.get_mut(&pid) else { return };
        if signal == Signal::CONTINUE {
            process.is_stopped = false;
            process.stopped_by = None;
        }
        match process.signals.effect_of(signal) {
            Effect::Nothing => return,
            Effect::Handle => {
                process.signals.pending |= signal.bit();
                process.news.is_urgent = true;
                return;
            }
            Effect::Stop => self.stop(pid, signal),
            Effect::End if pid == FIRST_PID => self.processes.first_was_ended_by = Some(signal),
            Effect::End => self.end_child(pid, Ending::Signalled(signal)),
        }
        self.processes.needs_scheduler = true;
    }

    fn stop(&mut self, pid: Pid, signal: Signal) {
        let Some(process) = self.processes.alive.get_mut(&pid) else { return };
        process.is_stopped = true;
        process.stopped_by = Some(signal);
        let parent = process.parent;
        if let Some(parent) = self.processes.alive.get_mut(&parent) {
            parent.news.is_urgent = true;
        }
        self.deliver(parent, Signal::CHILD);
    }

    pub(super) fn end_child(&mut self, pid: Pid, ending: Ending) {
        if pid == self.processes.running {
            self.switch_to(FIRST_PID);
        }
        let Some(child) = self.processes.alive.remove(&pid) else { return };
        if child.image == (Image::Microvm { has_files: true }) {
            self.progress.warn(KILLED_IN_MICROVM.into());
        }
        let closed = self.os.descriptors.end_process(pid);
        self.release(closed);
        self.processes.unreaped.retain(|_, ended| ended.parent != pid);
        // Any of them may wait for one of its pipes or locks.
        for process in self.processes.alive.values_mut() {
            process.news.is_urgent = true;
            if process.parent == pid {
                process.parent = NO_PARENT;
            }
        }
        if child.parent != NO_PARENT {
            let status = match ending {
                Ending::Exited(code) => u32::from(code as u8) << 8,
                Ending::Signalled(signal) => signal.number(),
            };
            let ended = Unreaped {
                parent: child.parent,
                group: child.group,
                status,
                processor_time: child.processor_time.now(),
                memory_bytes: child.memory_bytes,
            };
            self.processes.unreaped.insert(pid, ended);
            self.deliver(child.parent, Signal::CHILD);
        }
        self.processes.needs_scheduler = true;
    }

    /// No child outlives its call, or its row of a map.
    pub fn end_children(&mut self) {
        while let Some((&pid, _)) =
            self.processes.alive.last_key_value().filter(|it| *it.0 != FIRST_PID)
        {
            self.end_child(pid, Ending::Signalled(Signal::KILL));
        }
        self.processes.unreaped.clear();
    }

    /// These files have lost their last descriptors.
    pub fn release(&mut self, closed: impl IntoIterator<Item = Node>) {
        for node in closed {
            self.processes.announce(identity(&node));
            if let Node::Private(id) = node {
                self.os.tree.workspace.release(id);
            }
        }
    }
}
