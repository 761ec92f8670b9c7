//! The microVM backend: a virtual machine with its own kernel, cloned afresh for every command
//! that has no session.
//!
//! - Assumes: the VMM and its confinement hold the guest.
//! - Does not trust: the guest's kernel, the agent and the command.

#![allow(missing_docs, reason = "users see only what `wardian` exports")]

mod clones;
mod confine;
mod connection;
mod exchange;
pub mod file_frames;
mod filter;
mod firecracker;
mod image;
mod kvm;
mod paused;
mod process;
mod program;
mod qemu;
mod report;
mod setup;
mod template;
mod vmm;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use clones::Clones;
pub use confine::weak_confinement;
use exchange::{ABOUT_INTERPRETER, Command, Exchange};
use paused::PausedVms;
pub use report::AgentReport;
use setup::Files;
use tokio::sync::OwnedSemaphorePermit;
use vmm::Vm;
use wardian_guest_linux::frame::LARGEST_PAYLOAD;

use wardian_base::budget::Budget;
use wardian_base::executor::{START_A_THREAD, spawn_blocking, unless_cancelled};
use wardian_base::notices::Notices;
use wardian_base::turns::Turns;
use wardian_base::{Error, Result};
use wardian_data::policy::Limits;
use wardian_data::{Health, Isolation, Outcome, Policy, Status, Stdin, Usage};
use wardian_run::{
    Backend, ClaimedOutcome, End, Ended, Job, KeptMemory, Order, OsState, ProgramHost, Script,
    Shell, Stop, Work, add_output, explain_exit_code,
};
use wardian_vfs::Workspace;

/// The parts of the standard library that need a terminal.
const VM_ONLY_MODULES: &str = "pty termios tty";
const HAS_MOUNTS: &str = "mounts do not reach the microVM; copy the data in as a file";
const EMULATED: &str = "the microVM is emulated, which is slower and a weaker boundary; \
    microvm.require_kvm in the policy refuses that. KVM cannot be used";
const LOST_FILES: &str = "some files did not come back: they exceed the workspace's quotas, or their names are too long or not UTF-8";
const LOST_ENVIRONMENT: &str = "the working directory and variables are as before this command: it replaced or killed \
    the shell, exited through an EXIT trap of its own, or exported over 128KiB";

pub struct MicrovmBackend {
    clones: Arc<Clones>,
    paused: PausedVms,
    turns: Turns,
    modules: OnceLock<String>,
}

impl MicrovmBackend {
    /// The files of paused VMs take what is left of `sessions`.
    pub fn new(policy: &Policy, warm: usize, sessions: Budget) -> Self {
        // Passed variables keep the values that they have now, as in WebAssembly.
        let mut fixed = policy.clone();
        fixed.environment.set = policy.environment.resolve();
        fixed.environment.pass = Vec::new();
        let clones = Clones::new(fixed, warm);
        clones.refill();
        Self {
            clones,
            paused: PausedVms::new(policy.microvm.paused as usize, sessions),
            turns: Turns::new(policy.microvm.concurrency as usize),
            modules: OnceLock::new(),
        }
    }

    pub fn prepare(&self, notices: Notices<'_>) -> Result<PathBuf> {
        self.clones.prepare(notices)
    }

    pub fn why_emulated(&self) -> Option<String> {
        self.clones.why_emulated()
    }

    /// Ends the paused VMs for which the sessions have left no room.
    pub fn give_way_to_sessions(&self) {
        self.paused.trim();
    }

    /// What only the VM's Python can import, between spaces.
    pub async fn python_modules(&self) -> Result<&str> {
        if let Some(modules) = self.modules.get() {
            return Ok(modules);
        }
        let listed =
            self.on_a_thread(|clones| image::python_modules(&clones.policy.microvm)).await?;
        Ok(self.modules.get_or_init(|| format!("{VM_ONLY_MODULES} {listed}")))
    }

    /// A running VM, and the files that it holds if it is the session's own.
    async fn start(
        &self,
        shell: &mut Shell,
    ) -> Result<(OwnedSemaphorePermit, Box<dyn Vm>, Option<Workspace>)> {
        let turn = self.turns.take().await?;
        if let Some((vm, files)) = self.paused.resume(shell) {
            return Ok((turn, vm, Some(files)));
        }
        // The thread has the turn, since it starts the VM even if this call is dropped.
        let (vm, turn) = self.on_a_thread(move |clones| Ok((clones.take()?, turn))).await?;
        Ok((turn, vm, None))
    }

