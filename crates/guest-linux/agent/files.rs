//! The file system that a command may write to, and the host's changes to it.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, fchown, lchown, symlink};
use std::path::Path;

use crate::frame::{self, Kind};
use crate::system::{self, BIND, NO_SETUID, mount};

pub const USER: u32 = 1000;
pub const WORK: &str = "/work";
/// The agent's own working directory, where the frames' paths start.
const ALL: &str = "/run/files";
const SHARED_MEMORY: &str = "shm";

/// One new file system holds all that a command may write, so one quota covers it.
pub fn mount_fresh(bytes: u64, entries: u64) -> io::Result<()> {
    // A small file takes a whole page here. The host counts exactly, when the files come back.
    let options =
        format!("size={},nr_inodes={},mode=755", bytes + 4096 * (entries + 1), entries + 4);
    mount("files", ALL, "tmpfs", NO_SETUID, &options)?;
    std::env::set_current_dir(ALL)?;
    for (part, target) in
        [(frame::WORK, WORK), (frame::SCRATCH, "/tmp"), (SHARED_MEMORY, "/dev/shm")]
    {
        fs::create_dir(part).and_then(|()| give_away(Path::new(part)))?;
        mount(part, target, "", BIND, "")?;
    }
    Ok(())
}

/// The host does not keep it, so a machine that goes on must not either.
pub fn clear_shared_memory() -> io::Result<()> {
    fs::read_dir(SHARED_MEMORY)?.try_for_each(|entry| remove(&entry?.path()))
}

fn give_away(path: &Path) -> io::Result<()> {
    lchown(path, Some(USER), Some(USER))
}

fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

pub fn make_file(path: impl AsRef<Path>) -> io::Result<File> {
    File::create(path).and_then(|file| fchown(&file, Some(USER), Some(USER)).map(|()| file))
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Any change that has no content.
pub fn apply(kind: Kind, payload: &[u8]) -> io::Result<()> {
    let malformed = io::ErrorKind::InvalidData;
    let pair = || frame::read_pair(payload).map(|pair| pair.map(as_path)).ok_or(malformed);
    let path = as_path(payload);
    match kind {
        Kind::Removed => remove(path),
        Kind::Folder => fs::create_dir(path).and_then(|()| give_away(path)),
        Kind::SymbolicLink => {
            let [link, target] = pair()?;
            symlink(target, link).and_then(|()| give_away(link))
        }
        Kind::HardLink => {
            let [link, original] = pair()?;
            fs::hard_link(original, link)
        }
        Kind::Attributes => {
            let ([mode, modified], path) = frame::read_numbers(payload).ok_or(malformed)?;
            if mode != frame::NO_MODE {
                fs::set_permissions(as_path(path), Permissions::from_mode(mode as u32))?;
            }
            system::set_modified(path, modified)
        }
        _ => Err(malformed.into()),
    }
}
