//! The calls on processes and signals. None of them waits in the host.
//!
//! - Assumes: the scheduler runs after any call that asks for it.
//! - Does not trust: numbers of processes and signals, sizes and addresses.

use std::time::Duration;

use super::children::Beginning;
use super::memory::structure;
use super::{Handled, Syscall};
use crate::process_table::{Alarm, Selection, Signal};
use wardian_run::{Invocation, LARGEST_ENVIRONMENT};
use wardian_vfs::Errno;

/// Of a program's arguments and environment together, as on Linux.
const LONGEST_INVOCATION: u32 = 2 << 20;

impl Syscall<'_> {
    /// The child has the memory from `stack` up, and begins in its export `wardian_forked`.
    pub(super) async fn process_fork(&mut self, stack: u32, out: u32) -> Handled {
        self.memory.bytes(out, 4)?;
        self.memory.bytes(stack, 0)?;
        let pairs = self.host.os.descriptors.all_pairs();
        let pid = self.start_child(Beginning::Fork { stack }, &pairs).await?;
        Ok(self.memory.write(out, &pid.to_le_bytes())?)
    }

    /// The child runs a program from its start.
    pub(super) async fn process_spawn(
        &mut self,
        at: u32,
        length: u32,
        pairs: u32,
        count: u32,
        out: u32,
    ) -> Handled {
        self.memory.bytes(out, 4)?;
        let program = self.program(at, length)?;
        let pairs = self.pairs(pairs, count)?;
        let pid = self.start_child(program, &pairs).await?;
        Ok(self.memory.write(out, &pid.to_le_bytes())?)
    }

    /// As `execve`. The first process cannot be replaced, since a session lives in it.
    pub(super) async fn process_replace(
        &mut self,
        at: u32,
        length: u32,
        pairs: u32,
        count: u32,
    ) -> Handled {
        if self.host.processes.is_first_running() {
            return Err(Errno::NotSupported.into());
        }
        let program = self.program(at, length)?;
        let pairs = self.pairs(pairs, count)?;
        self.replace_child(program, &pairs).await
    }

    fn program(&mut self, at: u32, length: u32) -> Handled<Beginning> {
        if length > LONGEST_INVOCATION {
            return Err(Errno::TooLong.into());
        }
        let invocation = Invocation::decode(self.memory.bytes(at, length)?)?;
        self.find_program(invocation).map(Beginning::Program)
    }

    /// Each is the child's number for a descriptor, and the caller's.
    fn pairs(&self, at: u32, count: u32) -> Result<Vec<[u32; 2]>, Errno> {
        let descriptors = &self.host.os.descriptors;
        if count > descriptors.limit() {
            return Err(Errno::Invalid);
        }
        let words = self.memory.bytes(at, count * 8)?.as_chunks().0.as_chunks().0;
        let pairs: Vec<_> = words.iter().map(|pair| pair.map(u32::from_le_bytes)).collect();
        descriptors.check_pairs(&pairs).map(|()| pairs)
    }

    /// Gives the number, the status, the time and the memory of a child that has ended, or else
    /// perhaps of one that has stopped, or else zeros.
    pub(super) fn process_reap(&mut self, which: i32, wants_stopped: u32, out: u32) -> Handled {
        self.memory.bytes(out, 24)?;
        let processes = &mut self.host.processes;
        let which = Selection::new(which, processes.running().group);
        let ended = processes.reap(which)?;
        let stopped = || (wants_stopped != 0).then(|| processes.report_stopped(which)).flatten();
        let (pid, child) = ended.or_else(stopped).unwrap_or_default();
        let answer: [u8; 24] = structure(&[
            (0, &pid.to_le_bytes()),
            (4, &child.status.to_le_bytes()),
            (8, &child.processor_time.to_le_bytes()),
            (16, &child.memory_bytes.to_le_bytes()),
        ]);
        Ok(self.memory.write(out, &answer)?)
    }

    /// The signal 0 only asks whether there is such a process.
    pub(super) fn process_signal(&mut self, which: i32, signal: u32) -> Handled {
        let signal = (signal != 0).then(|| Signal::new(signal)).transpose()?;
        let which = Selection::new(which, self.host.processes.running().group);
        Ok(self.host.send(which, signal)?)
    }

    /// Gives its number, its parent's and its group's. 0 is the caller.
    pub(super) fn process_ids(&mut self, pid: u32, out: u32) -> Handled {
        let ids = self.host.processes.ids(pid)?;
        Ok(self.memory.write(out, ids.map(u32::to_le_bytes).as_flattened())?)
    }

    /// As `setpgid`.
    pub(super) fn process_set_group(&mut self, pid: u32, group: u32) -> Handled {
        Ok(self.host.processes.set_group(pid, group)?)
    }

    /// As `setitimer`, in nanoseconds. Gives the time that was left, and the earlier interval.
    pub(super) fn process_alarm(&mut self, after: u64, interval: u64, out: u32) -> Handled {
        self.memory.bytes(out, 16)?;
        // It would be lost when the call is suspended, or ends.
        if self.host.processes.is_first_running() {
            return Err(Errno::NotSupported.into());
        }
        let now = self.host.os.clock.elapsed();
        let due = now.saturating_add(Duration::from_nanos(after));
        let alarm = (after > 0).then_some(Alarm { due, interval: Duration::from_nanos(interval) });
        let earlier = std::mem::replace(&mut self.host.processes.running().alarm, alarm);
        let times = earlier.map(|it| [it.due.saturating_sub(now), it.interval]).unwrap_or_default();
        let times = times.map(|time| (time.as_nanos() as u64).to_le_bytes());
        Ok(self.memory.write(out, times.as_flattened())?)
    }

    /// Only a session's command keeps it.
    pub(super) fn shell_keep(&mut self, at: u32, length: u32) -> Handled {
        let text = self.memory.bytes(at, length)?;
        self.host.kept_shell = (text.len() <= LARGEST_ENVIRONMENT).then(|| text.into());
        Ok(())
    }

    /// Each has a bit for every signal, by its number.
    pub(super) fn signals_declare(&mut self, caught: u64, ignored: u64) -> Handled {
        self.host.processes.running().signals.declare(caught, ignored);
        Ok(())
    }

    pub(super) fn signals_take(&mut self, out: u32) -> Handled {
        let pending = std::mem::take(&mut self.host.processes.running().signals.pending);
        Ok(self.memory.write(out, &pending.to_le_bytes())?)
    }

    /// Lets the others run until something that the caller was refused may succeed, a signal comes,
    /// a child ends, or the time has passed. The largest time stands for no limit.
    pub(super) fn await_news(&mut self, nanoseconds: u64) -> Handled {
        let now = self.host.os.clock.elapsed();
        let time = (nanoseconds < u64::MAX).then(|| Duration::from_nanos(nanoseconds));
        Ok(self.host.processes.wait(time.map(|time| now.saturating_add(time)))?)
    }
}
