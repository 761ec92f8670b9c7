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
