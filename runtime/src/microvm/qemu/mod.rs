//! Everything that is particular to QEMU. Another VMM needs only a twin of [`Template`] and [`Vm`].

mod confine;
mod monitor;
mod program;
mod snapshot;

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use monitor::Monitor;
pub(super) use program::{Accelerator, Program};
use rustix::fs::{MemfdFlags, memfd_create};
pub(super) use snapshot::Template;

/// Without the last two, boots under emulation stall while the kernel calibrates its clock.
const KERNEL_OPTIONS: &str = "console=ttyS0 quiet reboot=t panic=-1 no_timer_check cryptomgr.notests pci=off \
    i8042.noaux i8042.nokbd audit=0 cgroup.memory=nosocket tsc=reliable tsc_early_khz=";
const PATIENCE: Duration = Duration::from_secs(120);

/// The hardware, which must be the same for a template and its clones.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub program: Program,
    pub accelerator: Accelerator,
    pub image: PathBuf,
    pub ram_mib: u64,
}

/// A QEMU process. Dropping this kills it.
pub(super) struct Vm {
    pub agent: UnixStream,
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
    fn start(&self, ram: &File, is_template: bool) -> io::Result<Vm> {
        let (root, log) = (File::open(self.image.join("root.erofs"))?, memory_file(&[])?);
        let ((monitor, their_monitor), (agent, their_agent)) =
            (UnixStream::pair()?, UnixStream::pair()?);
        let (megabytes, share) = (self.ram_mib, if is_template { "on" } else { "off" });
        let mut arguments: Vec<_> = format!(
            "{} -M microvm,memory-backend=ram -m {megabytes} -smp 1 -nodefaults -no-user-config -display none -nic none \
             -no-reboot -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny \
             -object memory-backend-file,id=ram,size={megabytes}M,mem-path={},share={share} \
             -global virtio-mmio.force-legacy=false -chardev socket,id=monitor,fd={} -mon monitor,mode=control \
             -chardev socket,id=agent,fd={} -device virtio-serial-device -device virtserialport,chardev=agent,name=agent \
             -drive file={},format=raw,if=none,id=root,readonly=on,file.locking=off -device virtio-blk-device,drive=root",
            self.accelerator.options(),
            path_of(ram),
            their_monitor.as_raw_fd(),
            their_agent.as_raw_fd(),
            path_of(&root),
        )
        .split_whitespace()
        .map(String::from)
        .collect();

        let boot_files = if is_template { Some(boot_files(&self.image)?) } else { None };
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
        Ok(Vm { agent, monitor: Monitor::new(monitor)?, process, owner: std::process::id(), log })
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

impl Vm {
    /// An idle guest still uses the CPU.
    pub fn pause(&mut self) -> io::Result<()> {
        self.monitor.execute("stop", None).map(drop)
    }

    pub fn resume(&mut self) -> io::Result<()> {
        self.monitor.execute("cont", None).map(drop)
    }

    /// False in a forked child, which must leave its parent's VMs alone.
    pub fn is_ours(&self) -> bool {
        self.owner == std::process::id()
    }

    /// Adds what QEMU said. Only for a VM that has run no one's code yet.
    pub fn explain(&mut self, error: io::Error) -> io::Error {
        let _ = self.process.kill();
        let mut said = Vec::new();
        let _ = self.log.rewind().and_then(|()| (&self.log).take(2000).read_to_end(&mut said));
        io::Error::other(format!("{error}\n{}", String::from_utf8_lossy(&said)).trim().to_owned())
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        if self.is_ours() {
            let _ = self.process.kill();
            let _ = self.process.wait();
        }
    }
}
