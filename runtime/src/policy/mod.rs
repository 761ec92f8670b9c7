//! What code may use and touch. `docs/policies.md` describes the file format.

mod file;
mod sections;
mod validate;

use serde::{Deserialize, Serialize};

pub use sections::{
    Audit, Checks, Environment, Functions, Limits, Microvm, Package, Python, Sessions, Tools,
    Workspace,
};
pub(crate) use validate::is_identifier;

use crate::{Error, Result};

/// The only version of the file format so far.
const FORMAT_VERSION: u32 = 1;

/// The limits and grants of a [`Sandbox`](crate::Sandbox). The default suits model-written programs.
///
/// ```
/// let mut policy = wardian::Policy::load("pure")?;
/// policy.limits.memory = 32 << 20;
/// # Ok::<(), wardian::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    version: u32,
    #[serde(skip_serializing)]
    extends: Option<String>,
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
            extends: None,
            name: "default".into(),
            limits: Limits::default(),
            workspace: Workspace::default(),
            environment: Environment::default(),
            python: Python::default(),
            checks: Checks::default(),
            functions: Functions::default(),
            sessions: Sessions::default(),
            tools: Tools::default(),
            audit: Audit::default(),
            microvm: Microvm::default(),
        }
    }
}

impl Policy {
    /// Every setting, as a policy file that extends nothing.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self)
            .map_err(|why| Error::Config(format!("cannot write the policy: {why}")))
    }
}
