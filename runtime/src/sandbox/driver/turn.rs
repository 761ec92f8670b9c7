//! The wait for a run's turn: under the sandbox's own limit, and for what its backend needs.
//!
//! - Assumes: each nested run has a waiting one, which bounds their number.
//! - Does not trust: that a waiting future is kept.

use tokio::sync::OwnedSemaphorePermit;

use crate::sandbox::attempt::Halt;
use crate::sandbox::audit::AuditLog;
use crate::sandbox::shared::Shared;
use wardian_base::Cancel;
use wardian_base::Result;
use wardian_base::executor::unless_cancelled;
use wardian_base::turns::KeptTurn;
use wardian_data::Attachments;
use wardian_run::functions::Nesting;
use wardian_wasm::{Claim, Pool};

/// Permission to run, until it is dropped.
pub(super) struct Turn<'a> {
    sandbox: &'a Shared,
    caller: Option<String>,
    cancel: Option<Cancel>,
    /// Such a run uses the turn of the run that waits for it.
    is_nested: bool,
    kept: Option<KeptTurn>,
    slot: Option<OwnedSemaphorePermit>,
    of_microvm: Option<OwnedSemaphorePermit>,
    own: Option<OwnedSemaphorePermit>,
}

impl<'a> Turn<'a> {
    pub fn new(sandbox: &'a Shared, attachments: &Attachments) -> Self {
        Self {
            sandbox,
            caller: attachments.caller.clone(),
            cancel: attachments.cancel.clone(),
            is_nested: Nesting::current().is_awaited(),
            kept: attachments.kept_turn.clone(),
            slot: None,
            of_microvm: None,
            own: None,
        }
    }

    pub async fn wait_for_wasm(&mut self, pool: &Pool) -> Result<(), Halt> {
        let cancel = self.cancel.clone();
        let taken = unless_cancelled(cancel.as_ref(), self.take_slot(pool)).await;
        taken.ok_or_else(Halt::cancelled)??;
        Ok(self.check_log()?)
    }

    pub async fn wait_for_microvm(&mut self) -> Result<(), Halt> {
        let cancel = self.cancel.clone();
        let taken = unless_cancelled(cancel.as_ref(), self.take_microvm()).await;
        taken.ok_or_else(Halt::cancelled)??;
        Ok(self.check_log()?)
    }

    async fn take_slot(&mut self, pool: &Pool) -> Result<()> {
        if self.of_microvm.is_none() {
            self.take_own().await?;
        }
        let claim = match self.sandbox.turns.taken() {
            _ if self.is_nested => Claim::Nested,
            1 => Claim::FirstOfItsSandbox,
            _ => Claim::Usual,
        };
        self.slot = Some(pool.slot(claim).await?);
        Ok(())
    }

    /// Holds nothing that Python needs until a VM is about to be free. A nested run goes ahead,
    /// since those at the head of the line may be waiting for its caller's turn.
    async fn take_microvm(&mut self) -> Result<()> {
        self.slot = None;
        if self.of_microvm.is_some() {
            return Ok(());
        }
        self.own = None;
        if !self.is_nested {
            if let Some(kept) = &self.kept {
                kept.keep(None);
            }
            self.of_microvm = Some(self.sandbox.microvm_line.take().await?);
        }
        self.take_own().await
    }

    async fn take_own(&mut self) -> Result<()> {
        if !self.is_nested {
            self.own = Some(self.sandbox.turns.take(self.caller.as_deref()).await?);
        }
        if let Some(kept) = &self.kept {
            kept.keep(self.own.take());
        }
        Ok(())
    }

    /// It may have failed while this run waited.
    fn check_log(&self) -> Result<()> {
        self.sandbox.audit_log.as_deref().map_or(Ok(()), AuditLog::check)
    }
}
