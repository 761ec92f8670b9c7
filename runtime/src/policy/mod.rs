//! What code may use and touch. `docs/policies.md` describes the file format.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::units::{self, format_duration, format_size};
use crate::{Error, Result};

const MIB: u64 = 1 << 20;

/// The limits and grants of a [`Sandbox`](crate::Sandbox). The default suits model-written programs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// What one run may use.
    pub limits: Limits,
    /// The private directory.
    pub workspace: Workspace,
}

/// What one run may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Wall time, sleeping included.
    #[serde(with = "units::duration")]
    pub timeout: Duration,
    /// Work, in units that do not depend on the machine or its load.
    pub fuel: u64,
    /// Bytes of guest memory, the interpreter's own share included.
    #[serde(with = "units::size")]
    pub memory: u64,
    /// Characters of source code.
    pub source: u64,
    /// Bytes kept of each output stream. Beyond that the middle is cut.
    #[serde(with = "units::size")]
    pub output: u64,
    /// Bytes of all inputs together, and of the result. Each item counts at least eight.
    #[serde(with = "units::size")]
    pub value: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            fuel: 80_000_000_000,
            memory: 256 * MIB,
            source: MIB,
            output: MIB,
            value: 16 * MIB,
        }
    }
}

/// The private directory that holds a run's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Workspace {
    /// Whether there is one at all.
    pub enabled: bool,
    /// Bytes in all files together. A hole and a deleted file that is still open count in full.
    #[serde(with = "units::size")]
    pub size: u64,
    /// Files and folders.
    pub entries: u32,
    /// How deep folders may nest.
    pub depth: u32,
    /// Descriptors open at once, besides the standard streams.
    pub open_files: u32,
    /// The host's folders from below which a request may mount data, read-only.
    pub mount_roots: Vec<PathBuf>,
}

impl Default for Workspace {
    fn default() -> Self {
        Self {
            enabled: true,
            size: 64 * MIB,
            entries: 1000,
            depth: 32,
            open_files: 256,
            mount_roots: Vec::new(),
        }
    }
}

impl Policy {
    /// Checks that every setting is within what Wardian can enforce.
    pub fn validate(&self) -> Result<()> {
        let (limits, workspace) = (&self.limits, &self.workspace);
        let number = |number: u64| number.to_string();
        let time = (Duration::from_millis(1), Duration::from_secs(7 * 24 * 3600));
        in_range("limits.timeout", limits.timeout, time, format_duration)?;
        in_range("limits.fuel", limits.fuel, (1, i64::MAX as u64), number)?;
        in_range("limits.memory", limits.memory, (MIB, 4096 * MIB), format_size)?;
        in_range("limits.source", limits.source, (1, 64 * MIB), number)?;
        in_range("limits.output", limits.output, (0, 1024 * MIB), format_size)?;
        in_range("limits.value", limits.value, (1024, 1024 * MIB), format_size)?;
        in_range("workspace.size", workspace.size, (0, 1 << 40), format_size)?;
        in_range("workspace.entries", workspace.entries.into(), (0, 1_000_000), number)?;
        in_range("workspace.depth", workspace.depth.into(), (1, 256), number)?;
        in_range("workspace.open_files", workspace.open_files.into(), (4, 4096), number)
    }
}

fn in_range<T: Copy + Ord>(
    key: &str,
    value: T,
    (least, most): (T, T),
    show: impl Fn(T) -> String,
) -> Result<()> {
    if (least..=most).contains(&value) {
        return Ok(());
    }
    let (value, least, most) = (show(value), show(least), show(most));
    Err(Error::Config(format!("{key} is {value}, but must be from {least} to {most}")))
}
