//! The folder `/usr/bin`, under a policy that has more programs than Python.
//!
//! - Assumes: a program of the bundle hides the microVM's of the same name.
//! - Does not trust: the names that a guest looks for.

use std::collections::BTreeSet;

use super::fault::Errno;
use super::pack::Pack;
use super::programs::{FOLDER, Programs, START_OF_MARK};
use super::tree::{Node, PackName, Tree};

impl Tree {
    pub(super) fn program(&self, programs: &Programs, name: &str) -> Result<Node, Errno> {
        if let Some(node) = self.own_folders(programs).find_map(|it| self.child(&it, name).ok()) {
            return Ok(node);
        }
        programs.listed()?.filter(|names| names.contains(name)).ok_or(Errno::NotFound)?;
        Ok(Node::Script([START_OF_MARK, b"microvm ", name.as_bytes()].concat().into()))
    }

    pub(super) fn program_names(&self, programs: &Programs) -> Result<BTreeSet<String>, Errno> {
        let mut names = programs.listed()?.cloned().unwrap_or_default();
        for folder in self.own_folders(programs) {
            names.extend(self.list(&folder)?.iter().map(|entry| entry.name.to_string()));
        }
        Ok(names)
    }

    /// Without the bundle, even `python3` is the microVM's, whose packages a script may need.
    fn own_folders(&self, programs: &Programs) -> impl Iterator<Item = Node> {
        let packs = programs.bundle.as_ref().map(|_| [PackName::Programs, PackName::Library]);
        let folder = |pack| Some(Node::Packed(pack, self.pack(pack).child(Pack::ROOT, FOLDER)?));
        packs.into_iter().flatten().filter_map(folder)
    }
}
