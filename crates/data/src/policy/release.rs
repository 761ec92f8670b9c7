//! The releases of Debian that a microVM's image can be made from, and what each brings.
//!
//! - Assumes: a release's Python and glibc keep their minor versions for its whole life.
//! - Takes no untrusted input.

use serde::{Deserialize, Serialize};

/// What `microvm.release` names, by its number or its code name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "toml::Value")]
#[non_exhaustive]
pub enum Release {
    /// Debian 12, with Python 3.11.
    #[default]
    Bookworm,
    /// Debian 13, with Python 3.13 and the tools that work on a repository takes.
    Trixie,
}

pub struct Facts {
    pub number: i64,
    pub code_name: &'static str,
    pub python_version: &'static str,
    /// The second part of its version.
    pub glibc: u32,
    /// Debian's packages beyond the usual ones of a shell. They are here, and not in a policy, since a
    /// policy's own `microvm.packages` would replace them.
    pub tools: &'static [&'static str],
}

impl Release {
    #[doc(hidden)]
    pub fn facts(self) -> Facts {
        let (number, code_name, python_version, glibc, tools): (_, _, _, _, &[_]) = match self {
            Self::Bookworm => (12, "bookworm", "3.11.2", 36, &[]),
            Self::Trixie => {
                let tools = &[
                    "file",
                    "git",
                    "make",
                    "patch",
                    "procps",
                    "python3-pytest",
                    "python3-venv",
                    "ripgrep",
                    "tree",
                    "unzip",
                    "xz-utils",
                ];
                (13, "trixie", "3.13.5", 41, tools)
            }
        };
        Facts { number, code_name, python_version, glibc, tools }
    }

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl TryFrom<toml::Value> for Release {
    type Error = String;

    fn try_from(given: toml::Value) -> Result<Self, String> {
        let text = given.as_str().map_or_else(|| given.to_string(), String::from);
        let is_named = |release: &Self| {
            let Facts { number, code_name, .. } = release.facts();
            text == code_name || text == number.to_string()
        };
        [Self::Bookworm, Self::Trixie].into_iter().find(is_named).ok_or_else(|| {
            format!("{text:?} is not a release; give 12 or \"bookworm\", or 13 or \"trixie\"")
        })
    }
}
