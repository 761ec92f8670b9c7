//! The guest's sense of time.
//!
//! - Assumes: only `note_sleep` moves a fixed clock.
//! - Does not trust: the length of a sleep, which saturates.

use std::time::{Duration, Instant, SystemTime};

use wardian_vfs::workspace::Timestamp;

/// Later than anything that the snapshot saw, and silent about the host's uptime.
const MONOTONIC_START: Duration = Duration::from_secs(1000);

#[derive(Clone)]
pub enum Clock {
    Real(Stopwatch),
    Fixed { wall: Duration, elapsed: Duration },
}

impl Clock {
    pub fn new() -> Self {
        Self::Real(Stopwatch::at(Duration::ZERO)).running()
    }

    /// `elapsed` is for the monotonic clock, which must not go back.
    pub fn fixed(time: SystemTime, elapsed: Duration) -> Self {
        Self::Fixed { wall: since_1970(time), elapsed }
    }

    pub fn wall(&self) -> Timestamp {
        nanoseconds(match self {
            Self::Real(_) => since_1970(SystemTime::now()),
            Self::Fixed { wall, .. } => *wall,
        })
    }

    pub fn monotonic(&self) -> Timestamp {
        nanoseconds(MONOTONIC_START.saturating_add(self.elapsed()))
    }

    pub fn elapsed(&self) -> Duration {
        match self {
            Self::Real(stopwatch) => stopwatch.so_far(),
            Self::Fixed { elapsed, .. } => *elapsed,
        }
    }

    /// Stops the monotonic clock. The wall's goes on.
    pub fn stop(&mut self) {
        if let Self::Real(stopwatch) = self {
            stopwatch.pause();
        }
    }

    pub fn running(mut self) -> Self {
        if let Self::Real(stopwatch) = &mut self {
            stopwatch.running_since.get_or_insert_with(Instant::now);
        }
        self
    }

    pub fn note_sleep(&mut self, duration: Duration) {
        if let Self::Fixed { wall, elapsed } = self {
            *wall = wall.saturating_add(duration);
            *elapsed = elapsed.saturating_add(duration);
        }
    }
}

fn since_1970(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[derive(Clone, Default)]
pub struct Stopwatch {
    earlier: Duration,
    running_since: Option<Instant>,
}

impl Stopwatch {
    /// It is paused.
    pub fn at(earlier: Duration) -> Self {
        Self { earlier, running_since: None }
    }

    /// Under a fixed clock, running takes no time.
    pub fn resume(&mut self, clock: &Clock) {
        self.running_since = matches!(clock, Clock::Real(_)).then(Instant::now);
    }

    pub fn pause(&mut self) {
        self.earlier = self.so_far();
        self.running_since = None;
    }

    pub fn now(&self) -> Timestamp {
        nanoseconds(self.so_far())
    }

    pub fn so_far(&self) -> Duration {
        self.earlier.saturating_add(self.running_since.map_or(Duration::ZERO, |it| it.elapsed()))
    }
}
