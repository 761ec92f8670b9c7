//! Everything that is particular to QEMU.
//!
//! - Assumes: the image is the operator's, or ours.
//! - Does not trust: QEMU itself, once a command has run in it.

mod monitor;
mod program;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use wardian_guest_linux::image::Channel;

use crate::confine::Launch;
use crate::process::Process;
use crate::vmm::{Hardware, KERNEL_OPTIONS, Saved, Vm, Vmm, WarmUp, memory_file, path_of};
use monitor::Monitor;
pub(super) use program::Qemu;

struct QemuVm {
    agent: UnixStream,
    monitor: Monitor,
    process: Process,
}

enum Start {
    /// It shares its RAM with the file, and boots from this kernel and initramfs.
    Template([File; 2]),
    /// It has a private view of the file, and waits for the rest of its state.
    Clone,
}

impl Vmm for Qemu {
    fn identity(&self, hardware: &Hardware) -> io::Result<String> {
        let options = hardware.accelerator.options();
        Ok(format!("{} {options} {}", self.version()?, program::clock_khz()))
    }

    fn boot_and_save(&self, hardware: &Hardware, warm_up: WarmUp<'_>) -> io::Result<Saved> {
        let ram = hardware.empty_ram()?;
        let start = Start::Template(hardware.boot_files(Channel::SerialPort)?);
        let mut vm = self.start(hardware, &ram, &start)?;
        let state = warm_up(&vm.agent)
            .and_then(|()| vm.monitor.execute("stop", None))
            .and_then(|_| vm.monitor.save_state());
        Ok(Saved { state: state.map_err(|error| vm.process.explain(error))?, ram })
    }

    fn restore(&self, hardware: &Hardware, saved: &Saved) -> io::Result<Box<dyn Vm>> {
        let mut vm = self.start(hardware, &saved.ram, &Start::Clone)?;
        let loaded = vm.monitor.load_state(&saved.state);
        let running = loaded.and_then(|()| vm.monitor.execute("cont", None));
        running.map_err(|error| vm.process.explain(error))?;
        Ok(Box::new(vm))
    }
}

impl Qemu {
    fn start(&self, hardware: &Hardware, ram: &File, start: &Start) -> io::Result<QemuVm> {
        let root = hardware.root()?;
        let log = memory_file(&[])?;
        let (monitor, their_monitor) = UnixStream::pair()?;
        let (agent, their_agent) = UnixStream::pair()?;
        let megabytes = hardware.ram_mib;
        let share = if matches!(start, Start::Template(_)) { "on" } else { "off" };
        let options = format!(
            "{} -M microvm,memory-backend=ram -m {megabytes} -smp 1 -nodefaults -no-user-config -display none -nic none \
             -no-reboot -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny \
             -object memory-backend-file,id=ram,size={megabytes}M,mem-path={},share={share} \
             -global virtio-mmio.force-legacy=false -chardev socket,id=monitor,fd={} -mon monitor,mode=control \
             -chardev socket,id=agent,fd={} -device virtio-serial-device -device virtserialport,chardev=agent,name=agent \
             -drive file={},format=raw,if=none,id=root,readonly=on,file.locking=off -device virtio-blk-device,drive=root",
            hardware.accelerator.options(),
            path_of(ram),
            their_monitor.as_raw_fd(),
            their_agent.as_raw_fd(),
            path_of(&root),
        );
        let mut command = self.command();
        command.args(options.split_whitespace()).stdout(Stdio::null());
        let mut passed = vec![ram.as_fd(), log.as_fd(), their_monitor.as_fd(), their_agent.as_fd()];
        match start {
            Start::Template([kernel, initramfs]) => {
                // Otherwise boots under emulation stall while the kernel calibrates its clock.
                let clock = format!("tsc=reliable tsc_early_khz={}", program::clock_khz());
                command.args(["-kernel", &path_of(kernel), "-initrd", &path_of(initramfs)]);
                command.args(["-append", &format!("{KERNEL_OPTIONS} {clock}")]);
                command.args(["-serial", &format!("file:{}", path_of(&log))]);
                passed.extend([kernel.as_fd(), initramfs.as_fd()]);
            }
            Start::Clone => _ = command.args(["-serial", "null", "-incoming", "defer"]),
        }
        let readable = self.readable_paths();
        let launch = Launch { hardware, passed, readable, root: &root, folder_for_sockets: None };
        let process = launch.spawn(command, &log)?;
        Ok(QemuVm { agent, monitor: Monitor::new(monitor)?, process })
    }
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
        self.process.is_ours()
    }
}
