//! The file tree that a guest sees. No part of it is the host's, but for the mounts it was granted.
//!
//! ```text
//! /bin    another name for /usr/bin, if the policy has programs
//! /dev    null, zero, full, urandom, and the process's own descriptors
//! /etc    the files of the bundle `unix`, read-only
//! /mnt    has `data`, another name for /work. So is /workspace. The root lists neither
//! /opt    the policy's packages, read-only
//! /tmp    in the workspace
//! /usr    the standard library and time zones, read-only
//! /work   the workspace's working directory
//! ```
//!
//! - Assumes: a name is one part of a path, and is not `.` or `..`.
//! - Does not trust: names, and the packs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fault::{Errno, Fault};
use super::metadata::{FileType, Metadata, Timestamp};
use super::pack::{Content, Entry, Pack, SharedBytes};
use super::programs::{self, Mark, Programs};
use super::workspace;
use super::workspace::{InodeId, Mounted, Workspace};
use wardian_base::workers::sized_step;

/// The start of 2025. Zip archives cannot hold times before 1980.
const BUILT_IN_TIME: Timestamp = 1_735_689_600_000_000_000;
/// Looking up one of the host's files takes about as long as copying so much.
const LOOKUP_AS_BYTES: u64 = 16 << 10;

#[derive(Clone, Debug)]
pub enum Node {
    Root,
    Mnt,
    Devices,
    Device(Device),
    /// `/dev/fd`, and one of its entries. Only the table of descriptors knows what that leads to.
    Descriptors,
    Descriptor(u32),
    /// `/usr/bin`, if the policy has programs.
    Programs,
    Packed(PackName, u32),
    Private(InodeId),
    Mounted(Mounted),
    /// It has no name. The table of descriptors holds its bytes.
    Pipe(u64),
    /// A file that is only in memory, such as the call's code.
    Script(Arc<[u8]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Device {
    Stdin,
    Stdout,
    Stderr,
    Null,
    Zero,
    Random,
    Full,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PackName {
    Library,
    Packages,
    Programs,
}

const ROOT_NAMES: [&str; 7] = ["bin", "dev", "etc", "opt", "tmp", "usr", "work"];

const DEVICE_ENTRIES: [(&str, Node); 9] = [
    ("fd", Node::Descriptors),
    ("full", Node::Device(Device::Full)),
    ("null", Node::Device(Device::Null)),
    ("random", Node::Device(Device::Random)),
    ("stderr", Node::Descriptor(2)),
    ("stdin", Node::Descriptor(0)),
    ("stdout", Node::Descriptor(1)),
    ("urandom", Node::Device(Device::Random)),
    ("zero", Node::Device(Device::Zero)),
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub name: Arc<str>,
    pub identity: u64,
    pub file_type: FileType,
}

#[derive(Clone)]
pub struct Tree {
    pub workspace: Workspace,
    pub packs: Arc<Packs>,
    /// Only while a call is under way.
    pub programs: Option<Arc<Programs>>,
}

/// The read-only trees, which all runs of one snapshot share.
#[derive(Default)]
pub struct Packs {
    pub library: Option<SharedBytes>,
    pub packages: Option<SharedBytes>,
}

impl Packs {
    /// Whether Python would find a package or a module of this name among the installed ones.
    pub fn has_module(&self, name: &str, python_series: &str) -> bool {
        let site = ["lib", &format!("python{python_series}"), "site-packages"];
        let names = [name, &format!("{name}.py")];
        names.into_iter().any(|name| {
            as_pack(&self.packages).walk([name]).is_some()
                || as_pack(&self.library).walk(site.into_iter().chain([name])).is_some()
        })
    }

    /// Those that a policy added, each like `tabulate 0.9.0`.
    pub fn package_names(&self) -> Vec<String> {
        let pack = as_pack(&self.packages);
        let Some(Content::Folder(children)) = pack.walk([]) else { return Vec::new() };
        let name = |entry: Entry<'_>| {
            Some(str::from_utf8(entry.name).ok()?.strip_suffix(".dist-info")?.replace('-', " "))
        };
        children.map_while(|index| pack.entry(index)).filter_map(name).take(1000).collect()
    }
}

fn as_pack(bytes: &Option<SharedBytes>) -> Pack<'_> {
    Pack(bytes.as_deref().map_or(&[], AsRef::as_ref))
}

impl Tree {
    pub fn new(workspace: Workspace, packs: Arc<Packs>) -> Self {
        Self { workspace, packs, programs: None }
    }

