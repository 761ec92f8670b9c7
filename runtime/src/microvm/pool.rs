//! A sandbox's template, and its clones that are warmed and waiting.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use wardian_guest_linux::frame::Kind;
use wardian_guest_linux::image;

use super::exchange::{self, Exchange};
use super::qemu::{Accelerator, Machine, Program, Template, Vm};
use super::report::Report;
use crate::cache::{Cache, sha256_hex};
use crate::executor::{block_on, spawn_blocking};
use crate::lock::lock;
use crate::process::BuiltOnce;
use crate::python::Watch;
use crate::workspace::Workspace;
use crate::{Error, Policy, Request, Result};

/// For the kernel, the agent and the page cache.
const SYSTEM_RAM: u64 = 160 << 20;
/// Brings the usual programs into the template's page cache.
const TEMPLATE_WARM_UP: &str = "echo 1 | cat | grep 1 | sed p | awk 1 | sort | jq . && python3 -c 'import ast, decimal, datetime, json, subprocess'";
/// Under emulation, a clone's first command is slow because no code has been translated yet.
const CLONE_WARM_UP: &str = "echo";

pub(crate) struct Pool {
    pub(super) policy: Policy,
    template: BuiltOnce<Template>,
    warm: Mutex<Warm>,
}

#[derive(Default)]
struct Warm {
    paused: Vec<Vm>,
    wanted: usize,
    /// The process that has a thread filling the pool.
    filler: Option<u32>,
}

impl Pool {
    pub fn new(policy: Policy, warm: usize) -> Arc<Self> {
        Arc::new(Self {
            policy,
            template: BuiltOnce::default(),
            warm: Mutex::new(Warm { wanted: warm, ..Warm::default() }),
        })
    }

    /// The image's folder. It is built if need be, so this may block for a minute.
    pub fn image(&self, progress: &dyn Fn(&str)) -> Result<PathBuf> {
        let settings = &self.policy.microvm;
        if let Some(given) = &settings.image {
            return match ["root.erofs", "vmlinux", "modules"]
                .iter()
                .find(|part| !given.join(part).exists())
            {
                Some(part) => Err(Error::Config(format!(
                    "microvm.image is {}, which has no {part}",
                    given.display()
                ))),
                None => Ok(given.clone()),
            };
        }
        let name = format!(
            "wardian-{}.image",
            &sha256_hex(format!("{} {:?}", image::RECIPE_VERSION, settings.packages))[..32]
        );
        let built = Cache::get_or_build_folder(&name, progress, |out| {
            image::build(&settings.packages, out, progress)
        });
        built.map_err(Error::io("build the microVM's image"))
    }

    pub(super) fn template(&self, progress: &dyn Fn(&str)) -> Result<Arc<Template>> {
        self.template.get_or_build(|| self.make_template(progress))
    }

    /// What the template runs under, once there is one.
    pub(super) fn booted(&self) -> Option<Accelerator> {
        self.template.get().map(|template| template.machine.accelerator)
    }

    fn make_template(&self, progress: &dyn Fn(&str)) -> Result<Template> {
        let policy = &self.policy;
        if wardian_guest_linux::AGENT.is_empty() {
            return Err(Error::Engine(
                "this build has no microVM, which needs x86-64 Linux and a static libc".into(),
            ));
        }
        let without_kvm = |why: &str| match policy.microvm.require_kvm {
            true => {
                Err(Error::Engine(format!("the policy's microvm.require_kvm is on, but {why}")))
            }
            false => Ok(()),
        };
        let has_kvm = Accelerator::check_kvm()
            .map(|()| true)
            .or_else(|why| without_kvm(why).map(|()| false))?;
        let (image, program) =
            (self.image(progress)?, Program::find(progress).map_err(Error::io("get QEMU"))?);
        let ram_mib = (policy.limits.memory + SYSTEM_RAM + policy.workspace.size.min(4 << 30))
            .div_ceil(2 << 20)
            * 2;
        let boot = |accelerator| {
            let machine =
                Machine { program: program.clone(), accelerator, image: image.clone(), ram_mib };
            Template::get(machine, progress, |vm, patience| {
                wait_until_ready(vm, patience).and_then(|()| warm_up(vm, TEMPLATE_WARM_UP))
            })
        };
        if has_kvm {
            match boot(Accelerator::Kvm) {
                Ok(template) => return Ok(template),
                Err(error) => without_kvm(&error.to_string())?,
            }
        }
        boot(Accelerator::Emulation)
    }

    /// A running clone that no one's code has touched. This blocks.
    pub(super) fn take(&self) -> Result<Vm> {
        let template = self.template(&|step| tracing::info!("{step}"))?;
        let waiting = lock(&self.warm).paused.pop().filter(Vm::is_ours);
        let resumed = waiting.and_then(|mut vm| vm.resume().is_ok().then_some(vm));
        resumed.map_or_else(|| template.restore(), Ok).map_err(Error::io("start the microVM"))
    }

    /// Starts to replace the clones that have been taken.
    pub fn refill(self: &Arc<Self>) {
        let (mut warm, process) = (lock(&self.warm), Some(std::process::id()));
        if warm.paused.len() < warm.wanted
            && warm.filler != process
            && let pool = Arc::downgrade(self)
            && spawn_blocking(move || fill(&pool)).is_ok()
        {
            warm.filler = process;
        }
    }

    /// Blocks until the template, and the clones that should be waiting, are there.
    pub fn prepare(self: &Arc<Self>, progress: &dyn Fn(&str)) -> Result<PathBuf> {
        let image = self.template(progress)?.machine.image.clone();
        self.refill();
        while lock(&self.warm).filler == Some(std::process::id()) {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(image)
    }
}

fn fill(pool: &Weak<Pool>) {
    while let Some(pool) = pool.upgrade() {
        let made = pool.template(&|step| tracing::info!("{step}")).and_then(|template| {
            let warmed = template.restore().and_then(|mut vm| {
                warm_up(&vm, CLONE_WARM_UP).and_then(|()| vm.pause()).map(|()| vm)
            });
            warmed.map_err(Error::io("start the microVM"))
        });
        let mut warm = lock(&pool.warm);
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

fn wait_until_ready(vm: &Vm, patience: Duration) -> io::Result<()> {
    let (mut socket, watch) = (exchange::connect(vm)?, Watch::new(Instant::now(), patience, None));
    match block_on(watch.wait(exchange::read_frame(&mut socket.split().0))).and_then(|frame| frame)
    {
        Ok((Kind::Ready, _)) => Ok(()),
        other => Err(io::Error::other(format!(
            "it did not boot ({})",
            other.err().map(|stop| stop.to_string()).unwrap_or_default()
        ))),
    }
}

/// Under a policy of its own, so that no variable of a real one gets into the snapshot.
fn warm_up(vm: &Vm, command: &str) -> io::Result<()> {
    let (policy, mut request) = (Policy::default(), Request::new(command));
    let limits = crate::policy::Limits { timeout: Duration::from_secs(120), ..policy.limits };
    let (mut workspace, mut report) =
        (Workspace::new(&policy.workspace, 0), Report::new(&limits, None, 0));
    let exchange = Exchange {
        policy: &policy,
        limits,
        request: &mut request,
        python_request: None,
        workspace: &mut workspace,
    };
    block_on(exchange.run(vm, &mut report)).map_err(|stop| io::Error::other(stop.to_string()))?;
    match report.exit {
        Some(exit) if exit.code == 0 => Ok(()),
        _ => {
            Err(io::Error::other(format!("its first command failed: {}", report.stderr.finish().0)))
        }
    }
}
