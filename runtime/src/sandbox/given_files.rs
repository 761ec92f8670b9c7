//! The files that an operator gives to every run and session.
//!
//! - Assumes: naming a path grants it.
//! - Takes no untrusted input.

use std::path::PathBuf;

use wardian_base::{Error, Result};
use wardian_data::{InputFile, Options, Policy};
use wardian_run::OsState;
use wardian_vfs::Workspace;
use wardian_vfs::workspace::SharedDirectory;

/// A name in the working directory, and a path of the host.
pub(super) enum GivenFile {
    Copied(String, PathBuf),
    Mounted(String, PathBuf),
}

pub(super) fn workspace_of(
    files: Vec<GivenFile>,
    policy: &mut Policy,
    directory: &SharedDirectory,
) -> Result<Option<Workspace>> {
    if files.is_empty() {
        return Ok(None);
    }
    let mut os = OsState::new(policy, &Options::default(), Default::default());
    os.workspace().keep_files_in(directory);
    for file in files {
        let (name, file) = match file {
            GivenFile::Copied(name, path) => (name, InputFile::Copied(resolved(path)?)),
            GivenFile::Mounted(name, path) => {
                let path = resolved(path)?;
                let root = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
                policy.workspace.mount_roots.push(root.into());
                (name, InputFile::Mounted(path))
            }
        };
        os.add_file(policy, &name, &file).map_err(|why| Error::config(why.to_string()))?;
    }
    os.workspace().close_handles();
    Ok(Some(os.tree.workspace))
}

fn resolved(path: PathBuf) -> Result<PathBuf> {
    path.canonicalize()
        .map_err(|why| Error::config(format!("cannot read {}: {why}", path.display())))
}
