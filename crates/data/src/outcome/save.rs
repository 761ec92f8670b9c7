//! Writes artifacts into a folder of the host. Here a guest's names do reach the file system.
//!
//! - Assumes: the folder is the operator's choice.
//! - Does not trust: the names, and any link that is already in the folder.

use std::io::{self, Write};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions};

use super::{Artifact, Outcome};
use crate::file_name::split_name;
use wardian_base::{Error, Result};

impl Outcome {
    /// Writes the run's [`files`](Self::files) below `folder`, which is made if need be.
    ///
    /// It replaces regular files and never follows a link. If one file is refused, it still
    /// writes the others before it returns the error.
    pub fn save_files(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        let authority = cap_std::ambient_authority();
        let root = Dir::create_ambient_dir_all(folder, authority)
            .and_then(|()| Dir::open_ambient_dir(folder, authority));
        let root = root.map_err(Error::io(format!("make the folder {}", folder.display())))?;
        let saved = self.files.iter().map(|artifact| {
            save(&root, artifact).map_err(Error::io(format!(
                "save {:?} in {}",
                artifact.path,
                folder.display()
            )))
        });
        saved.fold(Ok(()), Result::and)
    }
}

fn save(root: &Dir, artifact: &Artifact) -> io::Result<()> {
    let mut parts = split_name(&artifact.path).map_err(io::Error::other)?;
    let name = parts.pop().unwrap_or_default();
    let in_the_way = |part| {
        Err(io::Error::other(format!("{part:?} exists there as a link or another kind of file")))
    };
    let mut folder = root.try_clone()?;
    for part in parts {
        match folder.symlink_metadata(part) {
            Ok(found) if found.is_dir() => {}
            Ok(_) => return in_the_way(part),
            Err(_) => folder.create_dir(part)?,
        }
        folder = folder.open_dir(part)?;
    }
    match folder.symlink_metadata(name) {
        // Writing over it would also change its other hard links.
        Ok(found) if found.is_file() => folder.remove_file(name)?,
        Ok(_) => return in_the_way(name),
        Err(_) => {}
    }
    folder
        .open_with(name, OpenOptions::new().write(true).create_new(true))?
        .write_all(&artifact.content)
}
