//! The private temp directory on the host, from its creation to the sweep of abandoned ones.
//!
//! - Assumes: other processes of this user do not attack it.
//! - Does not trust: the rest of the temp folder, which other users can write to.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use rustix::fs::{FlockOperation, Mode, OFlags};

use wardian_base::fork;
use wardian_base::fork::Inheritable;

const PREFIX: &str = "wardian-workspace-";

/// Its owner holds a lock on it, which the kernel drops however the owner ends.
#[derive(Debug)]
pub struct PrivateDirectory {
    dir: Dir,
    path: PathBuf,
    generation: u64,
    _inheritable: Inheritable,
}

impl PrivateDirectory {
    pub fn create() -> io::Result<Self> {
        loop {
            let mut builder = tempfile::Builder::new();
            builder.prefix(PREFIX).rand_bytes(12).permissions(Permissions::from_mode(0o700));
            let mut temporary = builder.tempdir()?;
            // Another process's sweep can take the directory in the moment before we lock it.
            let Some(locked) = lock(temporary.path())? else { continue };
            temporary.disable_cleanup(true);
            let dir = Dir::from_std_file(locked);
            let path = temporary.path().to_owned();
            let generation = fork::generation();
            let _inheritable = Inheritable::default();
            return Ok(Self { dir, path, generation, _inheritable });
        }
    }

    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether new files can go there. A cleaner of the temp folder may have removed it.
    pub fn is_usable(&self) -> bool {
        self.is_ours() && self.path.exists()
    }

    /// False in a forked child, which must leave its parent's files alone.
    pub fn is_ours(&self) -> bool {
        self.generation == fork::generation()
    }
}

impl Drop for PrivateDirectory {
    fn drop(&mut self) {
        // Each file removes itself first. If one could not, a later sweep takes what is left.
        if self.is_ours() {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// `None` if the directory is gone, in use, or someone else's.
fn lock(path: &Path) -> io::Result<Option<File>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let locked = rustix::fs::open(path, flags, Mode::empty()).and_then(|dir| {
        rustix::fs::flock(&dir, FlockOperation::NonBlockingLockExclusive).map(|()| dir)
    });
    let dir = match locked {
        Ok(dir) => File::from(dir),
        Err(rustix::io::Errno::NOENT | rustix::io::Errno::WOULDBLOCK) => return Ok(None),
        Err(other) => return Err(other.into()),
    };
    let metadata = dir.metadata()?;
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "another user owns it"));
    }
    Ok((metadata.nlink() > 0).then_some(dir))
}

/// Removes the workspaces of this user's processes that were killed.
pub fn sweep() {
    let Ok(entries) = fs::read_dir(std::env::temp_dir()) else { return };
    for entry in entries.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && let Ok(Some(locked)) = lock(&entry.path())
            && let Err(error) = Dir::from_std_file(locked).remove_open_dir_all()
        {
            tracing::warn!(%error, "cannot remove an abandoned workspace");
        }
    }
}
