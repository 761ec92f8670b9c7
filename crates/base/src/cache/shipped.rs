//! Entries that a release ships beside its library, so that a first use compiles nothing.
//!
//! They are machine code, and are trusted as far as the library's own file is.
//!
//! - Assumes: whoever can replace the library can already run code in this process.
//! - Does not trust: a folder or a file that anyone else could have written to.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::{Mode, OFlags, open, openat};

use super::Cache;
use crate::lock::lock;
use crate::notices::Notices;
use crate::pieces;

const FOLDER_NAME: &str = "compiled";

static FOLDERS: Mutex<Vec<Shipped>> = Mutex::new(Vec::new());

struct Shipped {
    folder: PathBuf,
    library: Metadata,
}

/// Makes `compiled/` in `package` a place to look. `library` is the file that holds this code.
pub fn register_shipped(package: &Path, library: &Path) {
    lock(&FOLDERS).extend(Shipped::new(package, library));
}

/// The entry of this name, if `load` can use it.
pub fn find<T>(name: &str, load: impl Fn(File) -> Option<T>) -> Option<T> {
    let read = |name: &str| lock(&FOLDERS).iter().find_map(|folder| folder.read(name));
    let mut pieces = pieces::gather(name, read);
    if pieces.len() <= 1 {
        return load(pieces.pop()?);
    }
    // Wasmtime maps its code from one file, which processes then share.
    let name = format!("{name}.joined");
    let cached = || Cache::find(&name, &load).ok().flatten();
    let added = || {
        let cache = Cache::for_writing(false).ok()?;
        let _lock = cache.lock(&name, Notices::TRACED);
        cached().or_else(|| {
            cache.write(&name, |whole| join(&pieces, whole)).ok()?;
            cached()
        })
    };
    let temporary = || {
        let mut whole = tempfile::tempfile().ok()?;
        join(&pieces, &mut whole).and_then(|()| whole.rewind()).ok()?;
        load(whole)
    };
    cached().or_else(added).or_else(temporary)
}

fn join(pieces: &[File], whole: &mut File) -> io::Result<()> {
    for mut piece in pieces {
        piece.rewind()?;
        io::copy(&mut piece, whole)?;
    }
    Ok(())
}

/// Adds an entry to a package that is being made.
pub fn write(package: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    let folder = package.join(FOLDER_NAME);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(name), content)
}

impl Shipped {
    fn new(package: &Path, library: &Path) -> Option<Self> {
        let folder = std::path::absolute(package.join(FOLDER_NAME)).ok()?;
        Some(Self { folder, library: fs::metadata(library).ok()? })
    }

    /// Checks what was opened, so that swapping the folder gains nothing.
    fn read(&self, name: &str) -> Option<File> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let folder = open(&self.folder, flags | OFlags::DIRECTORY, Mode::empty()).ok()?;
        let folder = self.trusted(folder.into())?;
        self.trusted(openat(&folder, name, flags, Mode::empty()).ok()?.into())
    }

    fn trusted(&self, file: File) -> Option<File> {
        let found = file.metadata().ok()?;
        let library = &self.library;
        let owners = [0, rustix::process::geteuid().as_raw(), library.uid()];
        let other_writers = match library.mode() {
            mode if mode & 0o002 != 0 => 0o022,
            mode if found.gid() == library.gid() => mode & 0o020,
            _ => 0,
        };
        (owners.contains(&found.uid()) && found.mode() & 0o022 & !other_writers == 0)
            .then_some(file)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn nothing_is_read_that_more_users_can_write_to_than_to_the_library() {
        let package = tempfile::tempdir().unwrap();
        let paths = ["library", FOLDER_NAME, "compiled/entry"].map(|it| package.path().join(it));
        write(package.path(), "entry", b"code").unwrap();
        File::create(&paths[0]).unwrap();
        for (modes, is_read) in [
            ([0o755, 0o755, 0o644], true),
            ([0o775, 0o775, 0o664], true),
            ([0o777, 0o777, 0o666], true),
            ([0o755, 0o755, 0o664], false),
            ([0o755, 0o775, 0o644], false),
            ([0o775, 0o775, 0o666], false),
            ([0o755, 0o1777, 0o644], false),
        ] {
            for (path, mode) in paths.iter().zip(modes) {
                fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
            }
            let shipped = Shipped::new(package.path(), &paths[0]).unwrap();
            assert_eq!(shipped.read("entry").is_some(), is_read, "{modes:?}");
        }
    }
}
