//! The cache's entries that are folders: the microVM's images, and QEMU.
//!
//! - Assumes: a process that uses a folder has got it here, and so holds a shared lock on it.
//! - Does not trust: a folder that another user could have written to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use super::{Cache, LONG_UNUSED, require_private, unused_for};
use crate::lock::lock;
use crate::notices::Notices;

/// Of one kind, unless more are in use. Each takes hundreds of megabytes.
const FOLDERS_KEPT: usize = 8;

impl Cache {
    /// It may hold programs. `build` fills an empty folder, which gets its name when it is whole.
    /// No process removes it while this one lives.
    pub fn get_or_build_folder(
        name: &str,
        notices: Notices<'_>,
        build: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let is_filled = |cache: &Self| {
            cache.folder.join(name).exists() && crate::system::can_hold_programs(&cache.folder)
        };
        let filled = Self::open().ok().filter(is_filled);
        let cache = filled.map_or_else(|| Self::for_writing(true), Ok).map_err(unusable)?;
        cache.folder_named(name, notices, build)
    }

    fn folder_named(
        &self,
        name: &str,
        notices: Notices<'_>,
        build: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let folder = std::path::absolute(self.folder.join(name))?;
        if hold(&folder).is_err() {
            let _lock = self.lock(name, notices).map_err(unusable)?;
            if !folder.exists() {
                let partial = self.folder.join(format!("partial-{name}"));
                self.remove_old_folders(&partial)?;
                fs::create_dir(&partial)?;
                fs::set_permissions(&partial, fs::Permissions::from_mode(0o755))?;
                build(&partial).inspect_err(|_| _ = fs::remove_dir_all(&partial))?;
                crate::system::sync_disk_of(&partial)?;
                fs::rename(&partial, &folder)?;
            }
            hold(&folder)?;
        }
        require_private(&fs::metadata(&folder)?)?;
        Ok(folder)
    }

    /// Those of the kind of `partial`, whose lock the caller holds.
    fn remove_old_folders(&self, partial: &Path) -> io::Result<()> {
        let mut whole = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let path = entry.path();
            let name = entry.file_name();
            let is_of_the_kind = path.extension() == partial.extension();
            let found = entry.metadata().ok().filter(|found| found.is_dir() && is_of_the_kind);
            match (found, name.to_string_lossy()) {
                (Some(_), name) if name.starts_with("partial-") => _ = fs::remove_dir_all(path),
                (Some(found), name) if name.starts_with("wardian-") => {
                    whole.push((Reverse(found.modified()?), unused_for(&found), path));
                }
                _ => {}
            }
        }
        whole.sort();
        for (rank, (_, unused, path)) in whole.iter().enumerate() {
            if (rank + 1 >= FOLDERS_KEPT || *unused > LONG_UNUSED)
                && let Ok(opened) = File::open(path)
                && opened.try_lock().is_ok()
            {
                // Renamed first, so that half of it can never pass for the whole.
                fs::rename(path, partial)?;
                fs::remove_dir_all(partial)?;
            }
        }
        Ok(())
    }
}

fn unusable(why: io::Error) -> io::Error {
    io::Error::other(format!(
        "the cache cannot be used ({why}); WARDIAN_CACHE_DIR names another folder"
    ))
}

fn hold(folder: &Path) -> io::Result<()> {
    static HELD: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());
    let opened = File::open(folder)?;
    // Where folders cannot be locked, none is removed. Nor is one in a cache that is read-only.
    let _ = opened.lock_shared();
    let _ = opened.set_modified(SystemTime::now());
    // It may have been removed while this waited.
    folder.metadata()?;
    lock(&HELD).insert(folder.into(), opened);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::DAY;
    use super::*;

    #[test]
    fn a_new_image_displaces_old_ones_that_no_process_uses() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::at(Some(home.path().join("cache"))).unwrap();
        let add = |name: &str| cache.folder_named(name, Notices::TRACED, |_| Ok(())).unwrap();
        let aged = |name: &str, days: u32| {
            let folder = cache.folder.join(name);
            fs::create_dir_all(folder.join("content")).unwrap();
            File::open(&folder).unwrap().set_modified(SystemTime::now() - days * DAY).unwrap();
            folder
        };
        add("wardian-held.image");
        let kept = ["wardian-held.image", "wardian-1.qemu", "theirs.image"].map(|it| aged(it, 99));
        let gone = [aged("wardian-idle.image", 31), aged("partial-wardian-killed.image", 0)];
        add("wardian-new.image");
        assert!(kept.iter().all(|it| it.exists()) && !gone.iter().any(|it| it.exists()));

        let recent: Vec<_> = (1..9).map(|n| aged(&format!("wardian-{n}.image"), n)).collect();
        add("wardian-newer.image");
        let left: Vec<_> = recent.iter().map(|folder| folder.exists()).collect();
        assert_eq!(left, [true, true, true, true, true, true, false, false]);
    }
}
