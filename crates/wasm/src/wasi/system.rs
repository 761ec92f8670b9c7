//! Clocks, sleeping and random bytes.
//!
//! - Assumes: every wait ends at the deadline.
//! - Does not trust: counts, lengths and times.

use std::time::Duration;

use super::memory::{split, structure};
use super::{Failed, Handled, Syscall};
use wardian_vfs::workspace::Timestamp;
use wardian_vfs::{Device, Errno, Node, OpenFile, identity};

const MOST_SUBSCRIPTIONS: u32 = 4096;
const SUBSCRIPTION_BYTES: usize = 48;
const EVENT_BYTES: usize = 32;
const CLOCK_EVENT: u8 = 0;
const READ_EVENT: u8 = 1;

struct Event {
    user_data: u64,
    kind: u8,
    error: Option<Errno>,
    after: Duration,
    has_hung_up: bool,
}

impl Syscall<'_> {
    pub(super) fn clock_res_get(&mut self, clock: u32, out: u32) -> Handled {
        self.now(clock)?;
        Ok(self.memory.write(out, &1u64.to_le_bytes())?)
    }

    pub(super) fn clock_time_get(&mut self, clock: u32, _precision: u64, out: u32) -> Handled {
        Ok(self.memory.write(out, &self.now(clock)?.to_le_bytes())?)
    }

    fn now(&self, clock: u32) -> Result<Timestamp, Errno> {
        match clock {
            0 => Ok(self.host.os.clock.wall()),
            1 => Ok(self.host.os.clock.monotonic()),
            2 | 3 => Ok(self.host.os.processor_time.now()),
            _ => Err(Errno::Invalid),
        }
    }

    pub(super) async fn random_get(&mut self, at: u32, length: u32) -> Handled {
        self.memory.bytes(at, length)?;
        for (at, length) in split(at, length) {
            self.host.deadline.checkpoint().await?;
            self.host.fill_random(self.memory.bytes_mut(at, length)?)?;
        }
        Ok(())
    }

    /// Nothing can fill or drain a pipe meanwhile. A process that has others beside it waits in `await_news` instead.
    pub(super) async fn poll_oneoff(
        &mut self,
        subscriptions: u32,
        events: u32,
        count: u32,
        out: u32,
    ) -> Handled {
        if !(1..=MOST_SUBSCRIPTIONS).contains(&count) {
            return Err(Errno::Invalid.into());
        }
        let wanted = self.memory.bytes(subscriptions, count * SUBSCRIPTION_BYTES as u32)?.to_vec();
        let mut due: Vec<_> = wanted.as_chunks().0.iter().map(|one| self.event(one)).collect();
        let soonest = due.iter().map(|event| event.after).min().unwrap_or_default();
        due.retain(|event| event.after == soonest);
        self.host.os.while_idle(self.host.deadline.sleep(soonest)).await?;
        self.host.os.clock.note_sleep(soonest);

        let written = self.memory.bytes_mut(events, (due.len() * EVENT_BYTES) as u32)?;
        for (slot, event) in written.as_chunks_mut::<EVENT_BYTES>().0.iter_mut().zip(&due) {
            let error = event.error.map_or(0, |errno| errno as u16).to_le_bytes();
            *slot = structure(&[
                (0, &event.user_data.to_le_bytes()),
                (8, &error),
                (10, &[event.kind]),
                (24, &[event.has_hung_up.into()]),
            ]);
        }
        Ok(self.memory.write(out, &(due.len() as u32).to_le_bytes())?)
    }

    fn event(&mut self, subscription: &[u8; SUBSCRIPTION_BYTES]) -> Event {
        let word = |index: usize| u64::from_le_bytes(subscription.as_chunks().0[index]);
        let kind = subscription[8];
        let target = word(2) as u32;
        let mut has_hung_up = false;
        let after = if kind == CLOCK_EVENT {
            let timeout = word(3);
            let is_absolute = word(5) & 1 == 1;
            self.now(target)
                .map(|now| if is_absolute { timeout.saturating_sub(now) } else { timeout })
        } else {
            self.readiness(target, kind == READ_EVENT).map(|(is_ready, is_alone)| {
                has_hung_up = is_alone;
                if is_ready || is_alone { 0 } else { u64::MAX }
            })
        };
        let error = after.err();
        let after = Duration::from_nanos(after.unwrap_or(0));
        Event { user_data: word(0), kind, error, after, has_hung_up }
    }

    /// Whether it is ready, and whether it is a pipe whose other end is closed.
    fn readiness(&mut self, fd: u32, to_read: bool) -> Result<(bool, bool), Errno> {
        let has_relatives = self.host.processes.children() > 0;
        let descriptors = &mut self.host.os.descriptors;
        let OpenFile { node, readable, writable, awaits_other_end, .. } =
            descriptors.get(fd)?.clone();
        let id = match node {
            Node::Pipe(id) => id,
            Node::Device(Device::Stdin) if to_read && has_relatives => {
                let must_wait = matches!(self.host.peek_input(), Err(Failed::Errno(Errno::Again)));
                return Ok((!must_wait, false));
            }
            _ => return Ok((true, false)),
        };
        self.host.processes.listen_to(identity(&node));
        let pipe = descriptors.pipe(id)?;
        Ok(match to_read {
            _ if awaits_other_end => (false, false),
            true if readable => (pipe.unread() > 0, !pipe.has_writer),
            true => (false, !pipe.has_reader),
            // libc's `select` would not take one that has hung up for ready.
            false => (writable && (!pipe.is_full() || !pipe.has_reader), false),
        })
    }
}
