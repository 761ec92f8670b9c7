//! A session's files, reached without running any code.
//!
//! - Assumes: the caller's place is first in the session's line.
//! - Does not trust: names and contents.

use super::call::NotKept;
use super::{Session, State};
use crate::data::{InputFile, sessions_full};
use crate::vfs::workspace::Refusal;

/// The caller's place is first in the session's line.
impl Session {
    pub(crate) fn write_file(&self, name: &str, content: Vec<u8>) -> Result<(), Refusal> {
        let before = self.state().map_err(Refusal::Request)?;
        let mut after = State::clone(&before);
        after.os.add_file(self.sandbox.policy(), name, &InputFile::Bytes(content))?;
        self.commit(before, after).map_err(|why| {
            Refusal::Request(match why {
                NotKept::Superseded => "the session was closed or restored meanwhile".into(),
                NotKept::OverBudget => sessions_full(self.sandbox.0.budgets.memory.limit()),
            })
        })
    }

    pub(crate) fn read_file(&self, name: &str) -> Result<Vec<u8>, Refusal> {
        let mut os = self.state().map_err(Refusal::Request)?.os.clone();
        let workspace = os.workspace();
        let is_file = |id: &_| workspace.mounted(*id).is_none() && workspace.children(*id).is_err();
        let missing = || {
            Refusal::Request(
                "the working directory has no such file; list_files shows what it has".into(),
            )
        };
        let id = workspace
            .find(name.strip_prefix("/work/").unwrap_or(name))
            .filter(is_file)
            .ok_or_else(missing)?;
        workspace.read_whole(id).map_err(Refusal::Host)
    }

    /// Paths and sizes.
    pub(crate) fn list_files(&self) -> Result<Vec<(String, u64)>, Refusal> {
        let mut os = self.state().map_err(Refusal::Request)?.os.clone();
        let workspace = os.workspace();
        let sized = |(path, id)| (path, workspace.metadata(id).map_or(0, |found| found.size));
        Ok(workspace.files().into_iter().map(sized).collect())
    }
}
