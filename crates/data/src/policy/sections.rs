//! The tables of a policy, each with its defaults. `policies/default.toml` says the same.
//!
//! - Assumes: `policies/default.toml` has the same defaults.
//! - Does not trust: ranges, which `validate` checks.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::release::Release;
use wardian_base::units;

pub(super) const MIB: u64 = 1 << 20;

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
            fuel: 200_000_000_000,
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

/// The guest's environment variables. It has no others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Environment {
    /// Names of the host's variables, which are read when the sandbox is made.
    pub pass: Vec<String>,
    /// Variables with fixed values. They win over `pass`.
    pub set: BTreeMap<String, String>,
}

impl Environment {
    #[doc(hidden)]
    pub fn resolve(&self) -> BTreeMap<String, String> {
        let passed =
            self.pass.iter().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?)));
        passed.chain(self.set.clone()).collect()
    }
}

/// The guests that `python.guest` can name, besides `default`.
pub const OPTIONAL_GUESTS: [&str; 2] = ["analysis", "science"];

/// What the interpreter starts with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Python {
    /// `analysis`, `science`, or the path of a bundle. `None` and `default` are the guest in the
    /// binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guest: Option<PathBuf>,
    /// Modules to import into the snapshot. Each different list is compiled and cached apart.
    pub preload: Vec<String>,
    /// Modules, like `math`, and their members, like `decimal.Decimal`, that code has without an
    /// import, under the last part of their names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub define: Vec<String>,
    /// Wheels that code may import. `wardian policy add` finds them and their dependencies.
    pub packages: Vec<Package>,
    /// Files of fonts, which charts use by name, and for the characters that others lack.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fonts: Vec<PathBuf>,
}

/// A wheel, which the host fetches with pip when it is not in the cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with name, version and sha256")]
#[non_exhaustive]
pub struct Package {
    /// As on the package index.
    pub name: String,
    /// An exact version.
    pub version: String,
    /// Of the wheel's file, in hexadecimal.
    pub sha256: String,
}

impl Package {
    /// Pins a wheel.
    pub fn new(
        name: impl Into<String>,
        version: impl Into<String>,
        sha256: impl Into<String>,
    ) -> Self {
        Self { name: name.into(), version: version.into(), sha256: sha256.into() }
    }

    /// As an index compares names.
    #[doc(hidden)]
    pub fn is_named(&self, name: &str) -> bool {
        let plain = |name: &str| name.to_ascii_lowercase().replace(['_', '.'], "-");
        plain(&self.name) == plain(name)
    }
}

impl std::fmt::Display for Package {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// Checks on the syntax tree. They are early feedback; the sandbox is the boundary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Checks {
    /// If present, only these modules and their submodules may be imported.
    pub allow_imports: Option<Vec<String>>,
    /// These modules and their submodules may not be imported.
    pub deny_imports: Vec<String>,
    /// Names that the code may not use, unless they are its inputs.
    pub deny_names: Vec<String>,
    /// Whether the code may use attributes that start with `_`.
    pub allow_private_attributes: bool,
}

impl Default for Checks {
    fn default() -> Self {
        Self {
            allow_imports: None,
            deny_imports: Vec::new(),
            deny_names: Vec::new(),
            allow_private_attributes: true,
        }
    }
}

/// Limits on one run's calls of host functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Functions {
    /// How many there may be.
    pub calls: u32,
    /// Bytes of one call's arguments, and of its result.
    #[serde(with = "units::size")]
    pub size: u64,
    /// Calls of awaitable functions that may be open at once. Others wait their turn.
    pub concurrency: u32,
}

impl Default for Functions {
    fn default() -> Self {
        Self { calls: 10_000, size: 4 * MIB, concurrency: 64 }
    }
}

/// The child processes of one run. They share its limits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Processes {
    /// How many may be alive at once, besides the run's first.
    pub max: u32,
    /// The bundles whose programs are on `PATH`, besides Python. There is only `unix`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<String>,
}

impl Default for Processes {
    fn default() -> Self {
        Self { max: 64, programs: Vec::new() }
    }
}

/// The bundle that has bash and the GNU tools.
pub const UNIX: &str = "unix";

impl Processes {
    /// Whether shell commands run in process.
    pub fn has_unix(&self) -> bool {
        self.programs.iter().any(|name| name == UNIX)
    }
}

