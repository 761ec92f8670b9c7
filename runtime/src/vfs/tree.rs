//! The file tree that a guest sees. No part of it is the host's, but for the mounts it was granted.
//!
//! ```text
//! /dev    null, zero, urandom and the standard streams
//! /opt    the policy's packages, read-only
//! /tmp    in the workspace
//! /usr    the standard library and time zones, read-only
//! /work   the workspace's working directory
//! ```
//!
//! - Assumes: a path has at most 4,096 bytes.
//! - Does not trust: every part of a path.

use std::sync::Arc;

use super::fault::{Errno, Fault};
use super::pack::{Content, Pack};
use super::workspace;
use super::workspace::{InodeId, Metadata, Mounted, Timestamp, Workspace};
use crate::data::LONGEST_NAME;

/// The start of 2025. Zip archives cannot hold times before 1980.
const BUILT_IN_TIME: Timestamp = 1_735_689_600_000_000_000;

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Root,
    Devices,
    Device(Device),
    Packed(PackName, u32),
    Private(InodeId),
    Mounted(Mounted),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Device {
    Stdin,
    Stdout,
    Stderr,
    Null,
    Zero,
    Random,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PackName {
    Library,
    Packages,
}

const ROOT_ENTRIES: [(&str, Node); 5] = [
    ("dev", Node::Devices),
    ("opt", Node::Packed(PackName::Packages, Pack::ROOT)),
    ("tmp", Node::Private(workspace::SCRATCH)),
    ("usr", Node::Packed(PackName::Library, Pack::ROOT)),
    ("work", Node::Private(workspace::WORK)),
];

const DEVICE_ENTRIES: [(&str, Node); 7] = [
    ("null", Node::Device(Device::Null)),
    ("random", Node::Device(Device::Random)),
    ("stderr", Node::Device(Device::Stderr)),
    ("stdin", Node::Device(Device::Stdin)),
    ("stdout", Node::Device(Device::Stdout)),
    ("urandom", Node::Device(Device::Random)),
    ("zero", Node::Device(Device::Zero)),
];

/// With WASI's numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileType {
    Device = 2,
    Folder = 3,
    File = 4,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Listed {
    pub name: Arc<str>,
    pub identity: u64,
    pub file_type: FileType,
}

/// A path split into the folder that holds its last name, and that name.
pub(crate) struct Location<'p> {
    pub folder: Node,
    /// `None` if the path ends in `.` or `..`, and so means `folder` itself.
    pub name: Option<&'p str>,
    pub must_be_folder: bool,
}

#[derive(Clone)]
pub(crate) struct Tree {
    pub workspace: Workspace,
    pub packs: Arc<Packs>,
}

/// Embedded, mapped or on the heap.
pub(crate) type SharedBytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// The read-only trees, which all runs of one snapshot share.
#[derive(Default)]
pub(crate) struct Packs {
    pub library: Option<SharedBytes>,
    pub packages: Option<SharedBytes>,
}

