//! The microVM backend: a virtual machine with its own kernel, cloned afresh for every command.

mod exchange;
mod pool;
mod qemu;
mod report;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use exchange::Exchange;
use pool::Pool;
use qemu::{Accelerator, Program};
pub(crate) use report::Report;
use wardian_guest_linux::frame::LARGEST_PAYLOAD;

use crate::executor::{START_A_THREAD, spawn_blocking, unless_cancelled};
use crate::process::Turns;
use crate::python::{Job, Reply, Stop, World};
use crate::{Error, Health, Isolation, Outcome, Policy, Result, Status, Usage};

/// The parts of the standard library that need an operating system.
const VM_ONLY_MODULES: &str = "fcntl grp mmap pty resource subprocess termios tty";
const EMULATED: &str = "KVM is not available, so the microVM is emulated. That is slower and a weaker boundary; \
    microvm.require_kvm in the policy refuses it";
const LOST_FILES: &str = "some files did not come back: they exceed the workspace's quotas, or their names are not UTF-8";

pub(crate) struct Microvm {
    pool: Arc<Pool>,
    turns: Turns,
    modules: OnceLock<String>,
}

impl Microvm {
    pub fn new(policy: &Policy, warm: usize) -> Self {
        let pool = Pool::new(policy.clone(), warm);
        pool.refill();
        Self {
            pool,
            turns: Turns::new(policy.microvm.concurrency as usize),
            modules: OnceLock::new(),
        }
    }

    pub fn prepare(&self, progress: &dyn Fn(&str)) -> Result<PathBuf> {
        self.pool.prepare(progress)
    }

    /// What a command would run behind, as far as is known without booting.
    pub fn isolation(&self) -> Isolation {
        let has_kvm = || Accelerator::check_kvm().is_ok();
        let booted = self.pool.booted().map(|accelerator| accelerator == Accelerator::Kvm);
        if booted.unwrap_or_else(has_kvm) { Isolation::Microvm } else { Isolation::MicrovmEmulated }
    }

    /// What only the VM's Python can import, between spaces.
    pub async fn python_modules(&self) -> Result<&str> {
        if let Some(modules) = self.modules.get() {
            return Ok(modules);
        }
        let read = |pool: &Pool| match &pool.policy.microvm {
            settings if settings.packages.is_empty() && settings.image.is_none() => {
                Ok(String::new())
            }
            _ => std::fs::read_to_string(pool.image(&|_| {})?.join("python-modules.txt"))
                .map_err(Error::io("read the microVM's image")),
        };
        let listed = self.on_a_thread(read).await?;
        Ok(self.modules.get_or_init(|| format!("{VM_ONLY_MODULES} {listed}")))
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Pool) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = self.pool.clone();
        let ended = spawn_blocking(move || work(&pool))?.await;
        ended.map_err(|error| Error::io(START_A_THREAD)(error.into()))?
    }

    /// Also says whether the workspace holds everything that the command left.
    pub async fn run(&self, job: &mut Job, world: &mut World) -> Result<(Outcome, bool)> {
        let python_request = (!job.request.is_shell).then(|| job.encode()).transpose()?.transpose();
        let python_request =
            match python_request.and_then(|frame| check(job, world).map(|()| frame)) {
                Ok(frame) => frame,
                Err(why) => return Ok((Outcome::invalid(why), false)),
            };
        let starting = async { (self.turns.take().await, self.on_a_thread(Pool::take).await) };
        let Some((_turn, taken)) = unless_cancelled(job.request.cancel.as_ref(), starting).await
        else {
            return Ok((Outcome::cancelled(), false));
        };
        let vm = taken?;

        let (started, limits, is_python) = (Instant::now(), job.limits, python_request.is_some());
        let isolation = self.isolation();
        {
            let mut facts = job.progress.facts();
            (facts.started, facts.isolation) = (Some(started), Some(isolation));
        }
        let mut report = Report::new(&limits, job.request.listener.clone(), world.now());
        let exchange = Exchange {
            policy: &self.pool.policy,
            limits,
            request: &mut job.request,
            python_request,
            workspace: world.workspace(),
        };
        let ended = exchange.run(&vm, &mut report).await;
        drop(vm);
        self.pool.refill();

        let mut outcome = conclude(ended, &report, job, is_python)?;
        let is_whole = outcome.status.leaves_a_state() && !report.has_lost_files;
        outcome.add_output(report.stdout, report.stderr);
        let peak_memory_bytes = report.exit.map_or(0, |exit| exit.peak_memory.min(limits.memory));
        outcome.usage =
            Usage { fuel: 0, peak_memory_bytes, wall_us: started.elapsed().as_micros() as u64 };
        outcome.truncated |= report.has_lost_files;
        outcome.warnings.extend(report.has_lost_files.then(|| LOST_FILES.into()));
        if job.request.seed.is_some() || job.request.fixed_clock.is_some() {
            outcome.warnings.push("a seed or a fixed clock has no effect in the microVM".into());
        }
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if isolation == Isolation::MicrovmEmulated && !HAS_WARNED.swap(true, Ordering::Relaxed) {
            outcome.warnings.push(EMULATED.into());
        }
        Ok((outcome, is_whole))
    }
}

