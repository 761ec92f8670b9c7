//! The guest's sense of time.
//!
//! - Assumes: only `note_sleep` moves a fixed clock.
//! - Does not trust: the length of a sleep, which saturates.

use std::time::{Duration, Instant, SystemTime};

use crate::vfs::workspace::Timestamp;

/// Later than anything that the snapshot saw, and silent about the host's uptime.
const MONOTONIC_START: Duration = Duration::from_secs(1000);

#[derive(Clone)]
pub(crate) enum Clock {
    Real { started: Instant },
    Fixed { wall: Duration, elapsed: Duration },
}

impl Clock {
    pub fn new() -> Self {
        Self::Real { started: Instant::now() }
    }

    /// `elapsed` is for the monotonic clock, which must not go back.
    pub fn fixed(time: SystemTime, elapsed: Duration) -> Self {
        Self::Fixed { wall: since_1970(time), elapsed }
    }

    pub fn wall(&self) -> Timestamp {
        nanoseconds(match self {
            Self::Real { .. } => since_1970(SystemTime::now()),
            Self::Fixed { wall, .. } => *wall,
        })
    }

    pub fn monotonic(&self) -> Timestamp {
        nanoseconds(MONOTONIC_START.saturating_add(self.elapsed()))
    }

    pub fn elapsed(&self) -> Duration {
        match self {
            Self::Real { started } => started.elapsed(),
            Self::Fixed { elapsed, .. } => *elapsed,
        }
    }

    pub fn note_sleep(&mut self, duration: Duration) {
        if let Self::Fixed { wall, elapsed } = self {
            (*wall, *elapsed) = (wall.saturating_add(duration), elapsed.saturating_add(duration));
        }
    }
}

fn since_1970(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The time that a guest has spent running, and not asleep or waiting, over all of its calls.
#[derive(Clone, Default)]
pub(crate) struct ProcessorTime {
    earlier: Duration,
    running_since: Option<Instant>,
}

impl ProcessorTime {
    /// Under a fixed clock, running takes no time.
    pub fn resume(&mut self, clock: &Clock) {
        self.running_since = matches!(clock, Clock::Real { .. }).then(Instant::now);
    }

    pub fn pause(&mut self) {
        (self.earlier, self.running_since) = (self.so_far(), None);
    }

    pub fn now(&self) -> Timestamp {
        nanoseconds(self.so_far())
    }

    fn so_far(&self) -> Duration {
        self.earlier + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
