//! A seccomp filter of our own, which the monitor's is added to.
//!
//! Neither Landlock nor a namespace keeps a process from a socket that has a path, such as Docker's.
//!
//! - Assumes: x86-64, and that a monitor is given or accepts every connection that it needs.
//! - Does not trust: the monitor.

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const X86_64: u32 = 0xc000_003e;
const FIRST_OF_X32: u32 = 0x4000_0000;

/// A test skips so many steps if it holds, and so many if it does not.
const fn step(code: u32, k: u32, (jt, jf): (u8, u8)) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}

static STEPS: [sock_filter; 8] = [
    step(BPF_LD | BPF_W | BPF_ABS, ARCHITECTURE, (0, 0)),
    step(BPF_JMP | BPF_JEQ, X86_64, (0, 5)),
    step(BPF_LD | BPF_W | BPF_ABS, NUMBER, (0, 0)),
    step(BPF_JMP | BPF_JGE, FIRST_OF_X32, (3, 0)),
    step(BPF_JMP | BPF_JEQ, libc::SYS_connect as u32, (2, 0)),
    // A ring can connect too.
    step(BPF_JMP | BPF_JEQ, libc::SYS_io_uring_setup as u32, (1, 0)),
    step(BPF_RET, libc::SECCOMP_RET_ALLOW, (0, 0)),
    step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, (0, 0)),
];

/// For the calling thread, and what it runs. It does not allocate.
pub(super) fn forbid_connections() -> io::Result<()> {
    let program = libc::sock_fprog { len: STEPS.len() as u16, filter: STEPS.as_ptr().cast_mut() };
    // SAFETY: The kernel only reads the program and its steps, which outlive the call.
    let result = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    #[test]
    fn a_socket_with_a_path_cannot_be_reached() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let _listener = UnixListener::bind(&path).unwrap();
        UnixStream::connect(&path).unwrap();
        let filtered = std::thread::spawn(|| {
            // SAFETY: It takes only numbers.
            unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) };
            super::forbid_connections().unwrap();
            UnixStream::connect(path).unwrap_err().raw_os_error()
        });
        assert_eq!(filtered.join().unwrap(), Some(libc::ENOSYS));
    }
}
