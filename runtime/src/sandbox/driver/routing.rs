//! Chooses the backend for a job.
//!
//! - Assumes: both backends enforce the same policy.
//! - Does not trust: a guest's wish for the microVM, which counts only before its code has begun.

use std::sync::Arc;

use super::turn::Turn;
use crate::sandbox::attempt::Halt;
use crate::sandbox::microvm::MicrovmBackend;
use crate::sandbox::shared::Shared;
use wardian_base::Result;
use wardian_base::executor::boxed;
use wardian_data::{Outcome, Stdin, Usage, Value};
use wardian_run::{Backend, Ended, Job, OsState, Script, Task, Trial, Work};
use wardian_wasm::{Computer, WasmBackend};

/// The guest of a session that an earlier release saved has no processes of its own.
const FOR_OLDER_GUESTS: &str = "fcntl grp mmap resource subprocess";

#[derive(Clone, Copy)]
pub(super) enum Route<'a> {
    Wasm,
    Microvm(&'a MicrovmBackend),
    /// Python, which the WebAssembly guest reads first. It may answer that it needs the microVM.
    ByImports(&'a MicrovmBackend),
}

impl<'a> Route<'a> {
    /// `None` for a command, if the policy has no shell.
    pub fn of(sandbox: &'a Shared, work: &Work) -> Option<Self> {
        match (work, &sandbox.microvm) {
            (Work::Command(_), _) if sandbox.unix.is_some() => Some(Self::Wasm),
            (Work::Command(_), microvm) => microvm.as_deref().map(Self::Microvm),
            (Work::Case(_, Trial { task: Task::Test(_), .. }), _) => Some(Self::Wasm),
            (Work::Run(script) | Work::Case(script, _), Some(microvm))
                if sandbox.policy.microvm.route_python && mentions(script, "import") =>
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
    pub async fn setting(self, wasm: &WasmBackend) -> Result<Option<(&'static str, Value)>> {
        let Self::ByImports(microvm) = self else { return Ok(None) };
        let modules = microvm.python_modules().await?;
        let more = if wasm.can_have_children() { "" } else { FOR_OLDER_GUESTS };
        Ok(Some(("microvm_modules", format!("{modules} {more}").into())))
    }

    pub async fn run(
        self,
        turn: &mut Turn<'_>,
        (wasm, computer): (&WasmBackend, Option<&Arc<Computer>>),
        job: &Job,
        os: OsState,
        stdin: Stdin,
    ) -> Result<(Outcome, Ended), Halt> {
        // The other futures are large, and most calls never need them.
        match self {
            Self::Wasm => Ok(wasm.run_on(computer, job, os, stdin).await?),
            Self::Microvm(microvm) => Ok(boxed(|| microvm.run(job, os, stdin)).await?),
            Self::ByImports(microvm) => {
                let first_try = wasm.run_on(computer, job, os.clone(), stdin).await?;
                let (_, Ended::NeedsMicrovm(stdin, about_interpreter)) = first_try else {
                    return Ok(first_try);
                };
                forget_the_first_try(job, microvm);
                turn.wait_for_microvm().await?;
                Ok(boxed(|| microvm.run_moved(job, os, stdin, &about_interpreter)).await?)
            }
        }
    }
}

/// Such a call waits for a VM before it starts, where that costs it no time and others no turn.
pub(super) fn will_likely_use_the_microvm(sandbox: &Shared, work: &Work) -> bool {
    let has_only_its_programs = sandbox.policy.microvm.route_python && sandbox.unix.is_none();
    let (Work::Run(script) | Work::Case(script, _)) = work else { return false };
    sandbox.microvm.is_some()
        && has_only_its_programs
        && (mentions(script, "subprocess") || mentions(script, "os.system"))
}

fn mentions(script: &Script, word: &str) -> bool {
    script.code.source.as_bytes().windows(word.len()).any(|part| part == word.as_bytes())
}

fn forget_the_first_try(job: &Job, microvm: &MicrovmBackend) {
    let isolation = microvm.isolation();
    let mut facts = job.progress.facts();
    facts.started = None;
    facts.usage = Usage::default();
    facts.isolation = Some(isolation);
}
