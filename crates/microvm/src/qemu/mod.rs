//! Everything that is particular to QEMU.
//!
//! - Assumes: the image is the operator's, or ours.
//! - Does not trust: QEMU itself, once a command has run in it.

mod confine;
mod monitor;
mod program;
mod snapshot;

use super::vmm::{Hardware, Vm, Vmm};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Child;
use std::time::Duration;
use wardian_base::notices::Notices;
use wardian_base::{Error, Result};

pub use confine::weak_confinement;
use monitor::Monitor;
use program::Program;
use rustix::fs::{MemfdFlags, memfd_create};

/// Without the last two, boots under emulation stall while the kernel calibrates its clock.
const KERNEL_OPTIONS: &str = "console=ttyS0 quiet reboot=t panic=-1 no_timer_check cryptomgr.notests pci=off \
    i8042.noaux i8042.nokbd audit=0 cgroup.memory=nosocket tsc=reliable tsc_early_khz=";
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
struct Machine {
    program: Program,
    hardware: Hardware,
}

/// The system's QEMU, or else a private copy, which is fetched if need be.
pub(super) fn find(notices: Notices<'_>) -> Result<impl Vmm + use<>> {
    Program::find(notices).map_err(Error::io("get QEMU"))
}

/// Which one [`find`] would give, in words.
pub(super) fn describe() -> &'static str {
    if Program::system().is_some() { "the system's QEMU" } else { "a private QEMU" }
}

struct QemuVm {
    agent: UnixStream,
    monitor: Monitor,
    process: Child,
    owner: u32,
    /// What QEMU said, and during a boot the guest's console too.
    log: File,
}

/// A file in memory, which leaves nothing behind.
fn memory_file(content: &[u8]) -> io::Result<File> {
    let mut file =
        File::from(memfd_create("wardian", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    file.write_all(content).and_then(|()| file.rewind()).map(|()| file)
}

fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

impl Machine {
    /// A template shares its RAM with `ram`, and boots. A clone has a private view, and waits.
    fn start(&self, ram: &File, is_template: bool) -> io::Result<QemuVm> {
        let root = File::open(self.hardware.image.join("root.erofs"))?;
        let log = memory_file(&[])?;
        let (monitor, their_monitor) = UnixStream::pair()?;
        let (agent, their_agent) = UnixStream::pair()?;
        let megabytes = self.hardware.ram_mib;
        let share = if is_template { "on" } else { "off" };
        let mut arguments: Vec<_> = format!(
            "{} -M microvm,memory-backend=ram -m {megabytes} -smp 1 -nodefaults -no-user-config -display none -nic none \
             -no-reboot -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny \
             -object memory-backend-file,id=ram,size={megabytes}M,mem-path={},share={share} \
             -global virtio-mmio.force-legacy=false -chardev socket,id=monitor,fd={} -mon monitor,mode=control \
             -chardev socket,id=agent,fd={} -device virtio-serial-device -device virtserialport,chardev=agent,name=agent \
             -drive file={},format=raw,if=none,id=root,readonly=on,file.locking=off -device virtio-blk-device,drive=root",
            self.hardware.accelerator.options(),
            path_of(ram),
            their_monitor.as_raw_fd(),
            their_agent.as_raw_fd(),
            path_of(&root),
        )
        .split_whitespace()
        .map(String::from)
        .collect();

        let boot_files = if is_template { Some(boot_files(&self.hardware.image)?) } else { None };
        match &boot_files {
            Some([kernel, initramfs]) => {
                let options = format!("{KERNEL_OPTIONS}{}", program::clock_khz());
                let serial = format!("file:{}", path_of(&log));
                arguments.extend(
                    [
                        "-kernel",
                        &path_of(kernel),
                        "-initrd",
                        &path_of(initramfs),
                        "-append",
                        &options,
                        "-serial",
                        &serial,
                    ]
                    .map(String::from),
                );
            }
            None => arguments.extend(["-serial", "null", "-incoming", "defer"].map(String::from)),
        }
        let passed =
            [ram.as_fd(), root.as_fd(), log.as_fd(), their_monitor.as_fd(), their_agent.as_fd()];
        let passed: Vec<_> =
            passed.into_iter().chain(boot_files.iter().flatten().map(File::as_fd)).collect();
        let process = confine::spawn(self, &arguments, &passed, &root, &log)?;
        Ok(QemuVm {
            agent,
            monitor: Monitor::new(monitor)?,
            process,
            owner: std::process::id(),
            log,
        })
    }
}

fn boot_files(image: &Path) -> io::Result<[File; 2]> {
    let helpers = [
        ("runner.py", wardian_guest_linux::PYTHON_RUNNER),
        ("values.py", wardian_guest_python::VALUES_SOURCE),
    ];
    let initramfs = wardian_guest_linux::image::initramfs(image, &helpers)?;
    Ok([memory_file(&std::fs::read(image.join("vmlinux"))?)?, memory_file(&initramfs)?])
}

impl Vm for QemuVm {
    fn agent(&self) -> &UnixStream {
        &self.agent
    }

    fn pause(&mut self) -> io::Result<()> {
        self.monitor.order("stop")
    }

    fn resume(&mut self) -> io::Result<()> {
        self.monitor.order("cont")
    }

    fn is_ours(&self) -> bool {
        self.owner == std::process::id()
    }
}

impl QemuVm {
    /// Adds what QEMU said. Only for a VM that has run no one's code yet.
    fn explain(&mut self, error: io::Error) -> io::Error {
        let _ = self.process.kill();
        let mut said = Vec::new();
        let _ = self.log.rewind().and_then(|()| (&self.log).take(2000).read_to_end(&mut said));
        io::Error::other(format!("{error}\n{}", String::from_utf8_lossy(&said)).trim().to_owned())
    }
}

impl Drop for QemuVm {
    fn drop(&mut self) {
        if self.is_ours() {
            let _ = self.process.kill();
            let _ = self.process.wait();
        }
    }
}
