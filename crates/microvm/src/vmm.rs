//! What the backend asks of a virtual machine monitor.
//!
//! - Assumes: a clone shares nothing that it can change with its template or another clone.
//! - Does not trust: all that comes from the agent's stream.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use wardian_guest_linux::image::{self, Channel};

use crate::kvm;

pub(super) const KERNEL_OPTIONS: &str = "console=ttyS0 quiet reboot=t panic=-1 no_timer_check \
    cryptomgr.notests pci=off i8042.noaux i8042.nokbd audit=0 cgroup.memory=nosocket";
/// For any one answer of a monitor.
pub(super) const TIMEOUT: Duration = Duration::from_secs(120);

/// It is given a VM that is booting, and leaves it ready for commands.
pub(super) type WarmUp<'a> = &'a dyn Fn(&UnixStream) -> io::Result<()>;

pub(super) trait Vmm: Send + Sync {
    /// Changes whenever a machine that it has saved may no longer load.
    fn identity(&self, hardware: &Hardware) -> io::Result<String>;
    fn boot_and_save(&self, hardware: &Hardware, warm_up: WarmUp<'_>) -> io::Result<Saved>;
    /// A running copy-on-write clone, whose agent is waiting for a command.
    fn restore(&self, hardware: &Hardware, saved: &Saved) -> io::Result<Box<dyn Vm>>;
}

pub(super) struct Saved {
    /// All of the machine but its RAM, in the monitor's own format.
    pub state: Vec<u8>,
    pub ram: File,
}

/// A confined process. Dropping this kills it.
pub(super) trait Vm: Send {
    /// The stream of frames to and from the agent inside.
    fn agent(&self) -> &UnixStream;
    /// An idle guest still uses the CPU. Neither this nor `resume` waits, or reads an answer.
    fn pause(&mut self) -> io::Result<()>;
    fn resume(&mut self) -> io::Result<()>;
    /// False in a forked child, which must leave its parent's VMs alone.
    fn is_ours(&self) -> bool;
}

/// The same for a template and its clones.
#[derive(Clone, Debug)]
pub(super) struct Hardware {
    pub accelerator: Accelerator,
    pub kvm: kvm::Access,
    /// The folder with the kernel and the root file system.
    pub image: PathBuf,
    pub ram_mib: u64,
    /// Whether the monitor may start only inside every layer of its confinement.
    pub requires_confinement: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Accelerator {
    Kvm,
    Emulation,
}

impl Hardware {
    pub fn root(&self) -> io::Result<File> {
        File::open(self.image.join("root.erofs"))
    }

    pub fn empty_ram(&self) -> io::Result<File> {
        let ram = memory_file(&[])?;
        ram.set_len(self.ram_mib << 20)?;
        Ok(ram)
    }

    /// The kernel and the initramfs.
    pub fn boot_files(&self, channel: Channel) -> io::Result<[File; 2]> {
        let helpers = [
            ("runner.py", wardian_guest_linux::PYTHON_RUNNER),
            ("values.py", wardian_guest_python::VALUES_SOURCE),
        ];
        let kernel = std::fs::read(self.image.join("vmlinux"))?;
        let initramfs = image::initramfs(&self.image, channel, &helpers)?;
        Ok([memory_file(&kernel)?, memory_file(&initramfs)?])
    }

    pub fn time_to_boot(&self) -> Duration {
        match self.accelerator {
            // Where KVM works, it takes well under a second.
            Accelerator::Kvm => Duration::from_secs(10),
            Accelerator::Emulation => TIMEOUT,
        }
    }
}

/// A file in memory, which leaves nothing behind.
pub(super) fn memory_file(content: &[u8]) -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut file = File::from(memfd_create("wardian", flags)?);
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

/// It holds in a monitor that was passed the file too.
pub(super) fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

pub(super) fn find_on_path(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let mut absolute = std::env::split_paths(&folders).filter(|folder| folder.is_absolute());
    absolute.find_map(|folder| folder.join(name).canonicalize().ok())
}

pub(super) fn version_of_file(path: &Path) -> io::Result<String> {
    let found = path.metadata()?;
    Ok(format!("{path:?} {} {} {}", found.len(), found.mtime(), found.mtime_nsec()))
}
