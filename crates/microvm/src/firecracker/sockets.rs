//! Firecracker makes its sockets by name. They get a folder that lasts only until we have connected.
//!
//! - Assumes: it is used only before anyone's code runs in the VM.
//! - Does not trust: other monitors, which run as the same user.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::net::{SendFlags, send};
use wardian_guest_linux::frame::VSOCK_PORT;
use wardian_vfs::workspace::PrivateDirectory;

use crate::process::Process;
use crate::vmm::{TIMEOUT, path_of};

/// A snapshot holds these names, so they are the same in each clone's folder.
pub(super) const API: &str = "api";
pub(super) const VSOCK: &str = "vsock";
pub(super) const ROOT: &str = "root";

pub(super) struct SocketFolder {
    /// Only we can enter it. Firecracker starts inside, and so need not.
    outer: PrivateDirectory,
    inner: File,
}

impl SocketFolder {
    pub fn new(root: &File) -> io::Result<Self> {
        let outer = PrivateDirectory::create()?;
        let path = outer.path().join("sockets");
        fs::create_dir(&path)?;
        fs::set_permissions(&path, PermissionsExt::from_mode(0o777))?;
        symlink(path_of(root), path.join(ROOT))?;
        Ok(Self { inner: File::open(path)?, outer })
    }

    pub fn path(&self) -> PathBuf {
        self.outer.path().join("sockets")
    }

    pub fn handle(&self) -> &File {
        &self.inner
    }

    pub fn connect_to_api(&self, process: &mut Process) -> io::Result<UnixStream> {
        until_it_listens(process, TIMEOUT, || self.connect(API, TIMEOUT))
    }

    pub fn connect_to_agent(
        &self,
        process: &mut Process,
        timeout: Duration,
    ) -> io::Result<UnixStream> {
        until_it_listens(process, timeout, || {
            let mut socket = self.connect(VSOCK, timeout)?;
            send_text(&socket, &format!("CONNECT {VSOCK_PORT}\n"))?;
            // What follows its one line is the agent's.
            let mut byte = [0];
            while byte != *b"\n" {
                socket.read_exact(&mut byte)?;
            }
            Ok(socket)
        })
    }

    /// Through the descriptor, since a socket's path must be short.
    fn connect(&self, name: &str, timeout: Duration) -> io::Result<UnixStream> {
        let socket = UnixStream::connect(format!("{}/{name}", path_of(&self.inner)))?;
        socket.set_read_timeout(Some(timeout))?;
        Ok(socket)
    }
}

impl Drop for SocketFolder {
    fn drop(&mut self) {
        // What is left is swept up with the workspaces.
        let _ = fs::remove_dir_all(self.path());
    }
}

fn until_it_listens(
    process: &mut Process,
    timeout: Duration,
    connect: impl Fn() -> io::Result<UnixStream>,
) -> io::Result<UnixStream> {
    let started = Instant::now();
    loop {
        match connect() {
            Ok(socket) => return Ok(socket),
            Err(_) if process.has_ended() => return Err(io::Error::other("Firecracker has ended")),
            Err(cause) if started.elapsed() > timeout => {
                return Err(io::Error::other(format!("it did not boot ({cause})")));
            }
            Err(_) => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// With no SIGPIPE, which the application may not ignore.
pub(super) fn send_text(socket: &UnixStream, text: &str) -> io::Result<()> {
    let sent = send(socket, text.as_bytes(), SendFlags::NOSIGNAL)?;
    if sent == text.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}
