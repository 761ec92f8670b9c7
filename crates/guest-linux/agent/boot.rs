//! From the initramfs to a running system.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{chroot, symlink};
use std::path::PathBuf;
use std::time::Duration;

use crate::port::Port;
use crate::system::{self, MOVE, NO_SETUID, mount};

const READ_ONLY: usize = 1;

pub fn boot() -> io::Result<Port> {
    system::set_niceness(-20)?;
    mount("dev", "/dev", "devtmpfs", 0, "")?;
    for module in sorted("/modules")? {
        system::load_module(&File::open(module)?)?;
    }
    let helpers = sorted("/helpers")?.into_iter().map(|path| Ok((fs::read(&path)?, path)));
    let helpers = helpers.collect::<io::Result<Vec<_>>>()?;
    eventually(|| mount("/dev/vda", "/root", "erofs", READ_ONLY | NO_SETUID, ""))?;
    mount("/dev", "/root/dev", "", MOVE, "")?;
    std::env::set_current_dir("/root")?;
    mount(".", "/", "", MOVE, "")?;
    chroot(".")?;

    mount("proc", "/proc", "proc", 0, "")?;
    mount("sys", "/sys", "sysfs", 0, "")?;
    mount("cgroup", "/sys/fs/cgroup", "cgroup2", 0, "")?;
    mount("run", "/run", "tmpfs", NO_SETUID, "mode=755")?;
    fs::write("/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids")?;
    fs::write("/proc/sys/kernel/hostname", "sandbox")?;
    for (link, target) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        symlink(format!("/proc/self/fd{target}"), format!("/dev/{link}"))?;
    }
    for (content, path) in helpers {
        fs::write(PathBuf::from("/run").join(path.file_name().unwrap_or_default()), content)?;
    }
    system::bring_up_loopback()?;
    if fs::exists("/dev/vsock")? {
        return Port::on_vsock();
    }
    let port = eventually(|| {
        let found =
            sorted("/dev")?.into_iter().find(|path| path.to_string_lossy().contains("vport"));
        File::options().read(true).write(true).open(found.ok_or(io::ErrorKind::NotFound)?)
    })?;
    Ok(Port::on_serial(port))
}

fn sorted(folder: &str) -> io::Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Devices appear a moment after their drivers load.
fn eventually<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..1000 {
        match attempt() {
            Err(_) => std::thread::sleep(Duration::from_millis(10)),
            done => return done,
        }
    }
    attempt()
}
