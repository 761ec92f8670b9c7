//! The wait for a run's turn: under the sandbox's own limit, and then in the process's pool.

use std::sync::{Arc, Mutex};

use tokio::sync::OwnedSemaphorePermit;

use super::Sandbox;
use crate::Result;
use crate::lock::lock;

/// Makes a run count against its sandbox's concurrency until this is dropped too. A server keeps
/// it until the outcome has left its memory, so that outcomes cannot pile up.
#[derive(Clone, Default)]
pub struct KeptTurn(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

impl Sandbox {
    /// A nested run uses the turn of the run that waits for it.
    pub(super) async fn turn(
        &self,
        is_nested: bool,
        kept: Option<KeptTurn>,
    ) -> Result<[Option<OwnedSemaphorePermit>; 2]> {
        let mut own = if is_nested { None } else { Some(self.0.turns.take().await?) };
        if let Some(kept) = kept {
            *lock(&kept.0) = own.take();
        }
        Ok([Some(self.0.pool.slot(is_nested).await?), own])
    }
}
