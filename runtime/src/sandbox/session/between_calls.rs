//! Reads or changes a session's files and shell, with no guest.
//!
//! - Assumes: the caller's place is first in the session's line.
//! - Does not trust: that a change succeeds, so it is made in a copy.

use super::Session;
use super::call::{IS_SUSPENDED, NotKept};
use crate::sandbox::state::State;
use wardian_base::{Error, Result};
use wardian_data::sessions_full;
use wardian_run::OsState;

impl Session {
    pub(crate) async fn os(&self) -> Result<OsState> {
        let state = self.woken_state().await?;
        self.keep().await.map(|()| state.os.clone())
    }

    pub(crate) async fn change_os(
        &self,
        change: impl FnOnce(&mut OsState) -> Result<()>,
    ) -> Result<()> {
        let before = self.woken_state().await?;
        self.check_log()?;
        if before.suspension.is_some() {
            return Err(Error::file_refused(IS_SUSPENDED));
        }
        let mut after = State::clone(&before);
        change(&mut after.os)?;
        let after = self.commit(&before, after).map_err(|why| match why {
            NotKept::Superseded => {
                Error::file_refused("the session was closed or restored meanwhile")
            }
            NotKept::OverBudget => sessions_full(self.sandbox.0.budgets.memory.limit()),
        })?;
        self.keep_or_undo(&before, &after).await
    }
}
