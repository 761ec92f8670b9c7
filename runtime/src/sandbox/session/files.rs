//! A session's files, reached without running any code.
//!
//! - Assumes: the caller's place is first in the session's line.
//! - Does not trust: names and contents.

use std::io;
use std::sync::Arc;

use super::Session;
use super::call::{IS_SUSPENDED, NotKept};
use crate::sandbox::state::State;
use wardian_base::Error;
use wardian_data::{InputFile, sessions_full};
use wardian_vfs::workspace::Refusal;

fn refusal(error: Error) -> Refusal {
    match error.kind().is_about_a_session() {
        true => Refusal::Request(error.to_string()),
        false => Refusal::Host(io::Error::other(error)),
    }
}

/// The caller's place is first in the session's line.
impl Session {
    async fn state_for_files(&self) -> Result<Arc<State>, Refusal> {
        let state = self.woken_state().await.map_err(refusal)?;
        self.keep().await.map(|()| state).map_err(refusal)
    }

    pub(crate) async fn write_file(&self, name: &str, content: Vec<u8>) -> Result<(), Refusal> {
        let before = self.state_for_files().await?;
        if before.suspension.is_some() {
            return Err(Refusal::Request(IS_SUSPENDED.into()));
        }
        let mut after = State::clone(&before);
        after.os.add_file(self.sandbox.policy(), name, &InputFile::Bytes(content))?;
        let after = self.commit(&before, after).map_err(|why| {
            Refusal::Request(match why {
                NotKept::Superseded => "the session was closed or restored meanwhile".into(),
                NotKept::OverBudget => {
                    sessions_full(self.sandbox.0.budgets.memory.limit()).to_string()
                }
            })
        })?;
        self.keep_or_undo(&before, &after).await.map_err(refusal)
    }

    pub(crate) async fn read_file(&self, name: &str) -> Result<Vec<u8>, Refusal> {
        let mut os = self.state_for_files().await?.os.clone();
        let workspace = os.workspace();
        let is_file = |id: &_| workspace.mounted(*id).is_none() && workspace.children(*id).is_err();
        let missing = || {
            Refusal::Request(
                "the working directory has no such file; list_files shows what it has".into(),
            )
        };
        let id = workspace.find(name).filter(is_file).ok_or_else(missing)?;
        workspace.read_whole(id).map_err(Refusal::Host)
    }

    /// Paths and sizes, and how many more files there are.
    pub(crate) async fn list_files(&self) -> Result<(Vec<(String, u64)>, usize), Refusal> {
        let mut os = self.state_for_files().await?.os.clone();
        let workspace = os.workspace();
        let sized = |(path, id)| (path, workspace.metadata(id).map_or(0, |found| found.size));
        let list = workspace.list(|_| true);
        Ok((list.files.into_iter().map(sized).collect(), list.left_out))
    }
}
