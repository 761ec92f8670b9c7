//! Files on their way into a workspace and out of it.
//!
//! - Assumes: a path of the host comes from the application.
//! - Does not trust: names, sizes, and that such a path is a regular file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::mount::Mounted;
use super::{InodeId, InodeKind, Timestamp, WORK, Workspace};
use crate::fault::{Errno, Fault};
use crate::metadata::{FileType, Metadata};
use wardian_base::executor::yield_now;
use wardian_base::units::format_size;
use wardian_base::workers::{blocking_step, sized_step};
use wardian_base::{Error, ErrorKind, Result, headroom};
use wardian_data::{InputFile, LONGEST_NAME, split_name};

/// Reading or hashing this much takes about a millisecond.
pub const BYTES_PER_STEP: usize = 1 << 20;
const READ: &str = "read a file of the workspace";
const EMPTY_FILE: InodeKind = InodeKind::File { size: 0, blob: None };

/// A folder, and a path below it whose own folders need not exist yet.
pub type Destination<'a> = (InodeId, &'a str);

/// Says which file an error is about, unless the host has failed.
pub(crate) fn about(verb: &str, name: &str) -> impl FnOnce(Error) -> Error {
    move |error| {
        if !error.kind().is_about_a_file() {
            return error;
        }
        let shown: String = name.chars().take(LONGEST_NAME).collect();
        Error::new(error.kind(), format!("cannot {verb} {shown:?}: {error}"))
    }
}

impl Workspace {
    /// Puts a file in the working directory, over any earlier one of that name.
    pub fn add(
        &mut self,
        name: &str,
        file: &InputFile,
        mount_roots: &[PathBuf],
        now: Timestamp,
    ) -> Result<()> {
        self.try_add((WORK, name), file, mount_roots, now).map_err(about("add the file", name))
    }

    fn try_add(
        &mut self,
        place: Destination<'_>,
        file: &InputFile,
        mount_roots: &[PathBuf],
        now: Timestamp,
    ) -> Result<()> {
        match file {
            InputFile::Bytes(bytes) => {
                let id = self.put(place, EMPTY_FILE, now)?;
                sized_step(bytes.len() as u64, || self.append(id, bytes, now))
            }
            InputFile::Copied(path) => {
                let id = self.put(place, EMPTY_FILE, now)?;
                blocking_step(|| self.copy_in(id, path, now, |_| {}))
            }
            InputFile::Mounted(path) => {
                let mounted = Mounted::open(path, mount_roots).map_err(Error::file_refused)?;
                self.put(place, InodeKind::Mount(mounted), now).map(drop)
            }
        }
    }

    pub(crate) fn put_empty(&mut self, place: Destination<'_>, now: Timestamp) -> Result<InodeId> {
        self.put(place, EMPTY_FILE, now)
    }

    /// The file `id` of a copy of this workspace. Its bytes are shared, and not copied.
    pub(crate) fn put_from(
        &mut self,
        place: Destination<'_>,
        (other, id): (&Self, InodeId),
        now: Timestamp,
    ) -> Result<()> {
        let kind = other.inode(id).map_err(|errno| self.explain(errno.into()))?.kind.clone();
        self.put(place, kind, now).map(drop)
    }

    fn put(
        &mut self,
        (top, name): Destination<'_>,
        kind: InodeKind,
        now: Timestamp,
    ) -> Result<InodeId> {
        let mut parts = split_name(name).map_err(Error::file_refused)?;
        let last = parts.pop().unwrap_or_default();
        self.replace(top, &parts, last, kind, now).map_err(|errno| self.explain(errno.into()))
    }

    fn replace(
        &mut self,
        top: InodeId,
        folders: &[&str],
        last: &str,
        kind: InodeKind,
        now: Timestamp,
    ) -> Result<InodeId, Errno> {
        let mut folder = top;
        for name in folders {
            folder = self.child(folder, name).or_else(|_| self.create_folder(folder, name, now))?;
        }
        let earlier = self.child(folder, last).and_then(|id| self.metadata(id));
        match self.remove(folder, last, false, now) {
            Ok(()) | Err(Errno::NotFound) => {}
            Err(Errno::ReadOnly) => return Err(Errno::Exists),
            Err(other) => return Err(other),
        }
        let id = self.create(folder, last, kind, now)?;
        // A script that is written again can still be run.
        if let Ok(Metadata { file_type: FileType::File, mode, .. }) = earlier {
            self.set_mode(id, mode)?;
        }
        Ok(id)
    }

