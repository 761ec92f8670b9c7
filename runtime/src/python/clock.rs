//! The guest's sense of time.

use std::time::{Duration, Instant, SystemTime};

use crate::workspace::Timestamp;

/// Later than anything that the snapshot saw, and silent about the host's uptime.
const MONOTONIC_START: Duration = Duration::from_secs(1000);

#[derive(Clone)]
pub(crate) enum Clock {
    Real { started: Instant },
    Fixed { start: SystemTime, slept: Duration },
}

impl Clock {
    pub fn new(fixed: Option<SystemTime>) -> Self {
        match fixed {
            Some(start) => Self::Fixed { start, slept: Duration::ZERO },
            None => Self::Real { started: Instant::now() },
        }
    }

    pub fn wall(&self) -> Timestamp {
        let since_1970 =
            |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        nanoseconds(match self {
            Self::Real { .. } => since_1970(SystemTime::now()),
            Self::Fixed { start, slept } => since_1970(*start).saturating_add(*slept),
        })
    }

    pub fn monotonic(&self) -> Timestamp {
        nanoseconds(MONOTONIC_START.saturating_add(match self {
            Self::Real { started } => started.elapsed(),
            Self::Fixed { slept, .. } => *slept,
        }))
    }

    pub fn note_sleep(&mut self, duration: Duration) {
        if let Self::Fixed { slept, .. } = self {
            *slept = slept.saturating_add(duration);
        }
    }
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
