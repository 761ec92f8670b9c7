//! The way up from a folder, for `..` and for the name of a working directory.
//!
//! - Assumes: a folder has one name.
//! - Does not trust: that it still has it. The way up from a mount never leaves the guest's tree.

use super::fault::Errno;
use super::pack::Pack;
use super::tree::{Node, PackName, Tree};
use super::workspace::{InodeId, WORK};

const LIBRARY: Node = Node::Packed(PackName::Library, Pack::ROOT);

impl Tree {
    /// From the root.
    pub fn path_of(&self, folder: &Node) -> Result<String, Errno> {
        let mut names = Vec::new();
        let mut folder = folder.clone();
        while !matches!(folder, Node::Root) {
            let parent = self.parent(&folder)?;
            names.push(self.name_in(&parent, &folder).ok_or(Errno::NotFound)?.to_owned());
            folder = parent;
        }
        names.reverse();
        Ok(format!("/{}", names.join("/")))
    }

    pub(super) fn parent(&self, folder: &Node) -> Result<Node, Errno> {
        Ok(match folder {
            Node::Root | Node::Mnt | Node::Devices | Node::Packed(_, Pack::ROOT) => Node::Root,
            Node::Descriptors => Node::Devices,
            Node::Programs => LIBRARY,
            Node::Private(id) => self.parent_of_private(*id)?,
            Node::Packed(pack, index) => match self.pack(*pack).parent(*index) {
                Some(Pack::ROOT) if matches!(pack, PackName::Programs) => Node::Root,
                parent => Node::Packed(*pack, parent.ok_or(Errno::NotFound)?),
            },
            Node::Mounted(mounted) => match mounted.parent() {
                Some(parent) => Node::Mounted(parent),
                None => self.parent_of_private(mounted.point().ok_or(Errno::NotPermitted)?)?,
            },
            _ => return Err(Errno::NotFolder),
        })
    }

    fn parent_of_private(&self, id: InodeId) -> Result<Node, Errno> {
        Ok(self.workspace.parent(id)?.map_or(Node::Root, Node::Private))
    }

    fn name_in<'a>(&'a self, parent: &Node, folder: &'a Node) -> Option<&'a str> {
        let name_of = |parent, wanted| {
            let mut children = self.workspace.children(parent).ok()?.iter();
            children.find(|(_, id)| **id == wanted).map(|(name, _)| &**name)
        };
        match (parent, folder) {
            (_, Node::Mnt) => Some("mnt"),
            (_, Node::Devices) => Some("dev"),
            (_, Node::Descriptors) => Some("fd"),
            (_, Node::Programs) => Some(super::programs::FOLDER),
            (_, Node::Packed(PackName::Packages, Pack::ROOT)) => Some("opt"),
            (_, Node::Packed(_, Pack::ROOT)) => Some("usr"),
            (_, Node::Packed(pack, index)) => {
                str::from_utf8(self.pack(*pack).entry(*index)?.name).ok()
            }
            (Node::Root, Node::Private(id)) => Some(if *id == WORK { "work" } else { "tmp" }),
            (Node::Private(parent), Node::Private(id)) => name_of(*parent, *id),
            (Node::Private(parent), Node::Mounted(mounted)) => name_of(*parent, mounted.point()?),
            (_, Node::Mounted(mounted)) => mounted.name(),
            _ => None,
        }
    }
}
