//! Starts a monitor with as little as possible, in case a guest takes it over. QEMU's own security
//! policy does not cover emulation.
//!
//! - Assumes: nothing allocates between fork and exec.
//! - Does not trust: the monitor.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use landlock::{
    ABI, Access, AccessFs, AccessNet, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::fs::CWD;
use rustix::mount::{MountPropagationFlags, MoveMountFlags, mount_change, move_mount};

use crate::filter::forbid_connections;
use crate::kvm;
use crate::process::Process;
use crate::vmm::{Accelerator, Hardware};
use wardian_base::executor::{background, block_on};
use wardian_base::{Error, Result};

const NOBODY: u32 = 65534;
/// `CAP_KILL`, in a set of capabilities.
const MAY_KILL: u32 = 1 << 5;
/// For the monitor's code, QEMU's translation cache and its threads, beyond the guest's RAM.
const SPARE_ADDRESS_SPACE: u64 = 6 << 30;

/// The layers that a machine may not offer, each with its bit in a set of missing ones.
const LAYERS: [(i32, &str); 4] = [
    (NAMESPACES, "namespaces of its own"),
    (LANDLOCK, "Landlock's limits on the files that it can open"),
    (
        OTHER_USER,
        "a user other than root (this process may not change users, or only root may open /dev/kvm)",
    ),
    (OWN_DESCRIPTORS, "the closing of the application's descriptors (close_range)"),
];
const NAMESPACES: i32 = 1;
const LANDLOCK: i32 = 2;
const OTHER_USER: i32 = 4;
const OWN_DESCRIPTORS: i32 = 8;
/// Before exec, a child can report only an error's number. With this bit, it is such a set.
const MISSING: i32 = 1 << 16;

/// Prepared ahead, since nothing may allocate between fork and exec.
#[derive(Default)]
struct Confinement {
    passed: Vec<RawFd>,
    landlock: Option<OwnedFd>,
    kvm: kvm::Access,
    devices: Option<OwnedFd>,
    ram: u64,
}

/// Says which layers a monitor would lack here, if any.
pub fn weak_confinement() -> Result<Option<String>> {
    let usual = if kvm::check().is_ok() { Accelerator::Kvm } else { Accelerator::Emulation };
    Ok(Offer::under(usual)?.weakness)
}

/// What this machine offers a monitor. Finding that out forks, so a template keeps it.
pub(super) struct Offer {
    pub kvm: kvm::Access,
    pub weakness: Option<String>,
}

impl Offer {
    pub fn under(accelerator: Accelerator) -> Result<Self> {
        let failed = || Error::io("confine the microVM's monitor");
        let works = |access| try_layers(access).is_ok();
        let kvm = match accelerator {
            Accelerator::Kvm => kvm::Access::find(works).map_err(failed())?,
            Accelerator::Emulation => kvm::Access::AsItIs,
        };
        let missing = try_layers(kvm).map_err(failed())?;
        Ok(Self { kvm, weakness: (missing != 0).then(|| describe(missing)) })
    }
}

/// A child tries them all, and runs no program. Gives those that are missing.
fn try_layers(kvm: kvm::Access) -> io::Result<i32> {
    let landlock = rules().map_err(io::Error::other)?.into();
    let devices = kvm.new_devices()?;
    let confinement = Confinement { landlock, kvm, devices, ..Confinement::default() };
    let error = confinement.start(Command::new("/"), |_| false).err();
    let error = error.ok_or_else(|| io::Error::other("the trial has started a program"))?;
    missing_layers(&error).ok_or(error)
}

fn missing_layers(error: &io::Error) -> Option<i32> {
    error.raw_os_error().filter(|code| code & MISSING != 0).map(|code| code & !MISSING)
}

fn describe(missing: i32) -> String {
    let layers = LAYERS.iter().filter(|(bit, _)| missing & bit != 0);
    let names: Vec<_> = layers.map(|(_, name)| *name).collect();
    format!("the monitor's confinement here lacks {}", names.join(", and "))
}

/// What a monitor may have.
pub(super) struct Launch<'a> {
    pub hardware: &'a Hardware,
    pub passed: Vec<BorrowedFd<'a>>,
    pub readable: Vec<PathBuf>,
    /// It is passed too, and may be opened again.
    pub root: &'a File,
    pub folder_for_sockets: Option<&'a File>,
}