    pub(super) fn child(&self, folder: &Node, name: &str) -> Result<Node, Errno> {
        match (folder, &self.programs) {
            (Node::Root, _) => self.in_root(name).ok_or(Errno::NotFound),
            (Node::Mnt, _) if name == "data" => Ok(Node::Private(workspace::WORK)),
            (Node::Mnt, _) => Err(Errno::NotFound),
            (Node::Devices, _) => {
                let found = DEVICE_ENTRIES.iter().find(|(known, _)| *known == name);
                found.map(|(_, node)| node.clone()).ok_or(Errno::NotFound)
            }
            (Node::Descriptors, _) => name.parse().map(Node::Descriptor).or(Err(Errno::NotFound)),
            (Node::Programs, Some(programs)) => self.program(programs, name),
            (Node::Packed(PackName::Library, Pack::ROOT), Some(_)) if name == programs::FOLDER => {
                Ok(Node::Programs)
            }
            (Node::Packed(pack, index), _) => match self.packed(*pack, *index)? {
                Content::File(_) => Err(Errno::NotFolder),
                Content::Folder(children) => {
                    let found = self.pack(*pack).find(children, name);
                    found.map(|index| Node::Packed(*pack, index)).ok_or(Errno::NotFound)
                }
            },
            (Node::Private(id), _) => self.workspace.child(*id, name).map(|id| self.private(id)),
            (Node::Mounted(mounted), _) => mounted.child(name).map(Node::Mounted),
            _ => Err(Errno::NotFolder),
        }
    }

    fn in_root(&self, name: &str) -> Option<Node> {
        let top = |pack| self.pack(pack).entry(Pack::ROOT).map(|_| Node::Packed(pack, Pack::ROOT));
        match name {
            "bin" => self.programs.as_ref().map(|_| Node::Programs),
            "dev" => Some(Node::Devices),
            "etc" => self.child(&top(PackName::Programs)?, name).ok(),
            "mnt" => Some(Node::Mnt),
            "opt" => top(PackName::Packages),
            "tmp" => Some(Node::Private(workspace::SCRATCH)),
            "usr" => top(PackName::Library),
            "work" | "workspace" => Some(Node::Private(workspace::WORK)),
            _ => None,
        }
    }

    pub fn list(&self, folder: &Node) -> Result<Vec<Listed>, Errno> {
        let listed = |name: Arc<str>, node: &Node| {
            Some(Listed { name, identity: identity(node), file_type: self.file_type(node).ok()? })
        };
        let by_name = |name: &str| listed(name.into(), &self.child(folder, name).ok()?);
        Ok(match folder {
            Node::Root => ROOT_NAMES.into_iter().filter_map(by_name).collect(),
            Node::Mnt => by_name("data").into_iter().collect(),
            Node::Devices => DEVICE_ENTRIES.iter().filter_map(|(name, _)| by_name(name)).collect(),
            Node::Programs if let Some(programs) = &self.programs => {
                self.program_names(programs)?.iter().filter_map(|name| by_name(name)).collect()
            }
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
                let names = mounted.list()?;
                let cost = names.len() as u64 * LOOKUP_AS_BYTES;
                sized_step(cost, || names.into_iter().filter_map(child).collect())
            }
            _ => return Err(Errno::NotFolder),
        })
    }