    /// Only the first use in a process has any.
    fn warnings(&self) -> Vec<String> {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if HAS_WARNED.swap(true, Ordering::Relaxed) {
            return Vec::new();
        }
        let emulated = self.why_emulated().map(|why| format!("{EMULATED}: {why}"));
        let weak = self.clones.weak_confinement().map(|weakness| {
            format!("{weakness}; microvm.require_confinement in the policy refuses that")
        });
        emulated.into_iter().chain(weak).collect()
    }

    /// As far as is known without booting.
    fn boundary(&self) -> Isolation {
        self.why_emulated().map_or(Isolation::Microvm, |_| Isolation::MicrovmEmulated)
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Clones) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let clones = self.clones.clone();
        let ended = spawn_blocking(move || work(&clones))?.await;
        ended.map_err(|error| Error::io(START_A_THREAD)(error.into()))?
    }
}

impl Backend for MicrovmBackend {
    fn isolation(&self) -> Isolation {
        self.boundary()
    }

    async fn run(&self, job: &Job, os: OsState, stdin: Stdin) -> Result<(Outcome, Ended)> {
        self.run_moved(job, os, stdin, "").await
    }
}

impl MicrovmBackend {
    pub fn for_programs(self: &Arc<Self>) -> Option<Arc<dyn ProgramHost>> {
        Some(self.clone())
    }

    /// `about_interpreter` is what the WebAssembly guest has said, if the job comes from there.
    pub async fn run_moved(
        &self,
        job: &Job,
        mut os: OsState,
        stdin: Stdin,
        about_interpreter: &str,
    ) -> Result<(Outcome, Ended)> {
        let Order { work, options, limits, attachments } = &job.order;
        let script = work.script().expect("no call is suspended in a VM");
        let is_python = !matches!(work, Work::Command(_));
        let is_to_be_kept = matches!(job.end, End::Keep(_));
        let kept = os.shell.environment.clone();
        let command = match is_python {
            // No host function reaches the VM.
            true => job.encode(script, None)?.map(|it| Command::Python(it, about_interpreter)),
            false => script.command().map(|it| Command::Script(it, is_to_be_kept.then_some(&kept))),
        };
        let checked = command
            .and_then(|command| check(&command, script, &stdin, os.workspace()).map(|()| command));
        let command = match checked {
            Ok(command) => command,
            Err(why) => return Ok((Outcome::invalid(why), Ended::Done(os))),
        };
        let starting = self.start(&mut os.shell);
        let Some(taken) = unless_cancelled(attachments.cancel.as_ref(), starting).await else {
            return Ok((Outcome::cancelled(), Ended::Done(os)));
        };
        // In this order, so that the VM is gone before its turn is.
        let (turn, vm, held) = taken?;
        let files = match (is_to_be_kept, &held) {
            (false, _) => Files::Once,
            (true, None) => Files::First,
            (true, Some(_)) => Files::Continued,
        };
        let held = held.unwrap_or_else(|| os.workspace().emptied());
        let changes = match file_frames::changes(os.workspace(), &held) {
            Ok(changes) => changes,
            Err(why) => return Ok((Outcome::invalid(why), Ended::Done(os))),
        };
        drop(held);

        let started = Instant::now();
        let isolation = self.boundary();
        job.progress.facts().started = Some(started);
        job.progress.facts().isolation = Some(isolation);
        let mut report = AgentReport::new(limits, attachments.listener.clone(), os.now());
        let exchange = Exchange {
            policy: &self.clones.policy,
            limits: *limits,
            command,
            arguments: &script.code.arguments,
            stdin,
            cancel: attachments.cancel.clone(),
            workspace: &mut os.tree.workspace,
            changes,
            files,
        };
        let ended = exchange.run(vm.agent(), &mut report).await;

        let mut outcome = conclude(ended, &report, limits, is_python)?;
        let is_kept = is_to_be_kept && outcome.status.leaves_a_state() && !report.has_lost_files;
        if is_kept {
            self.paused.keep((vm, os.workspace().clone()), &mut os.shell);
        } else if report.is_done {
            // Nothing runs in it any more, and the kernel is slow to free it.
            _ = spawn_blocking(move || drop((vm, turn)));
        } else {
            drop(vm);
        }
        self.clones.refill();
        if is_kept && !is_python {
            match report.environment.take() {
                Some(environment) => os.shell.environment = environment.into(),
                None => outcome.warnings.push(LOST_ENVIRONMENT.into()),
            }
        }
        add_output(&mut outcome, report.stdout, report.stderr);
        let peak_memory = report.exit.map_or(0, |exit| exit.peak_memory.min(limits.memory));
        outcome.usage = Usage::new(0, peak_memory).after(started.elapsed());
        if report.has_lost_files {
            outcome.truncated = true;
            outcome.warnings.push(LOST_FILES.into());
        }
        if options.seed.is_some() || options.fixed_clock.is_some() {
            outcome.warnings.push("a seed or a fixed clock has no effect in the microVM".into());
        }
        outcome.warnings.extend(self.warnings());
        let ended = if is_kept { Ended::Kept(os, KeptMemory::AsBefore) } else { Ended::Done(os) };
        Ok((outcome, ended))
    }
}

