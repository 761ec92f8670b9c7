//! Files as the application and the tools reach them: by the guest's paths, with no guest.
//!
//! - Assumes: after an error, the caller drops the tree that it was changing.
//! - Does not trust: paths, the guest's links, and how much a mount holds.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;

use super::fault::Errno;
use super::lookup::{LastLink, Location};
use super::metadata::{FileType, Permission, Timestamp};
use super::tree::{Node, Tree};
use super::workspace::{InodeId, SCRATCH, WORK, Workspace, about};
use wardian_base::{Error, ErrorKind, Result};
use wardian_data::split_name;

const NAMES_OF_WORK: [&str; 3] = ["/work", "/workspace", "/mnt/data"];
const OUTSIDE: &str = "it is outside the working directory and /tmp";
/// Each path of a listing repeats the names of all its folders.
const MOST_PATH_BYTES: usize = 8 << 20;
const MOST_MOUNTED_ENTRIES: usize = 10_000;

/// A file of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileInfo {
    /// Relative to the working directory, or else below `/tmp`.
    pub path: String,
    /// In bytes.
    pub size: u64,
}

/// The files in a folder and below it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// Sorted by path.
    pub files: Vec<FileInfo>,
    /// Whether the deepest are left out, since there are too many.
    pub truncated: bool,
    /// The folders that were passed over on request.
    #[serde(skip)]
    pub skipped: Vec<String>,
}

/// A file as it was when it was opened, unless it is a mounted one.
pub struct FileReader {
    tree: Tree,
    node: Node,
    size: u64,
    offset: u64,
}

/// A file that is filled in a copy of the workspace, and so within its quotas.
pub struct NewFile {
    path: String,
    workspace: Workspace,
    id: InodeId,
    now: Timestamp,
}

fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    (rest.is_empty() || rest.starts_with('/')).then(|| rest.trim_start_matches('/'))
}

/// Makes a path relative, if it is in the working directory under any of its names.
pub fn in_working_directory(path: &str) -> &str {
    NAMES_OF_WORK.iter().find_map(|name| below(name, path)).unwrap_or(path)
}

fn split_top(path: &str) -> Result<(InodeId, &str)> {
    match (below("/tmp", path), in_working_directory(path)) {
        (Some(rest), _) => Ok((SCRATCH, rest)),
        (None, rest) if rest.starts_with('/') => Err(Error::file_refused(OUTSIDE)),
        (None, rest) => Ok((WORK, rest)),
    }
}

fn explain(errno: Errno) -> Error {
    match errno {
        Errno::NotFound | Errno::NotFolder => {
            Error::new(ErrorKind::FileNotFound, "there is no such file")
        }
        Errno::IsFolder => Error::file_refused("it is a folder"),
        Errno::Access => Error::file_refused("its mode, or that of its folder, forbids it"),
        Errno::ReadOnly => Error::file_refused("it is read-only"),
        Errno::Loop => Error::file_refused("its links form a loop"),
        _ => Error::file_refused("it is not a regular file"),
    }
}

impl Tree {
    fn locate_path(&self, path: &str, last: LastLink) -> Result<Location> {
        let (top, rest) = split_top(path)?;
        let rest = rest.trim_end_matches('/');
        if !matches!(rest, "" | ".") {
            split_name(rest).map_err(Error::file_refused)?;
        }
        self.locate(&Node::Private(top), &format!("./{rest}"), last).map_err(explain)
    }

    fn node_at(&self, path: &str) -> Result<Node> {
        match self.at(&self.locate_path(path, LastLink::Follow)?).map_err(explain)? {
            node @ (Node::Private(_) | Node::Mounted(_)) => Ok(node),
            _ => Err(Error::file_refused(OUTSIDE)),
        }
    }

    pub fn has_folder(&self, path: &str) -> bool {
        self.node_at(path).is_ok_and(|node| self.file_type(&node) == Ok(FileType::Folder))
    }

    pub fn open_file(&self, path: &str) -> Result<FileReader> {
        let open = || {
            let node = self.node_at(path)?;
            let found = self.metadata(&node).map_err(explain)?;
            match found.file_type {
                FileType::File => found.require(Permission::Read).map_err(explain)?,
                FileType::Folder => return Err(explain(Errno::IsFolder)),
                _ => return Err(explain(Errno::Invalid)),
            }
            Ok(FileReader { tree: self.clone(), node, size: found.size, offset: 0 })
        };
        open().map_err(about("read", path))
    }

    /// A link is followed, as by a program that writes to it.
    fn destination(&self, path: &str) -> Result<(InodeId, String)> {
        let (top, rest) = split_top(path)?;
        split_name(rest).map_err(Error::file_refused)?;
        if rest.ends_with("/.") {
            return Err(explain(Errno::IsFolder));
        }
        match self.locate_path(path, LastLink::Follow) {
            Ok(Location { folder: Node::Private(id), name: Some(name), .. }) => {
                Ok((id, name.into()))
            }
            _ => Ok((top, rest.into())),
        }
    }

