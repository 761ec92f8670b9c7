//! The contents of a workspace's files, as numbered files in its private directory.
//!
//! - Assumes: the caller has charged the quota.
//! - Does not trust: that a file is unshared. A copy or a forked child may hold it.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use cap_std::fs::{OpenOptions, OpenOptionsExt};

use super::directory::PrivateDirectory;
use wardian_base::after_children::after_children;
use wardian_base::fork::Moment;
use wardian_base::lock::lock;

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
        let directory = self.directory.clone();
        let name = self.number.to_string();
        let made = self.made;
        // If this process ends first, a later sweep removes it.
        if directory.is_ours() {
            after_children(made, move || _ = directory.dir().remove_file(name));
        }
    }
}

/// One directory for all of a sandbox's sessions, so that none needs a descriptor of its own. It
/// exists while any of them has a file.
#[derive(Clone, Default)]
pub struct SharedDirectory(Arc<Mutex<Weak<PrivateDirectory>>>);

impl SharedDirectory {
    fn get(&self) -> io::Result<Arc<PrivateDirectory>> {
        let mut known = lock(&self.0);
        if let Some(directory) = known.upgrade().filter(|directory| directory.is_usable()) {
            return Ok(directory);
        }
        let directory = Arc::new(PrivateDirectory::create()?);
        *known = Arc::downgrade(&directory);
        Ok(directory)
    }
}

#[derive(Clone)]
enum Home {
    /// Made for the first file.
    Own(Option<Arc<PrivateDirectory>>),
    Shared(SharedDirectory),
}

pub(super) struct Store {
    home: Home,
    handles: Vec<(u64, File)>,
}

impl Default for Store {
    fn default() -> Self {
        Self { home: Home::Own(None), handles: Vec::new() }
    }
}

impl Clone for Store {
    fn clone(&self) -> Self {
        Self { home: self.home.clone(), handles: Vec::new() }
    }
}

impl Store {
    pub fn inside(directory: &SharedDirectory) -> Self {
        Self { home: Home::Shared(directory.clone()), handles: Vec::new() }
    }

    fn directory(&mut self) -> io::Result<Arc<PrivateDirectory>> {
        match &mut self.home {
            Home::Shared(shared) => shared.get(),
            Home::Own(Some(own)) if own.is_ours() => Ok(own.clone()),
            Home::Own(own) => Ok(own.insert(PrivateDirectory::create()?.into()).clone()),
        }
    }

    pub fn create(&mut self, key: Option<u64>) -> io::Result<Arc<Blob>> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let directory = self.directory()?;
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let made = Moment::now();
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
