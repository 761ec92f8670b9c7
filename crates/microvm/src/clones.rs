//! A sandbox's template, and its clones that are warmed and waiting.
//!
//! - Assumes: no one's code has run in the template or in a clone that waits.
//! - Does not trust: a clone once it has been given out. None comes back.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use wardian_guest_linux::frame::Kind;

use super::confine::Offer;
use super::exchange::{Command, Exchange};
use super::firecracker::Firecracker;
use super::qemu::Qemu;
use super::report::AgentReport;
use super::setup::Files;
use super::template::Template;
use super::vmm::{Accelerator, Hardware, Vm, Vmm};
use super::{connection, image, kvm};
use wardian_base::executor::{block_on, spawn_blocking};
use wardian_base::lock::lock;
use wardian_base::notices::Notices;
use wardian_base::per_process::BuiltOnce;
use wardian_base::{Error, ErrorKind, Result};
use wardian_data::policy::Monitor;
use wardian_data::{Policy, Stdin};
use wardian_run::Deadline;
use wardian_vfs::Workspace;

/// For the kernel, the agent and the page cache.
const SYSTEM_RAM: u64 = 160 << 20;
/// A small file takes a whole page, and the kernel and the agent each have a record of it.
const RAM_PER_ENTRY: u64 = 6 << 10;
/// Brings the usual programs into the template's page cache.
const TEMPLATE_WARM_UP: &str = "echo 1 | cat | grep 1 | sed p | awk 1 | sort | jq . && python3 -c 'import ast, decimal, datetime, json, subprocess'";
/// Under emulation, a clone's first command is slow because no code has been translated yet.
const CLONE_WARM_UP: &str = "echo";

pub struct Clones {
    pub(super) policy: Policy,
    template: BuiltOnce<Booted>,
    warm: Mutex<Warm>,
}

struct Booted {
    template: Template,
    why_emulated: Option<String>,
    offer: Offer,
}

#[derive(Default)]
struct Warm {
    paused: Vec<Box<dyn Vm>>,
    wanted: usize,
    /// The process that has a thread making more.
    filler: Option<u32>,
}

impl Clones {
    pub fn new(policy: Policy, warm: usize) -> Arc<Self> {
        Arc::new(Self {
            policy,
            template: BuiltOnce::default(),
            warm: Mutex::new(Warm { wanted: warm, ..Warm::default() }),
        })
    }

    fn template(&self, notices: Notices<'_>) -> Result<Arc<Booted>> {
        self.template.get_or_build(|| self.make_template(notices))
    }

    /// `None` under KVM. Before there is a template, it tells what is known without booting.
    pub(super) fn why_emulated(&self) -> Option<String> {
        self.template.get().map_or_else(|| kvm::check().err(), |it| it.why_emulated.clone())
    }

    pub(super) fn weak_confinement(&self) -> Option<String> {
        self.template.get()?.offer.weakness.clone()
    }

    fn make_template(&self, notices: Notices<'_>) -> Result<Booted> {
        let policy = &self.policy;
        if wardian_guest_linux::AGENT.is_empty() {
            return Err(unavailable(
                "this build has no microVM, which needs x86-64 Linux and a static libc".into(),
            ));
        }
        let mut why_emulated = kvm::check().err();
        why_emulated.iter().try_for_each(|why| self.allow_emulation(why))?;
        let usual = if why_emulated.is_none() { Accelerator::Kvm } else { Accelerator::Emulation };
        let mut offer = Offer::under(usual)?;
        let requires_confinement = policy.microvm.require_confinement;
        if let Some(why) = offer.weakness.as_ref().filter(|_| requires_confinement) {
            let message = format!("the policy's microvm.require_confinement is on, but {why}");
            return Err(unavailable(message));
        }
        let vmm: Arc<dyn Vmm> = match policy.microvm.monitor {
            Monitor::Qemu => Arc::new(Qemu::find(notices).map_err(Error::io("get QEMU"))?),
            Monitor::Firecracker => Arc::new(Firecracker::find().map_err(unavailable)?),
        };
        let image = image::find(&policy.microvm, notices)?;
        let files = policy.workspace.size + RAM_PER_ENTRY * u64::from(policy.workspace.entries);
        let ram_mib =
            (policy.limits.memory + SYSTEM_RAM + files.min(4 << 30)).div_ceil(2 << 20) * 2;
        let boot = |accelerator, kvm| {
            let image = image.clone();
            let hardware = Hardware { accelerator, kvm, image, ram_mib, requires_confinement };
            let timeout = hardware.time_to_boot();
            let ready = |agent: &UnixStream| {
                wait_until_ready(agent, timeout).and_then(|()| warm_up(agent, TEMPLATE_WARM_UP))
            };
            Template::get(vmm.clone(), hardware, &ready, notices)
        };
        if why_emulated.is_none() {
            match boot(Accelerator::Kvm, offer.kvm) {
                Ok(template) => return Ok(Booted { template, why_emulated, offer }),
                Err(error) if policy.microvm.monitor == Monitor::Firecracker => return Err(error),
                Err(error) => self.allow_emulation(why_emulated.insert(error.to_string()))?,
            }
            offer = Offer::under(Accelerator::Emulation)?;
        }
        Ok(Booted { template: boot(Accelerator::Emulation, offer.kvm)?, why_emulated, offer })
    }

