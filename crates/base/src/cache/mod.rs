//! The user's private cache of things that are slow to make. Anything in it can be made again.
//!
//! - Assumes: an entry's name covers everything that it was made from.
//! - Does not trust: any folder or file that another user could have written to, and any entry
//!   until it has loaded.

mod folders;
pub mod shipped;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Access, AtFlags, CWD};
use rustix::io::Errno;

use super::error::{Error, Result};
use super::notices::Notices;
use super::system;

/// Entries of one kind beyond this many are removed, the longest unused first.
const ENTRIES_KEPT: usize = 16;
const DAY: Duration = Duration::from_secs(24 * 3600);
/// When an entry is added, files that have been unused for this long are removed.
const LONG_UNUSED: Duration = DAY.saturating_mul(30);

pub struct Cache {
    folder: PathBuf,
}

fn named_by(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Where the cache is, or would be.
pub fn location() -> Option<PathBuf> {
    named_by("WARDIAN_CACHE_DIR").or_else(usual_location)
}

fn usual_location() -> Option<PathBuf> {
    let base = named_by("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Some(base?.join("wardian"))
}

/// Unlocks when dropped. Closing would not do, if a forked child holds the descriptor.
struct Locked(File);

impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// The cache holds machine code, so whoever can write to it can run code as this user.
fn require_private(metadata: &fs::Metadata) -> io::Result<()> {
    let owners = [0, rustix::process::geteuid().as_raw()];
    if owners.contains(&metadata.uid()) && metadata.mode() & 0o022 == 0 {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "other users can write to it"))
}

impl Cache {
    pub fn open() -> io::Result<Self> {
        Self::at(location())
    }

    fn at(folder: Option<PathBuf>) -> io::Result<Self> {
        let folder = folder.ok_or_else(|| io::Error::other("there is no home folder"))?;
        folder.parent().map(fs::create_dir_all).transpose()?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        require_private(&fs::metadata(&folder)?)?;
        Ok(Self { folder })
    }

    /// Where new entries go. If the named cache is another user's or is read-only, as in an image,
    /// that is this user's usual one. So is it for programs, if they could not start from there.
    fn for_writing(holds_programs: bool) -> io::Result<Self> {
        let usable = |cache: Self| {
            rustix::fs::accessat(CWD, &cache.folder, Access::WRITE_OK, AtFlags::EACCESS)?;
            match holds_programs && !system::can_hold_programs(&cache.folder) {
                true => Err(io::Error::other("it is on a noexec mount")),
                false => Ok(cache),
            }
        };
        usable(Self::open()?)
            .or_else(|why| Self::at(usual_location()).and_then(usable).or(Err(why)))
    }

    /// New entries are as readable as the folder is.
    pub fn let_everyone_read() -> io::Result<()> {
        let folder = Self::open()?.folder;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(b"wardian-") {
                add_mode(&entry.path(), if entry.file_type()?.is_dir() { 0o055 } else { 0o044 })?;
            }
        }
        add_mode(&folder, 0o055)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// An entry that is there, and that `load` can use.
    pub fn find<T>(name: &str, load: impl Fn(File) -> Option<T>) -> Result<Option<T>> {
        for open in [Self::open, || Self::for_writing(false)] {
            match open().and_then(|cache| cache.read(name)).map(&load) {
                Ok(Some(entry)) => return Ok(Some(entry)),
                // The entry may well be there, and building it would need more descriptors still.
                Err(error) if Errno::from_io_error(&error) == Some(Errno::MFILE) => {
                    return Err(Error::io("read the cache")(error));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Loads an entry, after building it if `load` cannot use what is there. Without a cache that
    /// can be written, `from_memory` gets what was built.
    pub fn get_or_build<T>(
        name: &str,
        notices: Notices<'_>,
        load: impl Fn(File) -> Option<T>,
        build: impl FnOnce() -> Result<Vec<u8>>,
        from_memory: impl FnOnce(Vec<u8>) -> Result<T>,
    ) -> Result<T> {
        let cached = || Self::find(name, &load);
        if let Some(entry) = cached()? {
            return Ok(entry);
        }
        let cache = Self::for_writing(false);
        let _lock = cache.as_ref().map(|cache| cache.lock(name, notices));
        if let Some(entry) = cached()? {
            return Ok(entry);
        }
        let built = build()?;
        let written = cache.as_ref().map(|cache| cache.write(name, |file| file.write_all(&built)));
        if let Err(error) | Ok(Err(error)) = written.as_ref().map(Result::as_ref).map_err(|e| *e) {
            notices.warn(&format!(
                "cannot write to the cache ({error}), so every start will be this slow; \
                 WARDIAN_CACHE_DIR names another folder"
            ));
        }
        cached()?.map_or_else(|| from_memory(built), Ok)
    }

    /// Checks the file that was opened, so that swapping the folder gains nothing.
    fn read(&self, name: &str) -> io::Result<File> {
        let file = File::open(self.folder.join(name))?;
        let found = file.metadata()?;
        require_private(&found)?;
        // Its time of change stands for its last use, since many mounts do not keep that.
        if unused_for(&found) > DAY {
            let _ = file.set_modified(SystemTime::now());
        }
        Ok(file)
    }

    /// Makes other processes that want to build `name` wait until the result is dropped.
    fn lock(&self, name: &str, notices: Notices<'_>) -> io::Result<Locked> {
        let kind = Path::new(name).extension().unwrap_or_default();
        let lock = File::create(self.folder.join(kind).with_extension("lock"))?;
        if lock.try_lock().is_err() {
            notices.step("Waiting for another process that is filling the cache");
            lock.lock()?;
        }
        Ok(Locked(lock))
    }

    /// Replaces an entry all at once. The caller holds its [`lock`](Self::lock).
    fn write(&self, name: &str, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let target = self.folder.join(name);
        let kind = target.extension().unwrap_or_default();
        let partial_prefix = format!("partial-{}-", kind.display());
        self.make_room(kind, &partial_prefix)?;
        let mut partial = tempfile::NamedTempFile::with_prefix_in(partial_prefix, &self.folder)?;
        fill(partial.as_file_mut())?;
        add_mode(partial.path(), fs::metadata(&self.folder)?.mode() & 0o044)?;
        partial.as_file().sync_all()?;
        partial.persist(target)?;
        Ok(())
    }

    fn make_room(&self, kind: &std::ffi::OsStr, partial_prefix: &str) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let path = entry.path();
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if name.starts_with(partial_prefix) {
                fs::remove_file(path)?;
            } else if let Some(found) = entry.metadata().ok().filter(fs::Metadata::is_file)
                && name.starts_with("wardian-")
            {
                if unused_for(&found) > LONG_UNUSED {
                    // Another process may be removing it too.
                    let _ = fs::remove_file(path);
                } else if path.extension() == Some(kind) {
                    entries.push((found.modified()?, path));
                }
            }
        }
        entries.sort();
        entries.iter().rev().skip(ENTRIES_KEPT - 1).try_for_each(|(_, path)| fs::remove_file(path))
    }
}

fn add_mode(path: &Path, bits: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(fs::metadata(path)?.mode() | bits))
}

fn unused_for(entry: &fs::Metadata) -> Duration {
    entry.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_long_been_unused_is_removed_when_an_entry_is_added() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::at(Some(home.path().join("cache"))).unwrap();
        let names = ["wardian-idle.pack", "wardian-used.pack", "someone-elses"];
        for name in names {
            let file = File::create(cache.folder.join(name)).unwrap();
            file.set_permissions(fs::Permissions::from_mode(0o600)).unwrap();
            file.set_modified(SystemTime::now() - 2 * LONG_UNUSED).unwrap();
        }
        cache.read("wardian-used.pack").unwrap();
        cache.write("wardian-new.cwasm", |_| Ok(())).unwrap();
        assert_eq!(names.map(|name| cache.folder.join(name).exists()), [false, true, true]);
    }
}
