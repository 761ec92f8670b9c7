//! A call that waits for the application, as plain data.
//!
//! - Assumes: it is resumed on the pages that the call began with.
//! - Does not trust: the journal and the open calls, which may come from a saved session.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::functions::OpenCalls;
use super::os_state::OsState;
use wardian_data::Options;
use wardian_data::policy::Limits;

#[derive(Clone)]
pub struct Suspension {
    /// As it was when the call stopped, with its clock standing still.
    pub os: OsState,
    /// Where its replay begins, if not at its start.
    pub restart: Option<RestartPoint>,
    pub journal: Vec<u8>,
    pub calls: OpenCalls,
    /// What the call has not read. `None` if that could not be kept.
    pub stdin: Option<Vec<u8>>,
    pub place: StoppingPlace,
}

/// The last place where a call was suspended with nothing on WebAssembly's stack that it needs.
#[derive(Clone)]
pub struct RestartPoint {
    /// Each page that differs from the call's start, after its number in 32 little-endian bits.
    pub pages: Arc<[u8]>,
    pub used: Used,
}

/// What a call had used at its restart point.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Used {
    pub memory_bytes: usize,
    pub fuel: u64,
}

/// A saved session holds it as it is.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoppingPlace {
    /// With `part`, counted from 1, it links the call's audit records.
    pub id: String,
    pub part: u32,
    /// The request's.
    pub caller: Option<String>,
    pub request_bytes: u32,
    pub stdin_size: Option<u64>,
    /// The question that the journal has no answer to.
    pub question: u32,
    /// How many functions the guest knows by now.
    pub defined: usize,
    pub timeout: Duration,
    pub time_left: Duration,
    pub fuel: u64,
    pub memory: u64,
    #[serde(default)]
    pub replays: Replays,
    /// Whether the request had files.
    #[serde(default)]
    pub brought_files: bool,
    #[serde(default)]
    pub options: Options,
    /// What its children have used. A replay does not run them again.
    #[serde(default)]
    pub fuel_of_children: u64,
}

/// What a call has spent on running its earlier parts again.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Replays {
    pub time: Duration,
    pub fuel: u64,
}

impl Replays {
    /// Replays may go on until they have taken this many times the call's limits.
    const ALLOWANCE: u32 = 2;

    pub fn add(&mut self, more: Self) {
        self.time = self.time.saturating_add(more.time);
        self.fuel = self.fuel.saturating_add(more.fuel);
    }

    pub fn are_spent(&self, limits: &Limits) -> bool {
        self.time > limits.timeout * Self::ALLOWANCE
            || self.fuel > limits.fuel.saturating_mul(Self::ALLOWANCE.into())
    }
}

impl Suspension {
    /// The call's own, unless the policy is tighter now.
    pub fn limits(&self, policy: &Limits) -> Limits {
        let StoppingPlace { timeout, fuel, memory, .. } = self.place;
        let mut limits = *policy;
        limits.timeout = timeout.min(policy.timeout);
        limits.fuel = fuel.min(policy.fuel);
        limits.memory = memory.min(policy.memory);
        limits
    }

    pub fn memory_bytes(&self) -> u64 {
        let pages = self.restart.as_ref().map_or(0, |restart| restart.pages.len());
        let own = pages + self.journal.len() + self.stdin.as_ref().map_or(0, Vec::len);
        own as u64 + self.calls.bytes() + self.os.memory_bytes()
    }
}
