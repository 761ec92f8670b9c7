//! The call's code as the file that `__file__` names. It is in no listing, and is no artifact.
//!
//! - Assumes: a file of the workspace that has its name hides it.
//! - Does not trust: the paths that it is asked about.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use wardian_vfs::workspace::WORK;
use wardian_vfs::{Location, Node};

/// How the guest's libc begins a path that the program gave from the root.
const FROM_THE_ROOT: &str = ".//";

#[derive(Clone)]
pub struct ScriptFile {
    pub(super) name: ScriptName,
    pub(super) bytes: Arc<[u8]>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ScriptName {
    /// `main.py`.
    Usual,
    Given(String),
    /// A session's cell is `main.py` only by its whole path. Code that asks whether it has written
    /// a `main.py` yet must get the right answer.
    Cell,
}

impl ScriptFile {
    /// The script, if that is what `path` led to.
    pub fn at(&self, path: &str, location: &Location) -> Option<Node> {
        let name = match &self.name {
            ScriptName::Given(name) => name,
            ScriptName::Cell if !path.trim_start_matches('/').starts_with(FROM_THE_ROOT) => {
                return None;
            }
            ScriptName::Usual | ScriptName::Cell => "main.py",
        };
        let is_it = matches!(location.folder, Node::Private(WORK))
            && location.name.as_deref() == Some(name)
            && !location.must_be_folder;
        is_it.then(|| Node::Script(self.bytes.clone()))
    }
}