/// Refuses what the VM cannot be given.
fn check(job: &Job, world: &mut World) -> Result<(), String> {
    let (request, workspace, arguments) = (&job.request, world.workspace(), &job.request.arguments);
    let why = if request.is_shell && job.has_inputs {
        "a shell command takes no inputs; give it arguments, files or standard input"
    } else if workspace.files().iter().any(|(_, id)| workspace.mounted(*id).is_some()) {
        "mounts do not reach the microVM; copy the data in as a file"
    } else if arguments.iter().map(|one| one.len() + 1).sum::<usize>() >= LARGEST_PAYLOAD
        || arguments.iter().any(|one| one.contains('\0'))
    {
        "the arguments are over 128KiB, or have a NUL in them"
    } else if request.stdin_bytes.as_ref().is_some_and(|bytes| bytes.len() > exchange::MOST_STDIN) {
        "standard input is over 32MiB; give such data as a file"
    } else {
        return Ok(());
    };
    Err(why.into())
}

fn conclude(
    ended: Result<(), Stop>,
    report: &Report,
    job: &Job,
    is_python: bool,
) -> Result<Outcome> {
    let crashed = |how: String| {
        Outcome::failed(Status::Crashed, "Crash", format!("the microVM failed: {how}"))
    };
    Ok(match (ended, &report.exit) {
        (Err(Stop::Host(error)), _) => return Err(error),
        (Err(Stop::Timeout), _) => Outcome::timed_out(job.limits.timeout),
        (Err(Stop::Cancelled), _) => Outcome::cancelled(),
        (Err(other), _) => crashed(other.to_string()),
        (Ok(()), None) => crashed("it gave no exit code".into()),
        (Ok(()), Some(exit)) if exit.lacked_memory && exit.code != 0 => {
            Outcome::out_of_memory(&job.limits)
        }
        (Ok(()), Some(_)) if is_python && !report.python_reply.is_empty() => {
            match Reply::decode(&report.python_reply, &job.limits) {
                Ok(Reply(outcome)) if outcome.status != Status::Rejected => outcome,
                _ => crashed("its reply is malformed".into()),
            }
        }
        (Ok(()), Some(exit)) if exit.code == 0 && !is_python => Outcome::new(Status::Ok),
        (Ok(()), Some(exit)) => Outcome::exited(exit.code.into()),
    })
}

/// Says what a VM here would be. It builds and boots nothing.
pub(crate) fn diagnose() -> (Health, String) {
    let qemu = match (Program::system(), wardian_guest_linux::image::check_buildable()) {
        _ if wardian_guest_linux::AGENT.is_empty() => {
            return (Health::Limited, "not in this build".into());
        }
        (_, Err(why)) => return (Health::Limited, format!("no image can be built: {why}")),
        (Some(_), _) => "the system's QEMU",
        (None, _) => "a private QEMU",
    };
    match Accelerator::check_kvm() {
        Ok(()) => {
            (Health::Ok, format!("KVM is offered, with {qemu}; `doctor --policy shell` tries it"))
        }
        Err(why) => {
            (Health::Limited, format!("emulated by {qemu}, which is the weaker boundary: {why}"))
        }
    }
}
