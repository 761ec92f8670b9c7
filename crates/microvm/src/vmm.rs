//! What the backend asks of a virtual machine monitor. QEMU is one; Firecracker could be another.
//!
//! - Assumes: a clone shares nothing that it can change with its template or another clone.
//! - Does not trust: all that comes from the agent's stream.

use std::fs::{self, File};
use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use wardian_base::Result;
use wardian_base::notices::Notices;

/// It is given a VM that is booting and a time limit, and leaves the VM ready for commands.
pub(super) type WarmUp<'a> = &'a dyn Fn(&UnixStream, Duration) -> io::Result<()>;

pub(super) trait Vmm {
    /// Boots a machine, warms it up and saves it, unless that is cached.
    fn template(
        &self,
        hardware: &Hardware,
        warm_up: WarmUp<'_>,
        notices: Notices<'_>,
    ) -> Result<Box<dyn Template>>;
}

/// A saved machine, which nothing can change.
pub(super) trait Template: Send + Sync {
    /// A running copy-on-write clone, whose agent is waiting for a command.
    fn restore(&self) -> io::Result<Box<dyn Vm>>;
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

impl Accelerator {
    /// The error says why KVM is not worth trying. Some hosts have the device and still hang.
    pub fn check_kvm() -> Result<(), &'static str> {
        let processor = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        if !processor.split_whitespace().any(|flag| flag == "svm" || flag == "vmx") {
            return Err("the CPU offers no virtualization");
        }
        File::options()
            .read(true)
            .write(true)
            .open("/dev/kvm")
            .map(drop)
            .map_err(|_| "/dev/kvm cannot be opened")
    }
}
