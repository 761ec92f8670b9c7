//! The files as the host knows them, and what a command has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirEntryExt, MetadataExt};

use crate::events::Events;
use crate::files::as_path;
use crate::frame::{self, Kind};
use crate::port::Outbox;

type Bytes = Vec<u8>;

pub struct Known {
    events: Events,
    nodes: BTreeMap<u64, Node>,
    /// Only a session keeps `/tmp`, symbolic links, modes and times.
    is_in_session: bool,
}

#[derive(Default)]
struct Node {
    paths: BTreeSet<Bytes>,
    /// Of a folder: each name's inode.
    children: Option<BTreeMap<Bytes, u64>>,
    size: u64,
    times: [i64; 4],
}

fn times(of: &Metadata) -> [i64; 4] {
    [of.mtime(), of.mtime_nsec(), of.ctime(), of.ctime_nsec()]
}

fn join(folder: &[u8], name: &[u8]) -> Bytes {
    [folder, b"/", name].concat()
}

fn list(folder: &[u8]) -> io::Result<BTreeMap<Bytes, u64>> {
    let named = |entry: fs::DirEntry| (entry.file_name().into_vec(), entry.ino());
    fs::read_dir(as_path(folder))?.map(|entry| entry.map(named)).collect()
}

/// One pass over the changes.
struct Comparison<'a, 'port> {
    known: &'a mut Known,
    out: &'a mut Outbox<'port>,
    /// Names that the host lacks, each with its folder.
    added: Vec<(u64, Bytes)>,
    /// Inodes whose mode and time it is to be told at the end, since the other changes move a time.
    touched: BTreeSet<u64>,
}

impl Known {
    pub fn new() -> io::Result<Self> {
        Ok(Self { events: Events::new()?, nodes: BTreeMap::new(), is_in_session: false })
    }

    /// For a file system that is new and empty.
    pub fn start(&mut self, is_in_session: bool) -> io::Result<()> {
        self.nodes = BTreeMap::new();
        self.is_in_session = is_in_session;
        for root in [frame::WORK].into_iter().chain(is_in_session.then_some(frame::SCRATCH)) {
            let paths = [root.into()].into();
            let children = Some(BTreeMap::new());
            self.nodes
                .insert(fs::metadata(root)?.ino(), Node { paths, children, ..Node::default() });
        }
        self.events.subscribe()
    }

    /// What frees space goes first, so that the host's quota holds at every step.
    pub fn send_changes(&mut self, out: &mut Outbox<'_>) -> io::Result<()> {
        let mut touched = self.events.take()?;
        if touched.has_overflowed {
            for (inode, node) in &self.nodes {
                let found = node.paths.first().and_then(|it| as_path(it).symlink_metadata().ok());
                let is_same =
                    found.is_some_and(|it| (it.len(), times(&it)) == (node.size, node.times));
                if !is_same || node.children.is_some() {
                    touched.inodes.insert(*inode, true);
                }
            }
        }
        let added = Vec::new();
        let all = touched.inodes.keys().copied().collect();
        let mut comparison = Comparison { known: self, out, added, touched: all };
        comparison.compare_folders()?;
        comparison.send_written(touched.inodes.iter().filter(|it| *it.1).map(|it| *it.0))?;
        while let Some((folder, path)) = comparison.added.pop() {
            comparison.send_new(folder, path)?;
        }
        comparison.send_attributes()
    }

    /// `None` once it has no name that the host knows.
    fn path_of(&self, inode: u64) -> Option<Bytes> {
        self.nodes.get(&inode)?.paths.first().cloned()
    }

    fn children_of(&mut self, inode: u64) -> Option<&mut BTreeMap<Bytes, u64>> {
        self.nodes.get_mut(&inode)?.children.as_mut()
    }

    fn forget(&mut self, inode: u64, path: &[u8]) {
        let Some(node) = self.nodes.get_mut(&inode) else { return };
        node.paths.remove(path);
        if node.paths.is_empty() {
            let children = self.nodes.remove(&inode).and_then(|node| node.children);
            for (name, child) in children.into_iter().flatten() {
                self.forget(child, &join(path, &name));
            }
        }
    }
}

