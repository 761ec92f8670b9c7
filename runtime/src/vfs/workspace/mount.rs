//! The host's files that a request mounts read-only.
//!
//! - Assumes: the policy's roots are the operator's choice.
//! - Does not trust: paths below them, and that a file stays what it was when it was looked up.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use crate::vfs::fault::Errno;
use crate::vfs::metadata::{FileType, Metadata};

/// A file or folder of a mount. Links and special files count as absent.
#[derive(Clone, Debug)]
pub(crate) struct Mounted {
    /// The mounted folder, or the one that holds the mounted file. cap-std keeps every path inside.
    /// Its own path is only for a saved session.
    base: Arc<(Dir, PathBuf)>,
    path: PathBuf,
}

impl Mounted {
    /// The error is a reason, in words that name no path.
    pub fn open(host_path: &Path, roots: &[PathBuf]) -> Result<Self, String> {
        let outside = "it is not below one of the policy's workspace.mount_roots";
        let wanted = std::path::absolute(host_path).map_err(|_| outside)?;
        // A root may itself be reached through a link, as /tmp is on macOS.
        let spellings =
            roots.iter().flat_map(|root| [Some(root.clone()), root.canonicalize().ok()]);
        let (root, below) = spellings
            .flatten()
            .find_map(|root| wanted.strip_prefix(&root).ok().map(|below| (root, below)))
            .ok_or(outside)?;
        let describe = |error: io::Error| error.to_string();
        let mut base =
            Dir::open_ambient_dir(root, cap_std::ambient_authority()).map_err(describe)?;
        let mut parts = below.components().peekable();
        while let Some(part) = parts.next() {
            if part == std::path::Component::ParentDir {
                return Err(outside.into());
            }
            let found = base.symlink_metadata(part).map_err(describe)?;
            if found.is_dir() {
                base = base.open_dir(part).map_err(describe)?;
            } else if found.is_file() && parts.peek().is_none() {
                let folder = wanted.parent().unwrap_or(&wanted).into();
                return Ok(Self { base: Arc::new((base, folder)), path: part.as_os_str().into() });
            } else {
                return Err("it is, or passes through, a link or a special file".into());
            }
        }
        Ok(Self { base: Arc::new((base, wanted)), path: ".".into() })
    }

    pub fn host_path(&self) -> PathBuf {
        self.base.1.join(&self.path).components().collect()
    }

    pub fn child(&self, name: &str) -> Result<Self, Errno> {
        let child = Self { base: self.base.clone(), path: self.path.join(name) };
        child.metadata().map(|_| child)
    }

    pub fn metadata(&self) -> Result<Metadata, Errno> {
        let found = self.base.0.symlink_metadata(&self.path).map_err(errno)?;
        if !(found.is_dir() || found.is_file()) {
            return Err(Errno::NotFound);
        }
        let seconds = u64::try_from(found.mtime()).unwrap_or(0);
        let file_type = if found.is_dir() { FileType::Folder } else { FileType::File };
        Ok(Metadata::fixed(file_type, found.len(), seconds.saturating_mul(1_000_000_000)))
    }

    /// The names in a folder, sorted.
    pub fn list(&self) -> Result<Vec<String>, Errno> {
        let mut names = Vec::new();
        for entry in self.base.0.read_dir(&self.path).map_err(errno)? {
            names.extend(entry.map_err(errno)?.file_name().into_string().ok());
        }
        names.sort();
        Ok(names)
    }

    /// Opens it for each read, so that a guest's open files hold none of the host's descriptors.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, Errno> {
        // These flags matter only if the file was swapped for a link or a pipe since the lookup.
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
        let opened =
            self.base.0.open_with(&self.path, OpenOptions::new().read(true).custom_flags(flags));
        let file: File = opened.map_err(errno)?.into_std();
        std::os::unix::fs::FileExt::read_at(&file, buffer, offset).map_err(errno)
    }

    /// A number that tells it from other mounted files, and says nothing about the host.
    pub fn identity(&self) -> u64 {
        use std::hash::{DefaultHasher, Hash, Hasher};
        let mut hasher = DefaultHasher::new();
        let found = self.base.0.symlink_metadata(&self.path);
        found.map(|found| (found.dev(), found.ino())).ok().hash(&mut hasher);
        hasher.finish()
    }
}

fn errno(error: io::Error) -> Errno {
    match error.kind() {
        io::ErrorKind::NotFound => Errno::NotFound,
        io::ErrorKind::NotADirectory => Errno::NotFolder,
        io::ErrorKind::IsADirectory => Errno::IsFolder,
        io::ErrorKind::PermissionDenied => Errno::Access,
        _ => Errno::Io,
    }
}
