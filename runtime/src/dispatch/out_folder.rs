//! Copies the files that calls leave to a folder of the host's, where a person finds them.
//!
//! - Assumes: the operator chose the folder.
//! - Does not trust: names, sizes and how many there are, nor links that lie in the folder.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use cap_std::fs::{Dir, File, OpenOptions};

use wardian_base::lock::lock;
use wardian_base::units::format_size;
use wardian_base::{Error, Result};
use wardian_data::{Artifact, split_name};
use wardian_formats::file_names::{numbered, printable};

/// What each name in a path counts as, so that small files are bounded too.
const BYTES_PER_NAME: u64 = 64 << 10;
const MOST_VERSIONS: u32 = 10_000;

/// It never replaces a file, but writes `name (2).ext`.
#[derive(Debug)]
pub struct OutFolder {
    root: Dir,
    limit: u64,
    used: Mutex<u64>,
}

impl OutFolder {
    /// Makes the folder if need be. `limit` bounds the bytes of all that is written there.
    pub fn open(path: impl AsRef<Path>, limit: u64) -> Result<Self> {
        let path = path.as_ref();
        let authority = cap_std::ambient_authority();
        let writable = std::fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path));
        let root = writable.and_then(|_| Dir::open_ambient_dir(path, authority));
        let cannot = |why| Error::config(format!("cannot write to {}: {why}", path.display()));
        Ok(Self { root: root.map_err(cannot)?, limit, used: Mutex::new(0) })
    }

    /// Gives its path there. The error names nothing of the host's.
    pub(super) fn save(&self, file: &Artifact) -> io::Result<String> {
        let path = printable(&file.path);
        let mut folders = split_name(&path).map_err(io::Error::other)?;
        // Shells, editors and Git run what such files say.
        if folders.iter().any(|part| part.starts_with('.')) {
            return Err(io::Error::other("a part of its name starts with a dot"));
        }
        self.charge(file.content.len() as u64 + folders.len() as u64 * BYTES_PER_NAME)?;
        let name = folders.pop().unwrap_or_default();
        let folder =
            folders.iter().try_fold(self.root.try_clone()?, |above, it| enter(&above, it))?;
        let (name, mut target) = create_beside_others(&folder, name)?;
        target.write_all(&file.content).inspect_err(|_| _ = folder.remove_file(&name))?;
        folders.push(&name);
        Ok(folders.join("/"))
    }

    fn charge(&self, bytes: u64) -> io::Result<()> {
        let mut used = lock(&self.used);
        if bytes > self.limit - *used {
            let limit = format_size(self.limit);
            return Err(io::Error::other(format!("all that is saved there may take {limit}")));
        }
        *used += bytes;
        Ok(())
    }
}

fn enter(above: &Dir, name: &str) -> io::Result<Dir> {
    let made = above.create_dir(name);
    match above.symlink_metadata(name) {
        Ok(found) if found.is_dir() => above.open_dir(name),
        Ok(_) => Err(io::Error::other("a link or a file has the name of its folder")),
        Err(missing) => Err(made.err().unwrap_or(missing)),
    }
}

fn create_beside_others(folder: &Dir, name: &str) -> io::Result<(String, File)> {
    for number in 1..=MOST_VERSIONS {
        let name = numbered(name, number);
        match folder.open_with(&name, OpenOptions::new().write(true).create_new(true)) {
            Err(taken) if taken.kind() == io::ErrorKind::AlreadyExists => {}
            created => return Ok((name, created?)),
        }
    }
    Err(io::Error::other(format!("{MOST_VERSIONS} files have its name already")))
}
