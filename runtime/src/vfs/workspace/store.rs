//! The contents of a workspace's files, as numbered files in its private directory.
//!
//! - Assumes: the caller has charged the quota.
//! - Does not trust: that a file is unshared. A copy or a forked child may hold it.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cap_std::fs::{OpenOptions, OpenOptionsExt};

use super::directory::PrivateDirectory;
use crate::base::after_children::after_children;
use crate::base::fork::Moment;

/// However many files a guest opens, the host holds at most this many descriptors for them.
const OPEN_HANDLES: usize = 4;

/// One file's bytes. Copies of a workspace share it until one of them writes.
#[derive(Debug)]
pub(super) struct Blob {
    directory: Arc<PrivateDirectory>,
    number: u64,
    /// Names these bytes in a saved session, and so must not repeat in another process.
    pub key: u64,
    made: Moment,
}

impl Drop for Blob {
    fn drop(&mut self) {
        let (directory, name, made) = (self.directory.clone(), self.number.to_string(), self.made);
        // If this process ends first, a later sweep removes it.
        if directory.is_ours() {
            after_children(made, move || _ = directory.dir().remove_file(name));
        }
    }
}

#[derive(Default)]
pub(super) struct Store {
    directory: Option<Arc<PrivateDirectory>>,
    handles: Vec<(u64, File)>,
}

impl Clone for Store {
    fn clone(&self) -> Self {
        Self { directory: self.directory.clone(), handles: Vec::new() }
    }
}

impl Store {
    /// The first call makes the directory.
    pub fn create(&mut self, key: Option<u64>) -> io::Result<Arc<Blob>> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let directory = match self.directory.take().filter(|directory| directory.is_ours()) {
            Some(directory) => directory,
            None => Arc::new(PrivateDirectory::create()?),
        };
        self.directory = Some(directory.clone());
        let (number, made) = (NEXT_NUMBER.fetch_add(1, Ordering::Relaxed), Moment::now());
        let key = key.unwrap_or_else(|| RandomState::new().hash_one(number));
        let blob = Blob { directory, number, key, made };
        self.open(&blob, true)?;
        Ok(Arc::new(blob))
    }

    pub fn file(&mut self, blob: &Blob) -> io::Result<&File> {
        self.open(blob, false)
    }

    /// Whether writing to `blob` could be seen by no other workspace, here or in a forked child.
    pub fn is_exclusive(blob: &Arc<Blob>) -> bool {
        Arc::strong_count(blob) == 1 && blob.directory.is_ours() && !blob.made.has_living_children()
    }

    /// Closes the handle too, since an open one would keep the bytes on the disk.
    pub fn discard(&mut self, blob: Arc<Blob>) {
        self.handles.retain(|(number, _)| *number != blob.number);
    }

    pub fn close_handles(&mut self) {
        self.handles.clear();
    }

    fn open(&mut self, blob: &Blob, create: bool) -> io::Result<&File> {
        let handle = match self.handles.iter().position(|(number, _)| *number == blob.number) {
            Some(index) => self.handles.remove(index),
            None => {
                self.handles.truncate(OPEN_HANDLES - 1);
                let mut options = OpenOptions::new();
                options.read(true).write(true).create_new(create).mode(0o600);
                let file = blob.directory.dir().open_with(blob.number.to_string(), &options)?;
                (blob.number, file.into_std())
            }
        };
        self.handles.insert(0, handle);
        Ok(&self.handles[0].1)
    }
}
