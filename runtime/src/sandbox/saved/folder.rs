//! The state folder, and the guests that it keeps for sessions that were saved without theirs.
//!
//! - Assumes: only the operator's processes write there, and they replace files or append to them.
//! - Does not trust: that a file is whole.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use wardian_base::mapped::{Mmap, map_own_file};

use super::guest::read_manifest;
use crate::sandbox::interpreter::Interpreter;
use crate::sandbox::shared::StateFolder;
use wardian_base::{Error, Result};
use wardian_run::records::{SectionKind, index_to_the_damage};

pub(super) const UNFINISHED: &str = "unfinished-";
pub(super) const SESSION: &str = "session";

/// A guest that a state folder keeps.
pub struct StoredGuest {
    /// Its name.
    pub digest: String,
    /// The size of its file.
    pub bytes: u64,
    /// How many of the folder's own sessions need it.
    pub sessions: usize,
}

pub(super) fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

pub(super) fn map(path: &Path) -> io::Result<Mmap> {
    map_own_file(&File::open(path)?)
}

pub(super) fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

/// Gives a file that is on the disk whole, and has no name of its own yet.
pub(super) fn write_aside(
    folder: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    let file = NamedTempFile::with_prefix_in(UNFINISHED, folder)?;
    let mut to = BufWriter::new(file.as_file());
    write(&mut to)?;
    to.into_inner()?.sync_data()?;
    Ok(file)
}

impl StateFolder {
    /// Makes it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        let unusable =
            |why| Error::config(format!("cannot use the state folder {}: {why}", path.display()));
        let folder = Self(std::path::absolute(path).map_err(unusable)?);
        for part in [folder.guests_folder(), folder.sessions_folder(), folder.locks_folder()] {
            make_private(&part).map_err(unusable)?;
        }
        Ok(folder)
    }

    fn guests_folder(&self) -> PathBuf {
        self.0.join("guests")
    }

    pub(super) fn sessions_folder(&self) -> PathBuf {
        self.0.join("sessions")
    }

    pub(super) fn locks_folder(&self) -> PathBuf {
        self.0.join("locks")
    }

    pub(crate) fn keep_guest(&self, interpreter: &Interpreter) -> Result<()> {
        let folder = self.guests_folder();
        let digest = &interpreter.manifest()?.digest;
        let keep = || {
            // Whoever holds the lock knows that an unfinished file's writer is dead.
            let lock = File::open(&folder)?;
            lock.lock()?;
            if !folder.join(digest).exists() {
                remove_unfinished(&folder)?;
                let write = |to: &mut BufWriter<&File>| {
                    interpreter.start_file(to, true)?.record(SectionKind::End, 0, &[])
                };
                write_aside(&folder, write)?.persist(folder.join(digest))?;
            }
            lock.sync_all().and(lock.unlock())
        };
        if folder.join(digest).exists() {
            Ok(())
        } else {
            keep().map_err(Error::io("keep the guest in the state folder"))
        }
    }

    /// `digest` is hexadecimal.
    pub(super) fn open_guest(&self, digest: &str) -> Result<Option<Mmap>> {
        match map(&self.guests_folder().join(digest)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).map_err(Error::io("read a guest in the state folder")),
        }
    }

    /// Sorted by digest.
    pub fn guests(&self) -> Result<Vec<StoredGuest>> {
        let list = || {
            let mut needed = Vec::new();
            for caller in files_in(&self.sessions_folder())?.iter().filter(|it| it.is_dir()) {
                let sessions = files_in(caller)?
                    .into_iter()
                    .filter(|it| it.extension() == Some(SESSION.as_ref()));
                let digest = |path: PathBuf| {
                    Some(read_manifest(&index_to_the_damage(&map(&path).ok()?).ok()?).ok()?.digest)
                };
                needed.extend(sessions.filter_map(digest));
            }
            let describe = |path: &PathBuf| {
                let digest =
                    path.file_name()?.to_str().filter(|name| !name.starts_with(UNFINISHED))?;
                let sessions = needed.iter().filter(|other| *other == digest).count();
                Some(StoredGuest {
                    digest: digest.into(),
                    bytes: path.metadata().ok()?.len(),
                    sessions,
                })
            };
            Ok(files_in(&self.guests_folder())?.iter().filter_map(describe).collect())
        };
        list().map_err(Error::io("read the state folder"))
    }

    /// Refuses one that a session in the folder needs. It cannot know of those that are kept elsewhere.
    pub fn remove_guest(&self, digest: &str) -> Result<()> {
        match self.guests()?.iter().find(|guest| guest.digest == digest) {
            None => Err(Error::config(format!("the state folder has no guest {digest:?}"))),
            Some(StoredGuest { sessions: count @ 1.., .. }) => Err(Error::config(format!(
                "{count} of the folder's sessions still need the guest {digest}"
            ))),
            Some(_) => fs::remove_file(self.guests_folder().join(digest))
                .map_err(Error::io("remove the guest")),
        }
    }
}

pub(super) fn remove_unfinished(folder: &Path) -> io::Result<()> {
    let is_unfinished = |path: &&PathBuf| {
        path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(UNFINISHED.as_bytes()))
    };
    files_in(folder)?.iter().filter(is_unfinished).try_for_each(fs::remove_file)
}