    pub fn new_file(&self, path: &str, now: Timestamp) -> Result<NewFile> {
        let start = || {
            let (folder, name) = self.destination(path)?;
            let mut workspace = self.workspace.clone();
            let id = workspace.put_empty((folder, &name), now)?;
            Ok(NewFile { path: path.into(), workspace, id, now })
        };
        start().map_err(about("write", path))
    }

    /// The tree may have changed since the file was begun.
    pub fn put_file(&mut self, file: &NewFile, now: Timestamp) -> Result<()> {
        let put = self.destination(&file.path).and_then(|(folder, name)| {
            self.workspace.put_from((folder, &name), (&file.workspace, file.id), now)
        });
        put.map_err(about("write", &file.path))
    }

    /// A link is removed itself.
    pub fn remove_file(&mut self, path: &str, now: Timestamp) -> Result<()> {
        let removed = self.locate_path(path, LastLink::Keep).and_then(|found| match found {
            Location { folder: Node::Private(folder), name: Some(name), .. } => {
                self.workspace.remove(folder, &name, false, now).map_err(explain)
            }
            Location { name: None, .. } => Err(explain(Errno::IsFolder)),
            _ => Err(explain(Errno::ReadOnly)),
        });
        removed.map_err(about("remove", path))
    }

    /// Links are not listed, and folders of the name `skipped` not entered.
    pub fn files_below(&self, path: &str, skipped: Option<&str>) -> Result<Listing> {
        let start = self.node_at(path).map_err(about("list", path))?;
        if self.file_type(&start) != Ok(FileType::Folder) {
            return Err(about("list", path)(Error::file_refused("it is not a folder")));
        }
        let prefix = match in_working_directory(path).trim_end_matches('/') {
            "" | "." => String::new(),
            folder => format!("{folder}/"),
        };
        let mut listing = Listing::default();
        listing.truncated = self.walk((prefix, start), skipped, &mut listing).is_none();
        listing.files.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(listing)
    }

    /// Breadth first. `None` if it has stopped at a bound.
    fn walk(&self, start: (String, Node), skipped: Option<&str>, into: &mut Listing) -> Option<()> {
        let mut folders = VecDeque::from([start]);
        let mut path_bytes_left = MOST_PATH_BYTES;
        let mut mounted_left = MOST_MOUNTED_ENTRIES;
        while let Some((prefix, folder)) = folders.pop_front() {
            for name in self.names_in(&folder) {
                let path = format!("{prefix}{name}");
                path_bytes_left = path_bytes_left.checked_sub(path.len())?;
                mounted_left =
                    mounted_left.checked_sub(matches!(folder, Node::Mounted(_)).into())?;
                let Ok(node) = self.child(&folder, &name) else { continue };
                let Ok(found) = self.metadata(&node) else { continue };
                match found.file_type {
                    FileType::Folder if Some(&*name) == skipped => into.skipped.push(path),
                    FileType::Folder => folders.push_back((path + "/", node)),
                    FileType::File => into.files.push(FileInfo { path, size: found.size }),
                    _ => {}
                }
            }
        }
        Some(())
    }

    fn names_in(&self, folder: &Node) -> Vec<String> {
        match folder {
            Node::Private(id) => {
                let children = self.workspace.children(*id).into_iter().flatten();
                children.map(|(name, _)| name.to_string()).collect()
            }
            Node::Mounted(mounted) => mounted.list().unwrap_or_default(),
            _ => Vec::new(),
        }
    }
}

impl Listing {
    /// All the files, or an error if some are left out.
    pub fn whole(self) -> Result<Vec<FileInfo>> {
        match self.truncated {
            true => {
                Err(Error::file_refused("there are too many files to list at once; list a folder"))
            }
            false => Ok(self.files),
        }
    }
}

impl NewFile {
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn require_room(&self, bytes: u64) -> Result<()> {
        self.workspace.require_room(bytes).map_err(about("write", &self.path))
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.workspace.append(self.id, bytes, self.now).map_err(about("write", &self.path))
    }

    /// `observe` sees each piece.
    pub fn append_copy_of(&mut self, source: &Path, observe: impl FnMut(&[u8])) -> Result<()> {
        let copied = self.workspace.copy_in(self.id, source, self.now, observe);
        copied.map_err(about("write", &self.path))
    }
}

impl FileReader {
    /// In bytes.
    pub fn size(&self) -> u64 {
        self.size
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.size - self.offset).min(buffer.len() as u64) as usize;
        let count = self.tree.read_at(&self.node, &mut buffer[..wanted], self.offset)?;
        if count == 0 && wanted > 0 {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the mounted file has shrunk",
            ));
        }
        self.offset += count as u64;
        Ok(count)
    }
}

impl std::fmt::Debug for FileReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FileReader").field("size", &self.size).finish_non_exhaustive()
    }
}