/// Refuses what the VM cannot be given.
fn check(
    command: &Command<'_>,
    script: &Script,
    stdin: &Stdin,
    workspace: &Workspace,
) -> Result<(), String> {
    let arguments = &script.code.arguments;
    let why = if workspace.has_mounts() {
        HAS_MOUNTS
    } else if arguments.iter().map(|one| one.len() + 1).sum::<usize>() >= LARGEST_PAYLOAD
        || arguments.iter().any(|one| one.contains('\0'))
    {
        "the arguments are over 128KiB, or have a NUL in them"
    } else if let Command::Python(_, about) = command
        && ABOUT_INTERPRETER.len() + about.len() >= LARGEST_PAYLOAD - 1
    {
        "the code has to move to the microVM, and its environment is over 128KiB"
    } else if stdin.bytes().is_some_and(|bytes| bytes.len() > exchange::MOST_STDIN) {
        "standard input is over 32MiB; give such data as a file"
    } else {
        return Ok(());
    };
    Err(why.into())
}

fn conclude(
    ended: Result<(), Stop>,
    report: &AgentReport,
    limits: &Limits,
    is_python: bool,
) -> Result<Outcome> {
    let crashed = |how: String| {
        Outcome::failed(Status::Crashed, "Crash", format!("the microVM failed: {how}"))
    };
    Ok(match (ended, &report.exit) {
        (Err(Stop::Host(error)), _) => return Err(error),
        (Err(Stop::Timeout), _) => Outcome::timed_out(limits.timeout),
        (Err(Stop::Cancelled), _) => Outcome::cancelled(),
        (Err(other), _) => crashed(other.to_string()),
        (Ok(()), None) => crashed("it gave no exit code".into()),
        (Ok(()), Some(exit)) if exit.lacked_memory && exit.status != 0 => {
            Outcome::out_of_memory(limits)
        }
        (Ok(()), Some(_)) if is_python && !report.python_reply.is_empty() => {
            match ClaimedOutcome::decode(&report.python_reply, limits) {
                Ok(ClaimedOutcome { outcome, .. }) if outcome.status != Status::Rejected => outcome,
                _ => crashed("its reply is malformed".into()),
            }
        }
        (Ok(()), Some(exit)) if exit.status == 0 && !is_python => Outcome::new(Status::Ok),
        (Ok(()), Some(exit)) => {
            let mut outcome = Outcome::exited(exit.code().into());
            outcome.warnings.extend(explain_exit_code(exit.code()));
            outcome
        }
    })
}

pub const IS_BUILT: bool = true;

/// Says what a VM here would be. It builds and boots nothing.
pub fn diagnose() -> (Health, String) {
    if wardian_guest_linux::AGENT.is_empty() {
        return (Health::Limited, "not in this build".into());
    } else if let Err(why) = wardian_guest_linux::image::check_buildable() {
        return (Health::Limited, format!("no image can be built: {why}"));
    }
    let qemu = qemu::Qemu::describe();
    match kvm::check() {
        Ok(()) => {
            (Health::Ok, format!("KVM is offered, with {qemu}; `doctor --policy shell` tries it"))
        }
        Err(why) => {
            (Health::Limited, format!("emulated by {qemu}, which is the weaker boundary: {why}"))
        }
    }
}
