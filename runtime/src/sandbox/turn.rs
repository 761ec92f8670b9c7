//! The wait for a run's turn: under the sandbox's own limit, and then in the process's pool.
//!
//! - Assumes: each nested run has a waiting one, which bounds their number.
//! - Does not trust: that a waiting future is kept.

use tokio::sync::OwnedSemaphorePermit;

use super::shared::Sandbox;
use crate::backends::wasm::Pool;
use crate::base::Result;
use crate::base::turns::KeptTurn;

impl Sandbox {
    /// A nested run uses the turn of the run that waits for it.
    pub(super) async fn turn(
        &self,
        pool: &Pool,
        is_nested: bool,
        kept: Option<KeptTurn>,
    ) -> Result<[Option<OwnedSemaphorePermit>; 2]> {
        let mut own = if is_nested { None } else { Some(self.0.turns.take().await?) };
        if let Some(kept) = kept {
            kept.keep(own.take());
        }
        Ok([Some(pool.slot(is_nested).await?), own])
    }
}
