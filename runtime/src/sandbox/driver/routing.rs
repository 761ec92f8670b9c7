//! Chooses the backend for a job.
//!
//! - Assumes: both backends enforce the same policy.
//! - Does not trust: a guest's wish for the microVM, which counts only before its code has begun.

use super::turn::Turn;
use crate::sandbox::attempt::Halt;
use crate::sandbox::microvm::MicrovmBackend;
use crate::sandbox::shared::Shared;
use wardian_base::Result;
use wardian_data::{Outcome, Stdin, Usage, Value};
use wardian_run::{Backend, Ended, Job, OsState, Script, Work};
use wardian_wasm::WasmBackend;

#[derive(Clone, Copy)]
pub(super) enum Route<'a> {
    Wasm,
    Microvm(&'a MicrovmBackend),
    /// Python, which the WebAssembly guest reads first. It may answer that it needs the microVM.
    ByImports(&'a MicrovmBackend),
}

impl<'a> Route<'a> {
    /// `None` if it needs the microVM, and the policy has none.
    pub fn of(sandbox: &'a Shared, work: &Work) -> Option<Self> {
        match (work, &sandbox.microvm) {
            (Work::Command(_), microvm) => microvm.as_ref().map(Self::Microvm),
            (Work::Run(script) | Work::Case(script, _), Some(microvm))
                if sandbox.policy.microvm.route_python && may_import(script) =>
            {
                Some(Self::ByImports(microvm))
            }
            _ => Some(Self::Wasm),
        }
    }

    pub async fn wait(self, turn: &mut Turn<'_>, wasm: &WasmBackend) -> Result<(), Halt> {
        match self {
            Self::Microvm(_) => turn.wait_for_microvm().await,
            Self::Wasm | Self::ByImports(_) => turn.wait_for_wasm(wasm.pool).await,
        }
    }

    /// Has the guest read the imports, after the static checks and before any of the code runs.
    pub async fn setting(self) -> Result<Option<(&'static str, Value)>> {
        let Self::ByImports(microvm) = self else { return Ok(None) };
        Ok(Some(("microvm_modules", microvm.python_modules().await?.into())))
    }

    pub async fn run(
        self,
        turn: &mut Turn<'_>,
        wasm: &WasmBackend,
        job: &Job,
        os: OsState,
        stdin: Stdin,
    ) -> Result<(Outcome, Ended), Halt> {
        // The other futures are large, and most calls never need them.
        match self {
            Self::Wasm => Ok(wasm.run(job, os, stdin).await?),
            Self::Microvm(microvm) => Ok(Box::pin(microvm.run(job, os, stdin)).await?),
            Self::ByImports(microvm) => {
                let stdin = match Box::pin(wasm.run(job, os.clone(), stdin)).await? {
                    (_, Ended::NeedsMicrovm(unread)) => unread,
                    ended => return Ok(ended),
                };
                forget_the_first_try(job, microvm);
                turn.wait_for_microvm().await?;
                Ok(Box::pin(microvm.run(job, os, stdin)).await?)
            }
        }
    }
}

fn may_import(script: &Script) -> bool {
    script.code.source.as_bytes().windows(6).any(|word| word == b"import")
}

fn forget_the_first_try(job: &Job, microvm: &MicrovmBackend) {
    let isolation = microvm.isolation();
    let mut facts = job.progress.facts();
    facts.started = None;
    facts.usage = Usage::default();
    facts.isolation = Some(isolation);
}