    pub fn metadata(&self, node: &Node) -> Result<Metadata, Errno> {
        let built_in = |file_type| Ok(Metadata::fixed(file_type, 0, BUILT_IN_TIME));
        let file = |bytes: &[u8]| {
            let file = Metadata::fixed(FileType::File, bytes.len() as u64, BUILT_IN_TIME);
            let is_script =
                matches!(node, Node::Packed(PackName::Programs, _)) && bytes.starts_with(b"#!");
            Ok(if is_script || Mark::of(bytes).is_some() { file.executable() } else { file })
        };
        match node {
            Node::Root | Node::Mnt | Node::Devices | Node::Descriptors | Node::Programs => {
                built_in(FileType::Folder)
            }
            Node::Device(_) | Node::Descriptor(_) => built_in(FileType::Device),
            Node::Pipe(_) => built_in(FileType::Pipe),
            Node::Script(bytes) => file(bytes),
            Node::Packed(pack, index) => match self.packed(*pack, *index)? {
                Content::File(bytes) => file(bytes),
                Content::Folder(_) => built_in(FileType::Folder),
            },
            Node::Private(id) => self.workspace.metadata(*id),
            Node::Mounted(mounted) => mounted.metadata(),
        }
    }

    pub fn file_type(&self, node: &Node) -> Result<FileType, Errno> {
        Ok(self.metadata(node)?.file_type)
    }

    /// Reads a regular file.
    pub fn read_at(&mut self, node: &Node, buffer: &mut [u8], offset: u64) -> Result<usize, Fault> {
        match node {
            Node::Private(id) => self.workspace.read_at(*id, buffer, offset),
            Node::Mounted(mounted) => Ok(mounted.read_at(buffer, offset)?),
            Node::Packed(pack, index)
                if let Content::File(bytes) = self.packed(*pack, *index)? =>
            {
                read_from(bytes, buffer, offset)
            }
            Node::Script(bytes) => read_from(bytes, buffer, offset),
            _ => Err(Errno::IsFolder.into()),
        }
    }

    /// For a session to keep open. The bundle `unix` is no part of a saved one, and may change.
    pub fn lasting(&self, node: Node) -> Node {
        match node {
            Node::Packed(pack @ PackName::Programs, index)
                if let Ok(Content::File(bytes)) = self.packed(pack, index) =>
            {
                Node::Script(bytes.into())
            }
            other => other,
        }
    }

    fn private(&self, id: InodeId) -> Node {
        let mounted = self.workspace.mounted(id).map(|mounted| mounted.reached_through(id));
        mounted.map_or(Node::Private(id), Node::Mounted)
    }

    pub(super) fn pack(&self, name: PackName) -> Pack<'_> {
        match name {
            PackName::Library => as_pack(&self.packs.library),
            PackName::Packages => as_pack(&self.packs.packages),
            PackName::Programs => {
                self.programs.as_ref().map_or(Pack(&[]), |it| as_pack(&it.bundle))
            }
        }
    }

    fn packed(&self, pack: PackName, index: u32) -> Result<Content<'_>, Errno> {
        self.pack(pack).entry(index).map(|entry| entry.content).ok_or(Errno::NotFound)
    }
}

fn read_from(bytes: &[u8], buffer: &mut [u8], offset: u64) -> Result<usize, Fault> {
    let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
    Ok(std::io::Read::read(&mut rest.unwrap_or_default(), buffer)?)
}

/// An inode number, with the kind of node in its top bits.
pub fn identity(node: &Node) -> u64 {
    let (kind, number): (u64, u64) = match node {
        Node::Private(id) => (0, *id),
        Node::Root => (1, 0),
        Node::Devices => (1, 1),
        Node::Script(_) => (1, 2),
        Node::Descriptors => (1, 3),
        Node::Programs => (1, 4),
        Node::Mnt => (1, 5),
        Node::Device(device) => (2, *device as u64),
        Node::Descriptor(number) => (8, (*number).into()),
        Node::Packed(PackName::Programs, index) => (7, (*index).into()),
        Node::Packed(pack, index) => (3 + *pack as u64, (*index).into()),
        Node::Mounted(mounted) => (5, mounted.identity() >> 4),
        Node::Pipe(id) => (6, *id),
    };
    kind << 60 | number
}
