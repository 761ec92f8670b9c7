//! Chooses the backend for a job.
//!
//! - Assumes: both backends enforce the same policy.
//! - Does not trust: a guest's wish for the microVM, which counts only before its code has begun.

use super::shared::{Shared, no_microvm};
use super::turn::Turn;
use crate::backends::microvm::MicrovmBackend;
use crate::backends::wasm::WasmBackend;
use crate::backends::{Backend, Finished};
use crate::base::Result;
use crate::base::executor::unless_cancelled;
use crate::data::{Language, Outcome, Request};
use crate::run::{Job, Need, OsState};

pub(super) enum Route<'a> {
    Wasm,
    Microvm(&'a MicrovmBackend),
    /// Python, which the WebAssembly guest reads first. It may answer that it needs the microVM.
    ByImports(&'a MicrovmBackend),
    /// It needs the microVM, and the policy has none.
    NotGranted,
}

impl<'a> Route<'a> {
    pub fn by_language(sandbox: &'a Shared, request: &Request) -> Self {
        match (request.language, &sandbox.microvm) {
            (Language::Shell, Some(microvm)) => Self::Microvm(microvm),
            (Language::Shell, None) => Self::NotGranted,
            (Language::Python, Some(microvm)) if sandbox.policy.microvm.route_python => {
                Self::ByImports(microvm)
            }
            (Language::Python, _) => Self::Wasm,
        }
    }
}

pub(super) async fn run(
    sandbox: &Shared,
    wasm: &WasmBackend,
    turn: &mut Turn<'_>,
    job: &mut Job,
    os: OsState,
) -> Result<Finished> {
    let microvm = match Route::by_language(sandbox, &job.request) {
        Route::NotGranted => return Ok(Finished::new(Outcome::forbidden(no_microvm()), os)),
        Route::Microvm(microvm) => microvm,
        Route::ByImports(microvm) if may_import(job) => {
            // The guest reads the imports after the static checks, and before any of the code runs.
            job.settings.push(("microvm_modules", microvm.python_modules().await?.into()));
            let tried = wasm.run(job, os.clone()).await?;
            let Some(Need::Microvm) = tried.need else { return Ok(tried) };
            {
                let (isolation, mut facts) = (Some(microvm.isolation()), job.progress.facts());
                (facts.started, facts.usage, facts.isolation) = (None, <_>::default(), isolation);
            }
            let waiting = unless_cancelled(job.request.cancel.as_ref(), turn.wait_for_microvm());
            if waiting.await.transpose()?.is_none() {
                return Ok(Finished::new(Outcome::cancelled(), os));
            }
            microvm
        }
        Route::Wasm | Route::ByImports(_) => return wasm.run(job, os).await,
    };
    // Its future is large, and most runs never get here.
    Box::pin(microvm.run(job, os)).await
}

fn may_import(job: &Job) -> bool {
    !job.only_compiles
        && job.rows.is_none()
        && job.request.source.as_bytes().windows(6).any(|word| word == b"import")
}