impl Launch<'_> {
    pub fn spawn(&self, mut command: Command, log: &File) -> io::Result<Process> {
        let devices = self.hardware.kvm.new_devices()?;
        let confinement = Confinement {
            passed: self
                .passed
                .iter()
                .chain([&self.root.as_fd()])
                .map(AsRawFd::as_raw_fd)
                .collect(),
            landlock: self.file_rules(devices.as_ref()).map_err(io::Error::other)?,
            kvm: self.hardware.kvm,
            devices,
            ram: self.hardware.ram_mib << 20,
        };
        command.stdin(Stdio::null()).stderr(log.try_clone()?);
        let is_required = self.hardware.requires_confinement;
        let program = command.get_program().to_owned();
        let started = confinement.start(command, move |missing| missing == 0 || !is_required);
        let in_words = |error| {
            let in_other_words = || format!("cannot run {program:?} without privileges: {error}");
            io::Error::other(missing_layers(&error).map_or_else(in_other_words, describe))
        };
        Ok(Process::new(started.map_err(in_words)?, log.try_clone()?))
    }

    /// `None` if the kernel has no Landlock.
    fn file_rules(&self, own_devices: Option<&OwnedFd>) -> Result<Option<OwnedFd>, RulesetError> {
        let kvm = (self.hardware.accelerator == Accelerator::Kvm).then_some(kvm::DEVICE);
        let devices = kvm::OTHER_DEVICES.into_iter().chain(kvm);
        let mut rules = rules()?
            .add_rules(path_beneath_rules(&self.readable, AccessFs::from_read(VERSION)))?
            .add_rules(path_beneath_rules(devices, AccessFs::from_file(VERSION)))?
            .add_rule(PathBeneath::new(self.root, AccessFs::ReadFile))?;
        if let Some(mount) = own_devices {
            rules = rules.add_rule(PathBeneath::new(mount, AccessFs::from_file(VERSION)))?;
        }
        if let Some(folder) = self.folder_for_sockets {
            rules = rules.add_rule(PathBeneath::new(folder, AccessFs::MakeSock))?;
        }
        Ok(rules.into())
    }
}

const VERSION: ABI = ABI::V6;

/// They allow nothing yet.
fn rules() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_all(VERSION))?
        .handle_access(AccessNet::from_all(VERSION))?
        .scope(Scope::from_all(VERSION))?
        .create()
}

fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Confinement {
    /// `is_enough` is given the missing layers in the child, and must not allocate.
    fn start(
        self,
        mut command: Command,
        is_enough: impl Fn(i32) -> bool + Send + Sync + 'static,
    ) -> io::Result<Child> {
        let parent = std::process::id().cast_signed();
        let enter = move || match self.apply(parent)? {
            missing if is_enough(missing) => forbid_connections(),
            missing => Err(io::Error::from_raw_os_error(MISSING | missing)),
        };
        // SAFETY: `enter` only makes system calls, so it neither allocates nor takes a lock.
        unsafe { command.pre_exec(enter) };
        // The kernel kills it when the thread that started it ends, and this thread never does.
        block_on(background()?.spawn(async move { command.spawn() }))?
    }

    /// Gives the layers that are missing.
    fn apply(&self, parent: libc::pid_t) -> io::Result<i32> {
        let limits = [
            (libc::RLIMIT_AS, self.ram + SPARE_ADDRESS_SPACE),
            (libc::RLIMIT_FSIZE, self.ram),
            (libc::RLIMIT_CORE, 0),
            (libc::RLIMIT_MEMLOCK, 0),
            (libc::RLIMIT_NOFILE, 4096),
        ];
        let namespaces = libc::CLONE_NEWNET | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS;
        let groups = match &self.kvm {
            kvm::Access::ByGroup(group) => std::slice::from_ref(group),
            _ => &[],
        };
        let unless = |has_it: bool, layer: i32| if has_it { 0 } else { layer };
        // The third version of capset's header, for this thread, and its six empty sets.
        let (header, no_capabilities) = ([0x2008_0522u32, 0], [0u32; 6]);
        let mut capabilities = no_capabilities;
        // SAFETY: Each call takes plain numbers, or a pointer to data that outlives it.
        unsafe {
            check(libc::setsid())?;
            let closed =
                libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
            for descriptor in &self.passed {
                check(libc::fcntl(*descriptor, libc::F_SETFD, 0))?;
            }
            for (resource, most) in limits {
                // It fails only if the limit is lower already.
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most });
            }
            // Root without all its capabilities can then still use the monitor's sockets.
            libc::umask(0);
            libc::syscall(libc::SYS_capget, &header, &mut capabilities);
            let can_end_another_user = capabilities[0] & MAY_KILL != 0;
            let was_root = libc::geteuid() == 0;
            let unshared_as_root = was_root && libc::unshare(namespaces) == 0;
            if let Some(mount) = &self.devices {
                check(libc::unshare(libc::CLONE_NEWNS))?;
                mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
                move_mount(mount, c"", CWD, c"/dev", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
            }
            let is_not_root = !was_root
                || (libc::setgroups(groups.len(), groups.as_ptr()) == 0
                    && can_end_another_user
                    && self.kvm != kvm::Access::OnlyAsRoot
                    && libc::setgid(NOBODY) == 0
                    && libc::setuid(NOBODY) == 0);
            let unshared = unshared_as_root || libc::unshare(libc::CLONE_NEWUSER | namespaces) == 0;
            let dropped = libc::syscall(libc::SYS_capset, &header, &no_capabilities);
            // Another user loses them anyway. Root must never run a monitor with any.
            if !is_not_root {
                check(dropped)?;
            }
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
            if let Some(rules) = &self.landlock {
                check(libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0))?;
            }
            // Last, because a change of user clears it.
            check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))?;
            if libc::getppid() != parent {
                return Err(io::ErrorKind::NotFound.into());
            }
            Ok(unless(unshared, NAMESPACES)
                | unless(self.landlock.is_some(), LANDLOCK)
                | unless(is_not_root, OTHER_USER)
                | unless(closed == 0, OWN_DESCRIPTORS))
        }
    }
}
