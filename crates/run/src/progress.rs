//! What is known of a call while it is under way. A call whose future is dropped has no outcome,
//! so its record is made from this.
//!
//! - Assumes: only the host writes to it.
//! - Does not trust: that a call reaches its end.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Serialize;

use wardian_base::lock::{Guard, lock};
use wardian_data::{Isolation, Usage};

const MOST_WARNINGS: usize = 16;
/// A guest chooses the names of the programs that it makes.
const MOST_PROGRAMS: usize = 256;
const LONGEST_NAME: usize = 64;

#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Facts>>);

#[derive(Default)]
pub struct Facts {
    /// Set once code may have run.
    pub started: Option<Instant>,
    /// Its `wall_us` is left at zero.
    pub usage: Usage,
    /// Set once the call is bound for the microVM.
    pub isolation: Option<Isolation>,
    pub rolled_back: bool,
    /// If the call is or was suspended: the id that its parts share, and which of them this is.
    pub part: Option<(String, u32)>,
    /// What this part spent on running the earlier ones again, and what all parts have so far.
    pub replay: Duration,
    pub replays: Duration,
    /// For the outcome, from the host's own functions.
    pub warnings: Vec<String>,
    /// How often each was started, by its name and where it ran. A fork does not count.
    pub programs: BTreeMap<(String, &'static str), u32>,
    /// Kept only if there is an audit log.
    pub calls: Option<Vec<LoggedCall>>,
}

/// One call of a host function.
#[derive(Clone, Debug, Serialize)]
pub struct LoggedCall {
    pub name: String,
    pub arguments_sha256: String,
    pub result: &'static str,
    pub wall_us: Option<u64>,
    /// If it waits, or has waited, for the application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl Progress {
    pub fn facts(&self) -> Guard<'_, Facts> {
        lock(&self.0)
    }

    pub fn note_program(&self, name: &str, place: Isolation) {
        let programs = &mut self.facts().programs;
        let mut key = (name[..name.floor_char_boundary(LONGEST_NAME)].to_owned(), place.as_str());
        if programs.len() >= MOST_PROGRAMS && !programs.contains_key(&key) {
            key.0 = "(others)".into();
        }
        let times = programs.entry(key).or_default();
        *times = times.saturating_add(1);
    }

    /// Each is given once, and a run has only a few.
    pub fn warn(&self, warning: String) {
        let warnings = &mut self.facts().warnings;
        if warnings.len() < MOST_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}

impl std::fmt::Debug for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}

impl Facts {
    pub fn usage_so_far(&self) -> Usage {
        let live = self.started.map_or(Duration::ZERO, |started| started.elapsed());
        self.usage.after(self.replay + live)
    }
}
