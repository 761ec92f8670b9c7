//! What `diagnose` reports.
//!
//! - Assumes: the operator reads it, so it may name the host's paths.
//! - Takes no untrusted input.

use serde::Serialize;

/// The state of one thing that Wardian depends on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was checked, such as `cache`.
    pub subject: &'static str,
    /// Whether it works.
    pub health: Health,
    /// What was found, and what to do about it.
    pub detail: String,
}

/// Whether something works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// Fully.
    Ok,
    /// More slowly, or without a part.
    Limited,
    /// Not at all.
    Broken,
}

impl Finding {
    #[doc(hidden)]
    pub fn new(subject: &'static str, health: Health, detail: String) -> Self {
        Self { subject, health, detail }
    }
}