impl Tree {
    /// `..` cannot rise above `start`, unless that is the root, where it stays.
    pub fn locate<'p>(&self, start: &Node, path: &'p str) -> Result<Location<'p>, Errno> {
        if path.is_empty() || path.contains('\0') {
            return Err(Errno::NotFound);
        }
        let (mut folder, mut above, mut name) = (start.clone(), Vec::new(), None);
        for part in path.split('/').filter(|part| !part.is_empty()) {
            if let Some(name) = name.take() {
                let child = self.child(&folder, name)?;
                above.push(std::mem::replace(&mut folder, child));
            }
            if self.file_type(&folder)? != FileType::Folder {
                return Err(Errno::NotFolder);
            }
            match part {
                "." => {}
                ".." if matches!(folder, Node::Root) => {}
                ".." => folder = above.pop().ok_or(Errno::NotPermitted)?,
                _ if part.len() > LONGEST_NAME => return Err(Errno::NameTooLong),
                _ => name = Some(part),
            }
        }
        Ok(Location { folder, name, must_be_folder: path.ends_with('/') })
    }

    pub fn at(&self, location: &Location<'_>) -> Result<Node, Errno> {
        let Some(name) = location.name else { return Ok(location.folder.clone()) };
        let node = self.child(&location.folder, name)?;
        if location.must_be_folder && self.file_type(&node)? != FileType::Folder {
            return Err(Errno::NotFolder);
        }
        Ok(node)
    }

    fn child(&self, folder: &Node, name: &str) -> Result<Node, Errno> {
        let among = |entries: &[(&str, Node)]| {
            let found = entries.iter().find(|(known, _)| *known == name);
            found.map(|(_, node)| node.clone()).ok_or(Errno::NotFound)
        };
        match folder {
            Node::Root => among(&ROOT_ENTRIES).and_then(|node| self.file_type(&node).map(|_| node)),
            Node::Devices => among(&DEVICE_ENTRIES),
            Node::Device(_) => Err(Errno::NotFolder),
            Node::Packed(pack, index) => match self.packed(*pack, *index)? {
                Content::File(_) => Err(Errno::NotFolder),
                Content::Folder(children) => {
                    let found = self.pack(*pack).find(children, name);
                    found.map(|index| Node::Packed(*pack, index)).ok_or(Errno::NotFound)
                }
            },
            Node::Private(id) => self.workspace.child(*id, name).map(|id| self.private(id)),
            Node::Mounted(mounted) => mounted.child(name).map(Node::Mounted),
        }
    }

    pub fn list(&self, folder: &Node) -> Result<Vec<Listed>, Errno> {
        let listed = |name: Arc<str>, node: &Node| {
            Some(Listed { name, identity: identity(node), file_type: self.file_type(node).ok()? })
        };
        let fixed = |entries: &[(&str, Node)]| {
            entries.iter().filter_map(|(name, node)| listed((*name).into(), node)).collect()
        };
        Ok(match folder {
            Node::Root => fixed(&ROOT_ENTRIES),
            Node::Devices => fixed(&DEVICE_ENTRIES),
            Node::Device(_) => return Err(Errno::NotFolder),
            Node::Packed(pack, index) => {
                let Content::Folder(children) = self.packed(*pack, *index)? else {
                    return Err(Errno::NotFolder);
                };
                let child = |index| {
                    let name = str::from_utf8(self.pack(*pack).entry(index)?.name).ok()?;
                    listed(name.into(), &Node::Packed(*pack, index))
                };
                children.map_while(child).collect()
            }
            Node::Private(id) => {
                let children = self.workspace.children(*id)?.iter();
                children.filter_map(|(name, id)| listed(name.clone(), &self.private(*id))).collect()
            }
            Node::Mounted(mounted) => {
                let child = |name: String| {
                    listed((*name).into(), &Node::Mounted(mounted.child(&name).ok()?))
                };
                mounted.list()?.into_iter().filter_map(child).collect()
            }
        })
    }

    pub fn metadata(&self, node: &Node) -> Result<Metadata, Errno> {
        let built_in = |is_folder, size| {
            Ok(Metadata { is_folder, size, accessed: BUILT_IN_TIME, modified: BUILT_IN_TIME })
        };
        match node {
            Node::Root | Node::Devices => built_in(true, 0),
            Node::Device(_) => built_in(false, 0),
            Node::Packed(pack, index) => match self.packed(*pack, *index)? {
                Content::File(bytes) => built_in(false, bytes.len() as u64),
                Content::Folder(_) => built_in(true, 0),
            },
            Node::Private(id) => self.workspace.metadata(*id),
            Node::Mounted(mounted) => mounted.metadata(),
        }
    }

    pub fn file_type(&self, node: &Node) -> Result<FileType, Errno> {
        Ok(match node {
            Node::Device(_) => FileType::Device,
            _ if self.metadata(node)?.is_folder => FileType::Folder,
            _ => FileType::File,
        })
    }

    /// Reads a regular file.
    pub fn read_at(&mut self, node: &Node, buffer: &mut [u8], offset: u64) -> Result<usize, Fault> {
        match node {
            Node::Private(id) => self.workspace.read_at(*id, buffer, offset),
            Node::Mounted(mounted) => Ok(mounted.read_at(buffer, offset)?),
            Node::Packed(pack, index)
                if let Content::File(bytes) = self.packed(*pack, *index)? =>
            {
                let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
                Ok(std::io::Read::read(&mut rest.unwrap_or_default(), buffer)?)
            }
            _ => Err(Errno::IsFolder.into()),
        }
    }

    fn private(&self, id: InodeId) -> Node {
        self.workspace.mounted(id).cloned().map_or(Node::Private(id), Node::Mounted)
    }

    fn pack(&self, name: PackName) -> Pack<'_> {
        let bytes = match name {
            PackName::Library => &self.packs.library,
            PackName::Packages => &self.packs.packages,
        };
        Pack(bytes.as_deref().map_or(&[], AsRef::as_ref))
    }

    fn packed(&self, pack: PackName, index: u32) -> Result<Content<'_>, Errno> {
        self.pack(pack).entry(index).map(|entry| entry.content).ok_or(Errno::NotFound)
    }
}

/// An inode number, with the kind of node in its top bits.
pub(crate) fn identity(node: &Node) -> u64 {
    let (kind, number): (u64, u64) = match node {
        Node::Private(id) => (0, *id),
        Node::Root => (1, 0),
        Node::Devices => (1, 1),
        Node::Device(device) => (2, *device as u64),
        Node::Packed(pack, index) => (3 + *pack as u64, (*index).into()),
        Node::Mounted(mounted) => (5, mounted.identity() >> 4),
    };
    kind << 60 | number
}

impl Location<'_> {
    /// The workspace folder and the name, for a change to the tree.
    pub fn in_workspace(&self) -> Result<(InodeId, &str), Errno> {
        match (&self.folder, self.name) {
            (Node::Private(folder), Some(name)) => Ok((*folder, name)),
            (Node::Private(_), None) => Err(Errno::Busy),
            _ => Err(Errno::ReadOnly),
        }
    }
}
