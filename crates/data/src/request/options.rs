//! How a program is run. A suspended call keeps its options, so they are part of a saved session.
//!
//! - Assumes: an option that is added has a default, which older sessions get.
//! - Does not trust: the limits, which can only tighten the policy's.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::policy::Limits;
use wardian_base::units::{format_duration, format_size};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub seed: Option<u64>,
    /// Not before 1970.
    pub fixed_clock: Option<SystemTime>,
    pub limits: Tightening,
    pub result_format: ResultFormat,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tightening {
    pub timeout: Option<Duration>,
    pub fuel: Option<u64>,
    pub memory: Option<u64>,
}

/// What an outcome's `result` holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResultFormat {
    /// The value, without loss. In JSON that is null unless JSON can hold it.
    #[default]
    Exact,
    /// Its [plain](crate::Value::to_plain) form, which JSON can always hold.
    Plain,
    /// Nothing. The value stays in the guest, and its `repr` is not called.
    None,
}

impl Tightening {
    pub fn apply(&self, policy: &Limits, warnings: &mut Vec<String>) -> Limits {
        let mut limits = *policy;
        tighten(&mut limits.timeout, self.timeout, "timeout", format_duration, warnings);
        tighten(&mut limits.fuel, self.fuel, "fuel", |fuel| fuel.to_string(), warnings);
        tighten(&mut limits.memory, self.memory, "memory", format_size, warnings);
        limits
    }
}

fn tighten<T: Copy + Ord>(
    limit: &mut T,
    wanted: Option<T>,
    name: &str,
    show: fn(T) -> String,
    warnings: &mut Vec<String>,
) {
    match wanted {
        Some(wanted) if wanted > *limit => warnings.push(format!(
            "a request may only tighten the policy, so {name} stays at {}, not {}",
            show(*limit),
            show(wanted)
        )),
        Some(wanted) => *limit = wanted,
        None => {}
    }
}
