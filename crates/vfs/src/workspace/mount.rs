//! The host's files that a request mounts read-only.
//!
//! - Assumes: the policy's roots are the operator's choice.
//! - Does not trust: paths below them, and that a file stays what it was when it was looked up.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use super::InodeId;
use crate::fault::Errno;
use crate::metadata::{FileType, Metadata};

/// A file or folder of a mount. Links and special files count as absent.
///
/// It is looked up from the policy's root at each use, and so holds none of the host's descriptors.
#[derive(Clone, Debug)]
pub struct Mounted {
    root: Arc<Path>,
    /// Only names, with no `..` among them.
    below: PathBuf,
    /// The workspace's entry that it was reached through, and how far below that it is.
    point: Option<(InodeId, usize)>,
}

impl Mounted {
    /// The error is a reason, in words that name no path.
    pub fn open(host_path: &Path, roots: &[PathBuf]) -> Result<Self, String> {
        let mounted = Self::granted(host_path, roots)?;
        let mut so_far = Self { below: PathBuf::new(), ..mounted.clone() };
        so_far.look().map_err(|error| error.to_string())?;
        for part in &mounted.below {
            so_far.below.push(part);
            let found = so_far.look().map_err(|error| error.to_string())?;
            if !(found.is_dir() || (found.is_file() && so_far.below == mounted.below)) {
                return Err("it is, or passes through, a link or a special file".into());
            }
        }
        Ok(mounted)
    }

    /// The same, whatever is there now.
    pub fn granted(host_path: &Path, roots: &[PathBuf]) -> Result<Self, String> {
        let outside = "it is not below one of the policy's workspace.mount_roots";
        let wanted = std::path::absolute(host_path).map_err(|_| outside)?;
        // A root may itself be reached through a link, as /tmp is on macOS.
        let spellings =
            roots.iter().flat_map(|root| [Some(root.clone()), root.canonicalize().ok()]);
        let (root, below) = spellings
            .flatten()
            .find_map(|root| wanted.strip_prefix(&root).ok().map(|below| (root, below)))
            .ok_or(outside)?;
        if below.components().any(|part| !matches!(part, Component::Normal(_))) {
            return Err(outside.into());
        }
        Ok(Self { root: root.into(), below: below.components().collect(), point: None })
    }

    pub fn host_path(&self) -> PathBuf {
        self.root.join(&self.below).components().collect()
    }

    /// The folder that holds it, reached through no link, and its name there.
    fn place(&self) -> io::Result<(Dir, &Path)> {
        let mut folder = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())?;
        let mut parts = self.below.iter();
        let name = parts.next_back().map_or(Path::new("."), Path::new);
        for part in parts {
            folder = enter(folder, part.as_ref())?;
        }
        Ok((folder, name))
    }

    fn look(&self) -> io::Result<cap_std::fs::Metadata> {
        let (folder, name) = self.place()?;
        folder.symlink_metadata(name)
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.metadata(), Err(Errno::NotFound | Errno::NotFolder))
    }

    pub fn child(&self, name: &str) -> Result<Self, Errno> {
        let point = self.point.map(|(id, depth)| (id, depth + 1));
        let child = Self { root: self.root.clone(), below: self.below.join(name), point };
        child.metadata().map(|_| child)
    }

    pub(crate) fn reached_through(&self, id: InodeId) -> Self {
        Self { point: Some((id, 0)), ..self.clone() }
    }

    /// `None` for what was mounted, since its parent is the host's.
    pub(crate) fn parent(&self) -> Option<Self> {
        let (id, depth) = self.point?;
        let point = Some((id, depth.checked_sub(1)?));
        Some(Self { root: self.root.clone(), below: self.below.parent()?.into(), point })
    }

    pub(crate) fn point(&self) -> Option<InodeId> {
        self.point.map(|(id, _)| id)
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.below.file_name()?.to_str()
    }

    pub fn metadata(&self) -> Result<Metadata, Errno> {
        let found = self.look().map_err(errno)?;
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
        let folder = self.place().and_then(|(folder, name)| enter(folder, name));
        for entry in folder.and_then(|folder| folder.entries()).map_err(errno)? {
            names.extend(entry.map_err(errno)?.file_name().into_string().ok());
        }
        names.sort();
        Ok(names)
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, Errno> {
        // These flags matter only if the file was swapped for a link or a pipe since the lookup.
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
        let (folder, name) = self.place().map_err(errno)?;
        let opened = folder.open_with(name, OpenOptions::new().read(true).custom_flags(flags));
        let file: File = opened.map_err(errno)?.into_std();
        std::os::unix::fs::FileExt::read_at(&file, buffer, offset).map_err(errno)
    }

    /// A number that tells it from other mounted files, and says nothing about the host.
    pub fn identity(&self) -> u64 {
        use std::hash::{DefaultHasher, Hash, Hasher};
        let mut hasher = DefaultHasher::new();
        self.look().map(|found| (found.dev(), found.ino())).ok().hash(&mut hasher);
        hasher.finish()
    }
}

fn enter(folder: Dir, name: &Path) -> io::Result<Dir> {
    cap_primitives::fs::open_dir_nofollow(&folder.into_std_file(), name).map(Dir::from_std_file)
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