/// Limits on sessions, on top of those on each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Sessions {
    /// How many one sandbox may have in memory.
    pub max: u32,
    /// A session closes after this long without use. If this, `lifetime` or `suspended` is left as
    /// it is, it is 30 days for a session in a state folder.
    #[serde(with = "units::duration")]
    pub idle: Duration,
    /// A session closes this long after it was opened or forked.
    #[serde(with = "units::duration")]
    pub lifetime: Duration,
    /// Whether a call that is stopped midway is undone. If not, it ends the session.
    pub rollback: bool,
    /// Bytes of memory and files in all of one sandbox's checkpoints.
    #[serde(with = "units::size")]
    pub checkpoints: u64,
    /// Bytes of the host's memory in all of one sandbox's sessions and checkpoints. What they share
    /// counts once. If absent, it is 1 GiB, `checkpoints`, or three times `limits.memory`,
    /// whichever is most.
    #[serde(
        serialize_with = "units::size::serialize_optional",
        deserialize_with = "units::size::optional"
    )]
    pub memory: Option<u64>,
    /// A session closes after its call has been suspended for this long. `idle` and `lifetime` do
    /// not count that time.
    #[serde(with = "units::duration")]
    pub suspended: Duration,
    /// Bytes of all that a call has read, if it is to be suspended.
    #[serde(with = "units::size")]
    pub journal: u64,
    /// A durable session leaves memory after this long without use.
    #[serde(with = "units::duration")]
    pub resident: Duration,
    /// Bytes of all durable sessions' files.
    #[serde(with = "units::size")]
    pub disk: u64,
    /// For each time of an expiry: whether a file has set it, and to the default.
    #[serde(skip)]
    pub(super) repeats_default: [bool; 3],
}

impl Default for Sessions {
    fn default() -> Self {
        let idle = Duration::from_secs(30 * 60);
        let lifetime = Duration::from_secs(12 * 3600);
        Self {
            max: 1024,
            idle,
            lifetime,
            rollback: true,
            checkpoints: 1024 * MIB,
            memory: None,
            suspended: Duration::from_secs(24 * 3600),
            journal: 64 * MIB,
            resident: Duration::from_secs(30),
            disk: 10 * 1024 * MIB,
            repeats_default: [false; 3],
        }
    }
}

/// What a dispatcher offers a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Tools {
    /// Bytes of text in one tool's result.
    #[serde(with = "units::size")]
    pub output: u64,
    /// Turns toolsets on and off by name. One that is not listed is on.
    pub toolsets: BTreeMap<String, bool>,
    /// Whether code that raises, or exits with a failure, gives a result that is marked as an error.
    pub exception_is_error: bool,
}

impl Default for Tools {
    fn default() -> Self {
        Self { output: 32 << 10, toolsets: BTreeMap::new(), exception_is_error: true }
    }
}

impl Tools {
    #[doc(hidden)]
    pub fn is_on(&self, toolset: &str) -> bool {
        self.toolsets.get(toolset) != Some(&false)
    }
}

/// What goes into an audit record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Audit {
    /// Whether it holds the code itself, beside its hash.
    pub include_code: bool,
}

/// The virtual machine for shell commands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Microvm {
    /// Whether it may be used.
    pub enabled: bool,
    /// Whether Python code that imports what only the VM has runs there.
    pub route_python: bool,
    /// Whether to refuse emulation, which is the weaker boundary.
    pub require_kvm: bool,
    /// Whether to refuse a machine that lacks any layer of the monitor's confinement.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub require_confinement: bool,
    /// The program that runs it.
    #[serde(skip_serializing_if = "Monitor::is_default")]
    pub monitor: Monitor,
    /// The Debian that its image is made from.
    #[serde(skip_serializing_if = "Release::is_default")]
    pub release: Release,
    /// More Debian packages for its image.
    pub packages: Vec<String>,
    /// Wheels for its Python, native ones too. `wardian policy add --vm` finds them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wheels: Vec<Package>,
    /// The folder of an image that was built elsewhere, in place of building one.
    pub image: Option<PathBuf>,
    /// Processes and threads of one command.
    pub processes: u32,
    /// Commands that one sandbox runs at once. Others wait their turn.
    pub concurrency: u32,
    /// Sessions whose VM waits, paused, for their next command. The others send all their files again.
    #[serde(skip_serializing_if = "is_usual_paused")]
    pub paused: u32,
}

/// What `microvm.monitor` names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Monitor {
    /// It uses KVM where it can, and otherwise emulates the CPU.
    #[default]
    Qemu,
    /// It must be on `PATH`, and needs KVM.
    Firecracker,
}

impl Monitor {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

const USUAL_PAUSED: u32 = 4;

fn is_usual_paused(count: &u32) -> bool {
    *count == USUAL_PAUSED
}

impl Default for Microvm {
    fn default() -> Self {
        Self {
            enabled: false,
            route_python: false,
            require_kvm: false,
            require_confinement: false,
            monitor: Monitor::default(),
            release: Release::default(),
            packages: Vec::new(),
            wheels: Vec::new(),
            image: None,
            processes: 256,
            concurrency: 4,
            paused: USUAL_PAUSED,
        }
    }
}
