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
    ABI, Access, AccessFs, AccessNet, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};

use super::Machine;
use crate::backends::microvm::vmm::Accelerator;
use crate::base::executor::{background, block_on};

const NOBODY: u32 = 65534;
/// For QEMU's code, its translation cache and its threads, beyond the guest's RAM.
const SPARE_ADDRESS_SPACE: u64 = 6 << 30;

/// Prepared ahead, since nothing may allocate between fork and exec.
struct Confinement {
    passed: Vec<RawFd>,
    landlock: Option<OwnedFd>,
    groups: Vec<libc::gid_t>,
    ram: u64,
    parent: libc::pid_t,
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
        parent: std::process::id().cast_signed(),
    };
    let mut command = Command::new(&invocation[0]);
    command.args(&invocation[1..]).args(arguments).current_dir(folder).env_clear().envs(variable);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
    // SAFETY: `apply` only makes system calls, so it neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || confinement.apply()) };
    // The kernel kills it when the thread that started it ends, and this thread never does.
    block_on(background()?.spawn(async move { command.spawn() }))?
}

/// `None` if the kernel has no Landlock.
fn file_rules(
    machine: &Machine,
    kvm: Option<&str>,
    root: &File,
) -> Result<Option<OwnedFd>, landlock::RulesetError> {
    let abi = ABI::V6;
    let ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .handle_access(AccessNet::from_all(abi))?;
    let rules = ruleset
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules(machine.program.readable_paths(), AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(
            ["/dev/null", "/dev/urandom"].into_iter().chain(kvm),
            AccessFs::from_file(abi),
        ))?
        .add_rule(PathBeneath::new(root, AccessFs::ReadFile))?;
    Ok(rules.into())
}

fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Confinement {
    fn apply(&self) -> io::Result<()> {
        let limits = [
            (libc::RLIMIT_AS, self.ram + SPARE_ADDRESS_SPACE),
            (libc::RLIMIT_FSIZE, self.ram),
            (libc::RLIMIT_CORE, 0),
            (libc::RLIMIT_MEMLOCK, 0),
            (libc::RLIMIT_NOFILE, 4096),
        ];
        let namespaces = libc::CLONE_NEWNET | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS;
        // SAFETY: Each call takes plain numbers, or a pointer to data that outlives it.
        unsafe {
            check(libc::setsid())?;
            // Those that are not checked need a kernel that offers them, or only ever lower a limit.
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
            for descriptor in &self.passed {
                check(libc::fcntl(*descriptor, libc::F_SETFD, 0))?;
            }
            for (resource, most) in limits {
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most });
            }
            if libc::geteuid() == 0 {
                libc::unshare(namespaces);
                check(libc::setgroups(self.groups.len(), self.groups.as_ptr()))?;
                check(libc::setgid(NOBODY))?;
                check(libc::setuid(NOBODY))?;
            } else {
                libc::unshare(libc::CLONE_NEWUSER | namespaces);
            }
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
            if let Some(rules) = &self.landlock {
                check(libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0))?;
            }
            // Last, because a change of user clears it.
            check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))?;
            if libc::getppid() == self.parent {
                Ok(())
            } else {
                Err(io::ErrorKind::NotFound.into())
            }
        }
    }
}
