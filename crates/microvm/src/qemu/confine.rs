//! Starts QEMU with as little as possible. Its own security policy does not cover emulation, so
//! assume that a guest can take it over.
//!
//! - Assumes: nothing allocates between fork and exec.
//! - Does not trust: QEMU.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use landlock::{
    ABI, Access, AccessFs, AccessNet, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

use super::Machine;
use crate::vmm::Accelerator;
use wardian_base::executor::{background, block_on};
use wardian_base::{Error, Result};

const NOBODY: u32 = 65534;
/// For QEMU's code, its translation cache and its threads, beyond the guest's RAM.
const SPARE_ADDRESS_SPACE: u64 = 6 << 30;

/// The layers that a machine may not offer, each with its bit in a set of missing ones.
const LAYERS: [(i32, &str); 4] = [
    (NAMESPACES, "namespaces of its own"),
    (LANDLOCK, "Landlock's limits on the files that it can open"),
    (OTHER_USER, "a user other than root (this process may not change users)"),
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
    groups: Vec<libc::gid_t>,
    ram: u64,
}

/// Says which layers QEMU would lack here, if any. A child tries them all, and runs no program.
pub fn weak_confinement() -> Result<Option<String>> {
    let tried = || {
        let landlock = rules().map_err(io::Error::other)?.into();
        let confinement = Confinement { landlock, ..Confinement::default() };
        let error = confinement.start(Command::new("/"), |_| false).err();
        let error = error.ok_or_else(|| io::Error::other("the trial has started a program"))?;
        missing_layers(&error).ok_or(error)
    };
    let missing = tried().map_err(Error::io("confine QEMU"))?;
    Ok((missing != 0).then(|| describe(missing)))
}

fn missing_layers(error: &io::Error) -> Option<i32> {
    error.raw_os_error().filter(|code| code & MISSING != 0).map(|code| code & !MISSING)
}

fn describe(missing: i32) -> String {
    let layers = LAYERS.iter().filter(|(bit, _)| missing & bit != 0);
    let names: Vec<_> = layers.map(|(_, name)| *name).collect();
    format!("QEMU's confinement here lacks {}", names.join(", and "))
}

pub(super) fn spawn(
    machine: &Machine,
    arguments: &[String],
    passed: &[BorrowedFd<'_>],
    root: &File,
    log: &File,
) -> io::Result<Child> {
    let (folder, invocation, variable) = machine.program.invocation();
    let kvm = (machine.hardware.accelerator == Accelerator::Kvm).then_some("/dev/kvm");
    let confinement = Confinement {
        passed: passed.iter().map(AsRawFd::as_raw_fd).collect(),
        landlock: file_rules(machine, kvm, root).map_err(io::Error::other)?,
        groups: kvm
            .map(std::fs::metadata)
            .transpose()?
            .map(|device| device.gid())
            .into_iter()
            .collect(),
        ram: machine.hardware.ram_mib << 20,
    };
    let mut command = Command::new(&invocation[0]);
    command.args(&invocation[1..]).args(arguments).current_dir(folder).env_clear().envs(variable);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
    let is_required = machine.hardware.requires_confinement;
    let started = confinement.start(command, move |missing| missing == 0 || !is_required);
    started.map_err(|error| missing_layers(&error).map(describe).map_or(error, io::Error::other))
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

/// `None` if the kernel has no Landlock.
fn file_rules(
    machine: &Machine,
    kvm: Option<&str>,
    root: &File,
) -> Result<Option<OwnedFd>, RulesetError> {
    let rules = rules()?
        .add_rules(path_beneath_rules(
            machine.program.readable_paths(),
            AccessFs::from_read(VERSION),
        ))?
        .add_rules(path_beneath_rules(
            ["/dev/null", "/dev/urandom"].into_iter().chain(kvm),
            AccessFs::from_file(VERSION),
        ))?
        .add_rule(PathBeneath::new(root, AccessFs::ReadFile))?;
    Ok(rules.into())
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
            missing if is_enough(missing) => Ok(()),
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
        let unless = |has_it: bool, layer: i32| if has_it { 0 } else { layer };
        // The third version of capset's header, for this thread, and its six empty sets.
        let (header, no_capabilities) = ([0x2008_0522u32, 0], [0u32; 6]);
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
            let was_root = libc::geteuid() == 0;
            let unshared_as_root = was_root && libc::unshare(namespaces) == 0;
            let is_not_root = !was_root
                || (libc::setgroups(self.groups.len(), self.groups.as_ptr()) == 0
                    && libc::setgid(NOBODY) == 0
                    && libc::setuid(NOBODY) == 0);
            let unshared = unshared_as_root || libc::unshare(libc::CLONE_NEWUSER | namespaces) == 0;
            let dropped = libc::syscall(libc::SYS_capset, &header, &no_capabilities);
            // Another user loses them anyway. Root must never run QEMU with any.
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