    pub(crate) fn append(&mut self, id: InodeId, bytes: &[u8], now: Timestamp) -> Result<()> {
        let end = self.metadata(id).map_or(0, |found| found.size);
        self.write_at(id, bytes, end, now).map_err(|fault| self.explain(fault))
    }

    /// So that a file whose size is known can be refused before it is read.
    pub(crate) fn require_room(&self, bytes: u64) -> Result<()> {
        if bytes > self.quota.bytes - self.bytes {
            return Err(self.explain(Errno::NoSpace.into()));
        }
        Ok(())
    }

    pub(crate) fn copy_in(
        &mut self,
        id: InodeId,
        path: &Path,
        now: Timestamp,
        mut observe: impl FnMut(&[u8]),
    ) -> Result<()> {
        let unreadable = |why: io::Error| Error::file_refused(format!("it cannot be read: {why}"));
        let found = path.symlink_metadata().map_err(unreadable)?;
        if !found.is_file() {
            let kind =
                if found.is_symlink() { "a link; name its target" } else { "not a regular file" };
            return Err(Error::file_refused(format!("its source is {kind}")));
        }
        self.require_room(found.len())?;
        let flags = rustix::fs::OFlags::NOFOLLOW
            | rustix::fs::OFlags::NONBLOCK
            | rustix::fs::OFlags::CLOEXEC;
        let opened = rustix::fs::open(path, flags, rustix::fs::Mode::empty());
        let mut source = File::from(opened.map_err(|error| unreadable(error.into()))?);
        let mut buffer = vec![0; 128 << 10];
        loop {
            let count = source.read(&mut buffer).map_err(unreadable)?;
            if count == 0 {
                return Ok(());
            }
            self.append(id, &buffer[..count], now)?;
            observe(&buffer[..count]);
        }
    }

    fn explain(&self, fault: Fault) -> Error {
        let quota = self.quota;
        match fault {
            Fault::Host(cause) => Error::io("fill the workspace")(cause),
            Fault::Guest(Errno::ReadOnly) => Error::file_refused("the policy grants no workspace"),
            Fault::Guest(Errno::NoSpace) => {
                let why = format!(
                    "it does not fit the policy's workspace.size ({}), workspace.entries ({}) or \
                     workspace.depth ({})",
                    format_size(quota.bytes),
                    quota.entries,
                    quota.depth
                );
                Error::new(ErrorKind::WorkspaceFull, why)
            }
            Fault::Guest(_) => Error::file_refused(
                "its name is taken by a folder or a mount, or runs through a file or a link",
            ),
        }
    }

    /// From here on, changes count as the run's own.
    pub fn start_run(&mut self) {
        self.generation += 1;
    }

    /// The folder below `root` that holds, or would hold, `path`, and its last name. No link is followed.
    pub fn place_of<'p>(&self, root: InodeId, path: &'p str) -> Result<(InodeId, &'p str), Errno> {
        let mut parts = split_name(path).map_err(|_| Errno::Invalid)?;
        let name = parts.pop().unwrap_or_default();
        Ok((parts.into_iter().try_fold(root, |id, part| self.child(id, part))?, name))
    }

    /// What `name` stands for in the working directory.
    pub fn find(&self, name: &str) -> Option<InodeId> {
        self.place_of(WORK, name)
            .and_then(|(folder, name)| self.child(folder, name))
            .ok()
            .filter(|id| !matches!(self.inodes[id].kind, InodeKind::Link(_) | InodeKind::Pipe))
    }

    pub fn read_whole(&mut self, id: InodeId) -> io::Result<Vec<u8>> {
        let mut content = self.buffer_for(id).map_err(io::Error::other)?;
        sized_step(content.len() as u64, || self.fill(id, &mut content, 0)).map(|()| content)
    }

    /// The same, but other tasks run in between.
    pub async fn read_in_steps(&mut self, id: InodeId) -> Result<Vec<u8>> {
        let mut content = self.buffer_for(id)?;
        for (index, step) in content.chunks_mut(BYTES_PER_STEP).enumerate() {
            self.fill(id, step, index * BYTES_PER_STEP).map_err(Error::io(READ))?;
            yield_now().await;
        }
        Ok(content)
    }

    fn buffer_for(&self, id: InodeId) -> Result<Vec<u8>> {
        let size = self.metadata(id).map_or(0, |found| found.size) as usize;
        // Small files add up, and the application makes a copy of its own.
        headroom::require((3 * size).max(headroom::SMALLEST_CHECKED), READ)?;
        Ok(vec![0; size])
    }

    fn fill(&mut self, id: InodeId, buffer: &mut [u8], offset: usize) -> io::Result<()> {
        self.read_at(id, buffer, offset as u64).map(drop).map_err(io::Error::from)
    }
}
