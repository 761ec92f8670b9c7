//! When a session ends by itself.
//!
//! - Assumes: the policy is valid.
//! - Takes no untrusted input.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sections::Sessions;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// For a session in a state folder, of each time that the policy does not set.
const WHEN_STORED: Duration = DAY.saturating_mul(30);
/// No policy can set more.
pub(super) const LONGEST: Duration = DAY.saturating_mul(365);

/// The keys of the times, in the order in which they are always listed.
pub(super) const KEYS: [&str; 3] = ["idle", "lifetime", "suspended"];

/// A durable session's file holds it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expiry {
    pub idle: Duration,
    pub lifetime: Duration,
    pub suspended: Duration,
    /// Whether someone chose these times. If not, the session may end sooner to make room.
    pub is_chosen: bool,
}

impl Sessions {
    fn times(&self) -> [Duration; 3] {
        [self.idle, self.lifetime, self.suspended]
    }

    /// Each time, if the policy sets it.
    pub(super) fn chosen_times(&self) -> [Option<Duration>; 3] {
        let times = self.times();
        let usual = Self::default().times();
        std::array::from_fn(|index| {
            (self.repeats_default[index] || times[index] != usual[index]).then_some(times[index])
        })
    }

    /// Notes which times a file has set, since their values alone may not show that.
    pub(super) fn note_written(&mut self, is_written: impl Fn(&str) -> bool) {
        let times = self.times();
        let usual = Self::default().times();
        self.repeats_default =
            std::array::from_fn(|index| is_written(KEYS[index]) && times[index] == usual[index]);
    }

    fn expiry_or(&self, otherwise: [Duration; 3]) -> Expiry {
        let chosen = self.chosen_times();
        let [idle, lifetime, suspended] =
            std::array::from_fn(|index| chosen[index].unwrap_or(otherwise[index]));
        Expiry { idle, lifetime, suspended, is_chosen: chosen[..2].iter().any(Option::is_some) }
    }

    #[doc(hidden)]
    pub fn expiry_in_memory(&self) -> Expiry {
        self.expiry_or(self.times())
    }

    /// A chosen `idle` would mean little if the session ended sooner by a time that nobody chose.
    #[doc(hidden)]
    pub fn expiry_when_stored(&self) -> Expiry {
        let [idle, ..] = self.chosen_times();
        let lifetime = if idle > Some(WHEN_STORED) { LONGEST } else { WHEN_STORED };
        self.expiry_or([WHEN_STORED, lifetime, WHEN_STORED])
    }

    /// For a file that does not say what it was stored with, which may have been any time.
    #[doc(hidden)]
    pub fn expiry_when_unknown(&self) -> Expiry {
        Expiry { is_chosen: true, ..self.expiry_or([LONGEST; 3]) }
    }

    /// A policy can lengthen the times that a session was stored with, and never shortens them.
    #[doc(hidden)]
    pub fn lengthen(&self, stored: Expiry) -> Expiry {
        let own = self.expiry_or([stored.idle, stored.lifetime, stored.suspended]);
        Expiry {
            idle: own.idle.max(stored.idle),
            lifetime: own.lifetime.max(stored.lifetime),
            suspended: own.suspended.max(stored.suspended),
            is_chosen: own.is_chosen || stored.is_chosen,
        }
    }
}
