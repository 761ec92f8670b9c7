//! A session's files, reached without running any code.

use super::{Session, State};
use crate::Request;
use crate::workspace::Refusal;

impl Session {
    pub(crate) async fn write_file(&self, name: &str, content: Vec<u8>) -> Result<(), Refusal> {
        let _turn = self.turn.lock().await;
        let before = self.state().map_err(Refusal::Request)?;
        let mut after = State::clone(&before);
        after.world.add_files(self.sandbox.policy(), &Request::new("").file(name, content))?;
        match self.commit(&before, after) {
            true => Ok(()),
            false => Err(Refusal::Request("the session was closed or restored meanwhile".into())),
        }
    }

    pub(crate) fn read_file(&self, name: &str) -> Result<Vec<u8>, Refusal> {
        let mut world = self.state().map_err(Refusal::Request)?.world.clone();
        let workspace = world.workspace();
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
        let mut world = self.state().map_err(Refusal::Request)?.world.clone();
        let workspace = world.workspace();
        let sized = |(path, id)| (path, workspace.metadata(id).map_or(0, |found| found.size));
        Ok(workspace.files().into_iter().map(sized).collect())
    }
}
