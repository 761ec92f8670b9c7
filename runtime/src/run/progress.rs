//! What is known of a call while it is under way. A call whose future is dropped has no outcome,
//! so its record is made from this.
//!
//! - Assumes: only the host writes to it.
//! - Does not trust: that a call reaches its end.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::Serialize;

use crate::base::lock::{Guard, lock};
use crate::data::{Isolation, Usage};

#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<Mutex<Facts>>);

#[derive(Default)]
pub(crate) struct Facts {
    /// Set once code may have run.
    pub started: Option<Instant>,
    /// Its `wall_us` is left at zero.
    pub usage: Usage,
    /// Set once the call is bound for the microVM.
    pub isolation: Option<Isolation>,
    pub rolled_back: bool,
    /// If the call is or was suspended: the id that its parts share, and which of them this is.
    pub part: Option<(String, u32)>,
    /// Kept only if there is an audit log.
    pub calls: Option<Vec<LoggedCall>>,
}

/// One call of a host function.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct LoggedCall {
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
}

impl Facts {
    pub fn usage_so_far(&self) -> Usage {
        let wall_us = self.started.map_or(0, |started| started.elapsed().as_micros() as u64);
        Usage { wall_us, ..self.usage }
    }
}