    fn allow_emulation(&self, why: &str) -> Result<()> {
        let settings = &self.policy.microvm;
        let demand = match settings.monitor {
            Monitor::Firecracker => "the policy's microvm.monitor is Firecracker, which needs KVM",
            Monitor::Qemu if settings.require_kvm => "the policy's microvm.require_kvm is on",
            Monitor::Qemu => return Ok(()),
        };
        Err(unavailable(format!("{demand}, but {why}")))
    }

    /// A running clone that no one's code has touched. This blocks.
    pub(super) fn take(&self) -> Result<Box<dyn Vm>> {
        let booted = self.template(Notices::TRACED)?;
        let waiting = lock(&self.warm).paused.pop().filter(|vm| vm.is_ours());
        let resumed = waiting.and_then(|mut vm| vm.resume().is_ok().then_some(vm));
        resumed
            .map_or_else(|| booted.template.restore(), Ok)
            .map_err(Error::io("start the microVM"))
    }

    /// Starts to replace the clones that have been taken.
    pub fn refill(self: &Arc<Self>) {
        let mut warm = lock(&self.warm);
        let process = Some(std::process::id());
        if warm.paused.len() < warm.wanted
            && warm.filler != process
            && let clones = Arc::downgrade(self)
            && spawn_blocking(move || fill(&clones)).is_ok()
        {
            warm.filler = process;
        }
    }

    /// Blocks until the template, and the clones that should be waiting, are there.
    pub fn prepare(self: &Arc<Self>, notices: Notices<'_>) -> Result<PathBuf> {
        let image = self.template(notices)?.template.hardware.image.clone();
        self.refill();
        while lock(&self.warm).filler == Some(std::process::id()) {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(image)
    }
}

fn fill(clones: &Weak<Clones>) {
    while let Some(clones) = clones.upgrade() {
        let made = clones.template(Notices::TRACED).and_then(|booted| {
            let warmed = booted.template.restore().and_then(|mut vm| {
                warm_up(vm.agent(), CLONE_WARM_UP).and_then(|()| vm.pause()).map(|()| vm)
            });
            warmed.map_err(Error::io("start the microVM"))
        });
        let mut warm = lock(&clones.warm);
        // The next command meets the same failure, and reports it.
        let has_failed = made
            .map(|vm| warm.paused.push(vm))
            .inspect_err(|error| tracing::warn!(%error))
            .is_err();
        if has_failed || warm.paused.len() >= warm.wanted {
            warm.filler = None;
            return;
        }
    }
}

fn wait_until_ready(agent: &UnixStream, timeout: Duration) -> io::Result<()> {
    let mut socket = connection::connect(agent)?;
    let deadline = Deadline::new(Instant::now(), timeout, None);
    match block_on(deadline.wait(connection::read_frame(&mut socket.split().0)))
        .and_then(|frame| frame)
    {
        Ok((Kind::Ready, _)) => Ok(()),
        other => Err(io::Error::other(format!(
            "it did not boot ({})",
            other.err().map(|stop| stop.to_string()).unwrap_or_default()
        ))),
    }
}

/// Bash starts in one way for a session, and in another without one.
fn warm_up(agent: &UnixStream, command: &str) -> io::Result<()> {
    run_own(agent, "echo", Files::First)?;
    run_own(agent, command, Files::Once).map(drop)
}

/// Gives its output. It runs under a policy of its own, so that no variable of a real one gets into
/// the snapshot.
pub(super) fn run_own(agent: &UnixStream, command: &str, files: Files) -> io::Result<String> {
    let policy = Policy::default();
    let mut limits = policy.limits;
    limits.timeout = Duration::from_secs(120);
    let mut workspace = Workspace::new(&policy.workspace, 0);
    let mut report = AgentReport::new(&limits, None, 0);
    let exchange = Exchange {
        policy: &policy,
        limits,
        command: Command::Script(command.into(), (files != Files::Once).then_some(&[])),
        arguments: &[],
        stdin: Stdin::default(),
        cancel: None,
        workspace: &mut workspace,
        changes: Vec::new(),
        files,
    };
    block_on(exchange.run(agent, &mut report))
        .map_err(|stop| io::Error::other(stop.to_string()))?;
    match report.exit {
        Some(exit) if exit.status == 0 => Ok(report.stdout.finish().0),
        _ => {
            Err(io::Error::other(format!("its first command failed: {}", report.stderr.finish().0)))
        }
    }
}

fn unavailable(message: String) -> Error {
    Error::new(ErrorKind::MicrovmUnavailable, message)
}
