//! The programs that a policy has.
//!
//! A program is a small file with a [`Mark`], so it can be found, linked and copied as any file can.
//!
//! - Assumes: a mark grants nothing. Whoever starts a program checks that the policy has it.
//! - Does not trust: names, marks, and the list that the microVM gives.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use super::fault::Errno;
use super::pack::SharedBytes;

pub(super) const START_OF_MARK: &[u8] = b"\0wardian program\n";
pub(super) const FOLDER: &str = "bin";

/// What a file that stands for a program holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark<'a> {
    /// The policy's guest.
    Python,
    /// By its name in the bundle `unix`.
    Unix(&'a str),
    Microvm(&'a str),
}

impl<'a> Mark<'a> {
    pub fn of(content: &'a [u8]) -> Option<Self> {
        match str::from_utf8(content.strip_prefix(START_OF_MARK)?).ok()?.split_once(' ') {
            None => Some(Self::Python),
            Some((_, name)) if name.contains('\0') => None,
            Some(("unix", name)) => Some(Self::Unix(name)),
            Some(("microvm", name)) => Some(Self::Microvm(name)),
            Some(_) => None,
        }
    }
}

/// What all calls of a sandbox share.
#[derive(Default)]
pub struct Programs {
    /// The files of the bundle `unix`.
    pub bundle: Option<SharedBytes>,
    /// `None` if no program runs there. It is filled when a call first looks for one.
    pub in_microvm: Option<OnceLock<BTreeSet<String>>>,
}

impl Programs {
    pub fn note_listed(&self, names: BTreeSet<String>) {
        if let Some(place) = &self.in_microvm {
            place.get_or_init(|| names);
        }
    }

    pub fn listed(&self) -> Result<Option<&BTreeSet<String>>, Errno> {
        self.in_microvm.as_ref().map(|names| names.get().ok_or(Errno::Unlisted)).transpose()
    }
}
