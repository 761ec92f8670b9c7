//! Turns that go round the callers who wait, however many calls each has sent.
//!
//! - Assumes: the application names each caller truly.
//! - Does not trust: how many calls one caller sends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::Result;
use super::lock::lock;
use super::per_process::PerProcess;
use super::turns::Turns;

type Gates = HashMap<Option<String>, Weak<Semaphore>>;

pub struct FairTurns {
    turns: Turns,
    /// Each lets one of a caller's calls at a time wait for a turn.
    gates: PerProcess<Mutex<Gates>>,
}

impl FairTurns {
    pub fn new(count: usize) -> Self {
        Self { turns: Turns::new(count), gates: PerProcess::new() }
    }

    pub fn taken(&self) -> usize {
        self.turns.taken()
    }

    pub async fn take(&self, caller: Option<&str>) -> Result<OwnedSemaphorePermit> {
        if let Some(turn) = self.turns.try_take(1) {
            return Ok(turn);
        }
        let _at_the_gate = self.gate(caller).acquire_owned().await;
        self.turns.take().await
    }

    fn gate(&self, caller: Option<&str>) -> Arc<Semaphore> {
        let gates = self.gates.get();
        let mut gates = lock(&gates);
        if gates.len() == gates.capacity() {
            gates.retain(|_, gate| gate.strong_count() > 0);
        }
        let known = gates.entry(caller.map(String::from)).or_default();
        let gate = known.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(1)));
        *known = Arc::downgrade(&gate);
        gate
    }
}