impl Comparison<'_, '_> {
    /// A folder comes before those in it, so one that is still known is still at its path.
    fn compare_folders(&mut self) -> io::Result<()> {
        let known = &mut *self.known;
        let mut folder = |inode: &u64| {
            known.children_of(*inode)?;
            Some((known.path_of(*inode)?, *inode))
        };
        let folders: BTreeMap<_, _> = self.touched.iter().filter_map(&mut folder).collect();
        for (path, inode) in folders {
            let Some(children) = self.known.children_of(inode) else { continue };
            let mut now = list(&path)?;
            let is_gone = |name: &Bytes, child: &mut u64| match now.get(name) {
                Some(same) if same == child => now.remove(name).is_none(),
                _ => true,
            };
            for (name, child) in children.extract_if(.., is_gone).collect::<Vec<_>>() {
                self.out.send(Kind::Removed, &join(&path, &name))?;
                self.known.forget(child, &join(&path, &name));
            }
            self.added.extend(now.keys().rev().map(|name| (inode, join(&path, name))));
        }
        Ok(())
    }

    fn send_written(&mut self, inodes: impl Iterator<Item = u64>) -> io::Result<()> {
        let mut written = Vec::new();
        for inode in inodes {
            let Some(path) = self.known.path_of(inode) else { continue };
            let found = as_path(&path).symlink_metadata()?;
            let growth = i128::from(found.len()) - i128::from(self.known.nodes[&inode].size);
            written.extend(found.is_file().then_some((growth, path)));
        }
        written.sort();
        written.iter().try_for_each(|(_, path)| self.send_file(path))
    }

    fn send_file(&mut self, path: &[u8]) -> io::Result<()> {
        self.out.send(Kind::File, path)?;
        self.out.send_data(|| File::open(as_path(path)))
    }

    fn send_new(&mut self, folder: u64, path: Bytes) -> io::Result<()> {
        let found = as_path(&path).symlink_metadata()?;
        let inode = found.ino();
        if let Some(original) = self.known.path_of(inode) {
            self.out.send(Kind::HardLink, &frame::write_pair([&path, &original]))?;
        } else if found.is_dir() {
            self.out.send(Kind::Folder, &path)?;
            self.added.extend(list(&path)?.keys().rev().map(|name| (inode, join(&path, name))));
        } else if found.is_file() {
            self.send_file(&path)?;
        } else if found.is_symlink() && self.known.is_in_session {
            let target = fs::read_link(as_path(&path))?.into_os_string().into_vec();
            self.out.send(Kind::SymbolicLink, &frame::write_pair([&path, &target]))?;
        } else {
            // The host has no pipes or sockets, so a machine that goes on must not either.
            return fs::remove_file(as_path(&path));
        }
        let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
        self.known.children_of(folder).map(|children| children.insert(name.into(), inode));
        let node = self.known.nodes.entry(inode).or_default();
        node.children = found.is_dir().then(BTreeMap::new);
        node.paths.insert(path);
        self.touched.insert(inode);
        Ok(())
    }

    fn send_attributes(self) -> io::Result<()> {
        for inode in self.touched {
            let Some(node) = self.known.nodes.get_mut(&inode) else { continue };
            let Some(path) = node.paths.first() else { continue };
            let found = as_path(path).symlink_metadata()?;
            node.size = found.len();
            node.times = times(&found);
            let mode = if found.is_symlink() { frame::NO_MODE } else { found.mode().into() };
            let time = i128::from(found.mtime()) * 1_000_000_000 + i128::from(found.mtime_nsec());
            let numbers = frame::write_numbers(&[mode, time.clamp(0, u64::MAX.into()) as u64]);
            if self.known.is_in_session {
                self.out.send(Kind::Attributes, &[&numbers[..], path].concat())?;
            }
        }
        Ok(())
    }
}
