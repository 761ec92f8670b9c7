//! Lists a workspace's files by their paths.
//!
//! - Assumes: the quotas bound the number of files and their depth.
//! - Does not trust: that the paths are short. Each repeats the names of all its folders.

use super::{InodeId, InodeKind, WORK, Workspace};
use wardian_base::Result;
use wardian_data::{Artifact, Outcome};

/// All the paths of one list may take this, and some more for each file that the policy allows.
const PATH_BYTES: usize = 8 << 20;
const PATH_BYTES_PER_ENTRY: usize = 128;

#[derive(Default)]
pub struct FileList {
    /// Sorted by path.
    pub files: Vec<(String, InodeId)>,
    /// How many more there are, whose paths did not fit.
    pub left_out: usize,
    path_bytes: usize,
}

impl Workspace {
    /// The files and mounts in the working directory that are wanted. A folder's own files come
    /// before those further down, so the deepest are left out first.
    pub fn list(&self, is_wanted: impl Fn(InodeId) -> bool) -> FileList {
        let mut list = FileList::default();
        self.list_below(WORK, &mut String::new(), &is_wanted, &mut list);
        list.files.sort();
        list
    }

    fn list_below(
        &self,
        folder: InodeId,
        prefix: &mut String,
        is_wanted: &impl Fn(InodeId) -> bool,
        list: &mut FileList,
    ) {
        let mut folders = Vec::new();
        for (name, &id) in self.children(folder).into_iter().flatten() {
            let length = prefix.len() + name.len();
            match self.inodes[&id].kind {
                InodeKind::Folder(_) => folders.push((name, id)),
                InodeKind::Link(_) | InodeKind::Pipe => {}
                _ if !is_wanted(id) => {}
                _ if list.path_bytes + length > self.most_path_bytes() => list.left_out += 1,
                _ => {
                    list.path_bytes += length;
                    list.files.push(([prefix, &**name].concat(), id));
                }
            }
        }
        let own_length = prefix.len();
        for (name, id) in folders {
            prefix.push_str(name);
            prefix.push('/');
            self.list_below(id, prefix, is_wanted, list);
            prefix.truncate(own_length);
        }
    }

    fn most_path_bytes(&self) -> usize {
        PATH_BYTES + PATH_BYTES_PER_ENTRY * self.quota.entries
    }

    /// Gives `outcome` the files that changed since [`start_run`](Self::start_run).
    pub async fn add_artifacts_to(&mut self, outcome: &mut Outcome) -> Result<()> {
        if self.changed_in != self.generation {
            return Ok(());
        }
        let is_changed = |id| self.inodes[&id].changed_in == self.generation;
        let list = self.list(|id| is_changed(id) && self.mounted(id).is_none());
        for (path, id) in list.files {
            outcome.files.push(Artifact::new(path, self.read_in_steps(id).await?));
        }
        if list.left_out > 0 {
            outcome.truncated = true;
            outcome.warnings.push(format!(
                "{} more files are left out, because all paths together may take {} bytes; use \
                 shorter names, or put the files in an archive",
                list.left_out,
                self.most_path_bytes()
            ));
        }
        Ok(())
    }
}
