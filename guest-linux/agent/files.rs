//! The working directory: filled before a command, and compared after it.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::frame::Kind;
use crate::port::Port;
use crate::system::{BIND, NO_SETUID, mount};

pub const USER: u32 = 1000;
pub const WORK: &str = "/work";

/// One new file system holds all that a command may write, so one quota covers it.
pub fn mount_fresh(bytes: u64, entries: u64) -> io::Result<()> {
    // A small file takes a whole page here. The host counts exactly, when the files come back.
    let options =
        format!("size={},nr_inodes={},mode=755", bytes + 4096 * (entries + 1), entries + 4);
    mount("files", "/run/files", "tmpfs", NO_SETUID, &options)?;
    for (part, target) in [("work", WORK), ("tmp", "/tmp"), ("shm", "/dev/shm")] {
        let part = format!("/run/files/{part}");
        make_folder(Path::new(&part))?;
        mount(&part, target, "", BIND, "")?;
    }
    Ok(())
}

pub fn make_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path).and_then(|()| chown(path, Some(USER), Some(USER)))
}

pub fn make_file(path: &Path) -> io::Result<File> {
    File::create(path).and_then(|file| chown(path, Some(USER), Some(USER)).map(|()| file))
}

pub type Listing = BTreeMap<PathBuf, Metadata>;

/// Makes the files a second old first, so that a change in the same clock tick still shows.
pub fn remember() -> io::Result<Listing> {
    for path in list().keys() {
        File::open(Path::new(WORK).join(path))?
            .set_modified(SystemTime::now() - Duration::from_secs(1))?;
    }
    Ok(list())
}

/// Regular files and folders only. Links are never followed.
fn list() -> Listing {
    let (mut found, mut folders) = (Listing::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(Path::new(WORK).join(&folder)).into_iter().flatten().flatten() {
            if let Some(metadata) =
                entry.metadata().ok().filter(|kind| kind.is_dir() || kind.is_file())
            {
                let path = folder.join(entry.file_name());
                folders.extend(metadata.is_dir().then(|| path.clone()));
                found.insert(path, metadata);
            }
        }
    }
    found
}

/// What frees space goes first, so that the host's quota holds at every step.
pub fn send_changes(port: &Port, before: &Listing) -> io::Result<()> {
    let after = list();
    let alike = |path: &PathBuf, one: &Metadata, among: &Listing| {
        among.get(path).filter(|other| other.is_dir() == one.is_dir()).cloned()
    };
    for (path, _) in before.iter().rev().filter(|(path, old)| alike(path, old, &after).is_none()) {
        port.send(Kind::Removed, path.as_os_str().as_bytes())?;
    }
    let version = |of: &Metadata| {
        (of.ino(), of.len(), of.mtime(), of.mtime_nsec(), of.ctime(), of.ctime_nsec())
    };
    let mut changed = Vec::new();
    for (path, new) in &after {
        match alike(path, new, before) {
            None if new.is_dir() => port.send(Kind::Folder, path.as_os_str().as_bytes())?,
            Some(old) if new.is_dir() || version(&old) == version(new) => {}
            old => {
                changed.push((i128::from(new.len()) - old.map_or(0, |old| old.len().into()), path))
            }
        }
    }
    changed.sort();
    for (_, path) in changed {
        if let Ok(file) = File::open(Path::new(WORK).join(path)) {
            port.send(Kind::File, path.as_os_str().as_bytes())?;
            port.send_all(Kind::Data, file)?;
        }
    }
    Ok(())
}
