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
use wardian_base::executor::yield_now;
use wardian_base::units::format_size;
use wardian_base::workers::{blocking_step, sized_step};
use wardian_base::{Error, headroom};
use wardian_data::{InputFile, LONGEST_NAME, split_name};

/// Reading or hashing this much takes about a millisecond.
pub const BYTES_PER_STEP: usize = 1 << 20;
const READ: &str = "read a file of the workspace";

/// Why a file did not go in.
pub enum Refusal {
    /// In words for the caller.
    Request(String),
    Host(io::Error),
}

impl Workspace {
    /// Puts a file in, over any earlier one of that name, and returns its id.
    pub fn add(
        &mut self,
        name: &str,
        file: &InputFile,
        mount_roots: &[PathBuf],
        now: Timestamp,
    ) -> Result<InodeId, Refusal> {
        self.try_add(name, file, mount_roots, now).map_err(|refusal| match refusal {
            Refusal::Request(why) => {
                let shown: String = name.chars().take(LONGEST_NAME).collect();
                Refusal::Request(format!("cannot add the file {shown:?}: {why}"))
            }
            host => host,
        })
    }

    fn try_add(
        &mut self,
        name: &str,
        file: &InputFile,
        mount_roots: &[PathBuf],
        now: Timestamp,
    ) -> Result<InodeId, Refusal> {
        let mut parts = split_name(name).map_err(|why| Refusal::Request(why.into()))?;
        let last = parts.pop().unwrap_or_default();
        let mode = self.find(name).and_then(|earlier| Some(self.inodes.get(&earlier)?.mode));
        let placed = self.make_way(&parts, last, now);
        let folder = placed.map_err(|errno| self.explain(errno.into()))?;
        let kind = match file {
            InputFile::Mounted(path) => {
                InodeKind::Mount(Mounted::open(path, mount_roots).map_err(Refusal::Request)?)
            }
            _ => InodeKind::File { size: 0, blob: None },
        };
        let id =
            self.create(folder, last, kind, now).map_err(|errno| self.explain(errno.into()))?;
        // A script that is written again can still be run.
        if let Some(mode) = mode {
            _ = self.set_mode(id, mode);
        }
        match file {
            InputFile::Bytes(bytes) => {
                let written = sized_step(bytes.len() as u64, || self.write_at(id, bytes, 0, now));
                written.map_err(|fault| self.explain(fault))?
            }
            InputFile::Copied(path) => blocking_step(|| self.copy_in(id, path, now))?,
            InputFile::Mounted(_) => {}
        }
        Ok(id)
    }

    /// Makes the folders of a path, and frees its last name.
    fn make_way(&mut self, folders: &[&str], last: &str, now: Timestamp) -> Result<InodeId, Errno> {
        let mut folder = WORK;
        for name in folders {
            folder = self.child(folder, name).or_else(|_| self.create_folder(folder, name, now))?;
        }
        match self.remove(folder, last, false, now) {
            Ok(()) | Err(Errno::NotFound) => Ok(folder),
            Err(Errno::ReadOnly) => Err(Errno::Exists),
            Err(other) => Err(other),
        }
    }

    fn copy_in(&mut self, id: InodeId, path: &Path, now: Timestamp) -> Result<(), Refusal> {
        let unreadable = |error: io::Error| Refusal::Request(format!("it cannot be read: {error}"));
        let found = path.symlink_metadata().map_err(unreadable)?;
        if !found.is_file() {
            let kind =
                if found.is_symlink() { "a link; name its target" } else { "not a regular file" };
            return Err(Refusal::Request(format!("its source is {kind}")));
        }
        if found.len() > self.quota.bytes - self.bytes {
            return Err(self.explain(Errno::NoSpace.into()));
        }
        let flags = rustix::fs::OFlags::NOFOLLOW
            | rustix::fs::OFlags::NONBLOCK
            | rustix::fs::OFlags::CLOEXEC;
        let opened = rustix::fs::open(path, flags, rustix::fs::Mode::empty());
        let mut source = File::from(opened.map_err(|error| unreadable(error.into()))?);
        let (mut buffer, mut offset) = (vec![0; 128 << 10], 0);
        loop {
            let count = source.read(&mut buffer).map_err(unreadable)?;
            if count == 0 {
                return Ok(());
            }
            self.write_at(id, &buffer[..count], offset, now)
                .map_err(|fault| self.explain(fault))?;
            offset += count as u64;
        }
    }

    fn explain(&self, fault: Fault) -> Refusal {
        let quota = self.quota;
        Refusal::Request(match fault {
            Fault::Host(error) => return Refusal::Host(error),
            Fault::Guest(Errno::ReadOnly) => "the policy grants no workspace".into(),
            Fault::Guest(Errno::NoSpace) => format!(
                "it does not fit the policy's workspace.size ({}), workspace.entries ({}) or \
                 workspace.depth ({})",
                format_size(quota.bytes),
                quota.entries,
                quota.depth
            ),
            Fault::Guest(_) => {
                "its name is taken by a folder or a mount, or runs through a file or a link".into()
            }
        })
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
    pub async fn read_in_steps(&mut self, id: InodeId) -> wardian_base::Result<Vec<u8>> {
        let mut content = self.buffer_for(id)?;
        for (index, step) in content.chunks_mut(BYTES_PER_STEP).enumerate() {
            self.fill(id, step, index * BYTES_PER_STEP).map_err(Error::io(READ))?;
            yield_now().await;
        }
        Ok(content)
    }

    fn buffer_for(&self, id: InodeId) -> wardian_base::Result<Vec<u8>> {
        let size = self.metadata(id).map_or(0, |found| found.size) as usize;
        // Small files add up, and the application makes a copy of its own.
        headroom::require((3 * size).max(headroom::SMALLEST_CHECKED), READ)?;
        Ok(vec![0; size])
    }

    fn fill(&mut self, id: InodeId, buffer: &mut [u8], offset: usize) -> io::Result<()> {
        self.read_at(id, buffer, offset as u64).map(drop).map_err(io::Error::from)
    }
}
