//! What code may use and touch. `docs/policies.md` describes the file format.
//!
//! - Assumes: the operator wrote it. A sandbox validates it before use.
//! - Does not trust: that it is free of mistakes.

mod expiry;
mod file;
mod overrides;
mod release;
mod sections;
mod validate;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

#[doc(hidden)]
pub use expiry::Expiry;
pub use overrides::Overrides;
pub use release::Release;
pub use sections::{
    Audit, Checks, Environment, Functions, Limits, Microvm, Monitor, Package, Processes, Python,
    Sessions, Tools, Workspace,
};
#[doc(hidden)]
pub use sections::{OPTIONAL_GUESTS, UNIX};
#[doc(hidden)]
pub use validate::is_identifier;

use wardian_base::{Error, Result};

/// The only version of the file format so far.
const FORMAT_VERSION: u32 = 1;

/// The limits and grants of a `Sandbox`. The default suits model-written programs.
///
/// ```
/// # mod wardian { pub use {wardian_base::Error, wardian_data::*}; }
/// let mut policy = wardian::Policy::load("pure")?;
/// policy.limits.memory = 32 << 20;
/// # Ok::<(), wardian::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    #[serde(skip_serializing, deserialize_with = "nothing_to_extend")]
    extends: (),
    /// What audit records call it. For a file, this is its name without the extension.
    #[serde(skip)]
    pub name: String,
    /// What one run may use.
    pub limits: Limits,
    /// The private directory.
    pub workspace: Workspace,
    /// The guest's environment variables.
    pub environment: Environment,
    /// What the interpreter starts with.
    pub python: Python,
    /// Checks on the code before it runs.
    pub checks: Checks,
    /// Calls of host functions.
    pub functions: Functions,
    /// Child processes.
    pub processes: Processes,
    /// Sessions and their checkpoints.
    pub sessions: Sessions,
    /// What a dispatcher offers a model.
    pub tools: Tools,
    /// What goes into an audit record.
    pub audit: Audit,
    /// The virtual machine for shell commands.
    pub microvm: Microvm,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            extends: (),
            name: "default".into(),
            limits: Limits::default(),
            workspace: Workspace::default(),
            environment: Environment::default(),
            python: Python::default(),
            checks: Checks::default(),
            functions: Functions::default(),
            processes: Processes::default(),
            sessions: Sessions::default(),
            tools: Tools::default(),
            audit: Audit::default(),
            microvm: Microvm::default(),
        }
    }
}

fn known_version<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    match u32::deserialize(from)? {
        FORMAT_VERSION => Ok(FORMAT_VERSION),
        other => Err(D::Error::custom(format!(
            "version is {other}, but this Wardian reads `version = {FORMAT_VERSION}`"
        ))),
    }
}

/// Serde fills in what is absent from the default policy, which may be looser than the one named.
fn nothing_to_extend<'de, D: Deserializer<'de>>(from: D) -> Result<(), D::Error> {
    match Option::<String>::deserialize(from)?.as_deref() {
        None | Some("default") => Ok(()),
        Some(_) => Err(D::Error::custom(
            "`extends` cannot be followed here; use Policy::from_toml or Policy::load",
        )),
    }
}

impl Policy {
    /// What `sessions.memory` comes to.
    #[doc(hidden)]
    pub fn session_memory(&self) -> u64 {
        let Self { sessions, limits, .. } = self;
        sessions.memory.unwrap_or((1 << 30).max(sessions.checkpoints).max(3 * limits.memory))
    }

    /// Whether a process can start a program of the microVM.
    #[doc(hidden)]
    pub fn starts_programs_in_microvm(&self) -> bool {
        self.microvm.enabled && (self.processes.has_unix() || self.microvm.route_python)
    }

    /// Whether a process can start any program but Python.
    #[doc(hidden)]
    pub fn has_programs(&self) -> bool {
        self.processes.has_unix() || self.starts_programs_in_microvm()
    }

    /// Every setting, as a policy file that extends nothing. A time of a session's expiry that the
    /// policy does not set is in a comment, since it is longer in a state folder.
    pub fn to_toml(&self) -> Result<String> {
        let text = toml::to_string(self)
            .map_err(|why| Error::config(format!("cannot write the policy: {why}")))?;
        let (before, after) = text.split_at(text.rfind("\n[sessions]\n").unwrap_or_default());
        let mut after = after.to_owned();
        for (key, chosen) in expiry::KEYS.into_iter().zip(self.sessions.chosen_times()) {
            if chosen.is_none() {
                after = after.replacen(&format!("\n{key} = "), &format!("\n# {key} = "), 1);
            }
        }
        Ok(before.to_owned() + &after)
    }
}
