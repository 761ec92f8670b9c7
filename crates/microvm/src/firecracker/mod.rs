//! Everything that is particular to Firecracker.
//!
//! - Assumes: the one on `PATH` is the operator's choice.
//! - Does not trust: Firecracker itself, once a command has run in it.

mod api;
mod sockets;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value as Json, json};
use wardian_guest_linux::frame::HEADER_BYTES;
use wardian_guest_linux::image::Channel;

use crate::confine::Launch;
use crate::process::Process;
use crate::vmm::{
    Hardware, KERNEL_OPTIONS, Saved, Vm, Vmm, WarmUp, find_on_path, memory_file, path_of,
    version_of_file,
};
use api::Api;
use sockets::{API, ROOT, SocketFolder, VSOCK};

pub(super) struct Firecracker(PathBuf);

struct FirecrackerVm {
    agent: UnixStream,
    process: Process,
}

enum Console {
    Logged,
    Dropped,
}

impl Firecracker {
    /// The error says why there is none.
    pub fn find() -> Result<Self, String> {
        let path = find_on_path("firecracker").ok_or("there is no `firecracker` on PATH")?;
        let mut start = Vec::new();
        let read = File::open(&path).and_then(|file| file.take(4096).read_to_end(&mut start));
        read.map_err(|cause| format!("{path:?} cannot be read: {cause}"))?;
        if start.windows(9).any(|bytes| bytes == b"/ld-linux") {
            return Err(format!(
                "{path:?} is built for glibc, and so has no seccomp filter; use a release of its makers"
            ));
        }
        Ok(Self(path))
    }

    /// Gives what `set_up` gives. After that, nothing can connect to the process any more.
    fn start<T>(
        &self,
        hardware: &Hardware,
        files: &[&File],
        console: Console,
        set_up: impl FnOnce(Api, &SocketFolder, &mut Process) -> io::Result<T>,
    ) -> io::Result<(T, Process)> {
        let root = hardware.root()?;
        let log = memory_file(&[])?;
        let folder = SocketFolder::new(&root)?;
        let mut command = Command::new(&self.0);
        command.args(["--api-sock", API, "--level", "Error"]);
        match console {
            Console::Logged => command.stdout(log.try_clone()?),
            // Its own messages would go there too.
            Console::Dropped => {
                command.stdout(Stdio::null()).args(["--log-path", "/proc/self/fd/2"])
            }
        };
        command.current_dir(folder.path()).env_clear();
        let launch = Launch {
            hardware,
            passed: files.iter().map(|file| file.as_fd()).collect(),
            readable: vec![self.0.clone()],
            root: &root,
            folder_for_sockets: Some(folder.handle()),
        };
        let mut process = launch.spawn(command, &log)?;
        let api = folder.connect_to_api(&mut process).map(Api::new);
        match api.and_then(|api| set_up(api, &folder, &mut process)) {
            Ok(value) => Ok((value, process)),
            Err(error) => Err(process.explain(error)),
        }
    }
}

impl Vmm for Firecracker {
    fn identity(&self, _: &Hardware) -> io::Result<String> {
        version_of_file(&self.0)
    }

    fn boot_and_save(&self, hardware: &Hardware, warm_up: WarmUp<'_>) -> io::Result<Saved> {
        let [kernel, initramfs] = hardware.boot_files(Channel::Vsock)?;
        let ram = hardware.empty_ram()?;
        let mut state_file = memory_file(&[])?;
        let files = [&kernel, &initramfs, &ram, &state_file];
        self.start(hardware, &files, Console::Logged, |mut api, folder, process| {
            configure(&mut api, hardware, &kernel, &initramfs)?;
            api.put("/actions", &json!({"action_type": "InstanceStart"}))?;
            warm_up(&folder.connect_to_agent(process, hardware.time_to_boot())?)?;
            api.patch("/vm", &json!({"state": "Paused"}))?;
            let paths =
                json!({"snapshot_path": path_of(&state_file), "mem_file_path": path_of(&ram)});
            api.put("/snapshot/create", &paths)
        })?;
        let mut state = Vec::new();
        state_file.read_to_end(&mut state)?;
        Ok(Saved { state, ram })
    }

    fn restore(&self, hardware: &Hardware, saved: &Saved) -> io::Result<Box<dyn Vm>> {
        let state = memory_file(&saved.state)?;
        let snapshot = json!({
            "snapshot_path": path_of(&state),
            "mem_backend": {"backend_type": "File", "backend_path": path_of(&saved.ram)},
            "resume_vm": true,
        });
        let files = [&state, &saved.ram];
        let (agent, process) =
            self.start(hardware, &files, Console::Dropped, |mut api, folder, process| {
                api.put("/snapshot/load", &snapshot)?;
                let mut agent = folder.connect_to_agent(process, hardware.time_to_boot())?;
                // It greets each connection.
                agent.read_exact(&mut [0; HEADER_BYTES]).map(|()| agent)
            })?;
        Ok(Box::new(FirecrackerVm { agent, process }))
    }
}

fn configure(
    api: &mut Api,
    hardware: &Hardware,
    kernel: &File,
    initramfs: &File,
) -> io::Result<()> {
    let boot = json!({
        "kernel_image_path": path_of(kernel),
        "initrd_path": path_of(initramfs),
        "boot_args": KERNEL_OPTIONS,
    });
    let drive = json!({
        "drive_id": "root", "path_on_host": ROOT, "is_root_device": false, "is_read_only": true,
    });
    api.put("/machine-config", &json!({"vcpu_count": 1, "mem_size_mib": hardware.ram_mib}))?;
    api.put("/cpu-config", &hidden_features())?;
    api.put("/boot-source", &boot)?;
    api.put("/drives/root", &drive)?;
    api.put("/vsock", &json!({"guest_cid": 3, "uds_path": VSOCK}))
}

/// Nested virtualization, and AMD's performance counters. Firecracker hides Intel's by itself.
fn hidden_features() -> Json {
    const VMX: u32 = 1 << 5;
    const SVM: u32 = 1 << 2;
    const COUNTERS: u32 = 1 << 23;
    let without = |leaf: &str, bits: u32| {
        let bitmap = format!("{bits:032b}").replace('0', "x").replace('1', "0");
        let modifier = json!({"register": "ecx", "bitmap": format!("0b{bitmap}")});
        json!({"leaf": leaf, "subleaf": "0x0", "flags": 0, "modifiers": [modifier]})
    };
    json!({"cpuid_modifiers": [without("0x1", VMX), without("0x80000001", SVM | COUNTERS)]})
}

/// It pauses by signals, since a resume through the API leaves vsock deaf in release 1.16.
impl Vm for FirecrackerVm {
    fn agent(&self) -> &UnixStream {
        &self.agent
    }

    fn pause(&mut self) -> io::Result<()> {
        self.process.signal(Signal::STOP)
    }

    fn resume(&mut self) -> io::Result<()> {
        self.process.signal(Signal::CONT)
    }

    fn is_ours(&self) -> bool {
        self.process.is_ours()
    }
}
