//! The system calls that Rust's standard library lacks. The numbers are those of x86-64.

use std::ffi::{CString, c_long};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

/// # Safety
/// Each argument that the call takes as a pointer must be valid for what it reads or writes.
unsafe fn call(number: c_long, [a, b, c, d, e]: [usize; 5]) -> io::Result<c_long> {
    // SAFETY: The caller vouches for the arguments.
    let result = unsafe { syscall(number, a, b, c, d, e) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn address<T>(data: &[T]) -> usize {
    data.as_ptr().expose_provenance()
}

pub const NO_SETUID: usize = 2;
pub const BIND: usize = 4096;
pub const MOVE: usize = 8192;

pub fn mount(
    source: &str,
    target: &str,
    kind: &str,
    flags: usize,
    options: &str,
) -> io::Result<()> {
    std::fs::create_dir_all(target)?;
    let texts =
        [CString::new(source)?, CString::new(target)?, CString::new(kind)?, CString::new(options)?];
    let [source, at, kind, options] = texts.each_ref().map(|text| address(text.as_bytes()));
    // SAFETY: The four strings end in NUL and outlive the call.
    let mounted = unsafe { call(165, [source, at, kind, flags, options]) };
    mounted.map(drop).map_err(|error| io::Error::other(format!("mount {target}: {error}")))
}

pub fn load_module(module: &File) -> io::Result<()> {
    // SAFETY: The parameters are an empty, static string.
    unsafe { call(313, [module.as_raw_fd() as usize, address(b"\0"), 0, 0, 0]) }.map(drop)
}

pub fn set_time(nanoseconds: u64) -> io::Result<()> {
    let time = [nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000];
    // SAFETY: Two u64s are a timespec.
    unsafe { call(227, [0, address(&time), 0, 0, 0]) }.map(drop)
}

const WORKING_DIRECTORY: usize = (-100isize).cast_unsigned();

/// Of a symbolic link itself.
pub fn set_modified(path: &[u8], nanoseconds: u64) -> io::Result<()> {
    const UNCHANGED: u64 = (1 << 30) - 2;
    const NO_FOLLOW: usize = 0x100;
    let times = [0, UNCHANGED, nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000];
    let path = CString::new(path)?;
    let arguments = [WORKING_DIRECTORY, address(path.as_bytes()), address(&times), NO_FOLLOW, 0];
    // SAFETY: The path ends in NUL, four u64s are two timespecs, and both outlive the call.
    unsafe { call(280, arguments) }.map(drop)
}

/// A fanotify group that never blocks, and names each file by its handle.
pub fn new_event_queue() -> io::Result<File> {
    const FLAGS: usize = 0x1 | 0x2 | 0x200;
    // SAFETY: It takes only numbers, and gives a new descriptor that nothing else owns.
    unsafe { call(300, [FLAGS, 0, 0, 0, 0]).map(|queue| File::from_raw_fd(queue as i32)) }
}

/// To the events of the working directory's whole file system.
pub fn subscribe(queue: &File, mask: u64) -> io::Result<()> {
    const ADD_FILE_SYSTEM: usize = 0x1 | 0x100;
    let queue = queue.as_raw_fd() as usize;
    let here = address(b".\0");
    // SAFETY: The path is a static string that ends in NUL.
    unsafe { call(301, [queue, ADD_FILE_SYSTEM, mask as usize, WORKING_DIRECTORY, here]) }.map(drop)
}

/// Every clone wakes with the same generator, until this gives it a new key.
pub fn reseed(entropy: &[u8]) -> io::Result<()> {
    const ADD_ENTROPY: usize = 0x4008_5203;
    const RESEED: usize = 0x5207;
    let device = File::open("/dev/urandom")?;
    let length = entropy.len() as u32;
    let pool = [&(length * 8).to_ne_bytes()[..], &length.to_ne_bytes(), entropy].concat();
    // SAFETY: `pool` is a rand_pool_info: a count of bits, a length, and that many bytes.
    unsafe { call(16, [device.as_raw_fd() as usize, ADD_ENTROPY, address(&pool), 0, 0]) }?;
    // SAFETY: This request takes no argument.
    unsafe { call(16, [device.as_raw_fd() as usize, RESEED, 0, 0, 0]) }.map(drop)
}

pub fn bring_up_loopback() -> io::Result<()> {
    const SET_FLAGS: usize = 0x8914;
    let (socket, mut request) = (std::net::UdpSocket::bind("0.0.0.0:0")?, [0u8; 40]);
    (request[0], request[1], request[16]) = (b'l', b'o', 1);
    // SAFETY: `request` is an ifreq with a name and the flag IFF_UP, and is only read.
    unsafe { call(16, [socket.as_raw_fd() as usize, SET_FLAGS, address(&request), 0, 0]) }.map(drop)
}

const CLOSE_ON_EXEC: usize = 0o2_000_000;

pub fn listen_on_vsock(port: u32) -> io::Result<File> {
    const VSOCK: u32 = 40;
    const STREAM: usize = 1;
    const ANY_MACHINE: u32 = u32::MAX;
    // SAFETY: It takes only numbers, and gives a new descriptor that nothing else owns.
    let socket = unsafe {
        File::from_raw_fd(call(41, [VSOCK as usize, STREAM | CLOSE_ON_EXEC, 0, 0, 0])? as i32)
    };
    let name = [VSOCK, port, ANY_MACHINE, 0];
    // SAFETY: Four u32s are a sockaddr_vm, which is only read. `listen` takes only numbers.
    unsafe {
        call(49, [socket.as_raw_fd() as usize, address(&name), size_of_val(&name), 0, 0])?;
        call(50, [socket.as_raw_fd() as usize, 1, 0, 0, 0])?;
    }
    Ok(socket)
}

pub fn accept(listener: &File) -> io::Result<File> {
    let arguments = [listener.as_raw_fd() as usize, 0, 0, CLOSE_ON_EXEC, 0];
    // SAFETY: It is asked for no address, and gives a new descriptor that nothing else owns.
    unsafe { call(288, arguments).map(|socket| File::from_raw_fd(socket as i32)) }
}

/// Of the calling thread, and of what it starts.
pub fn set_niceness(niceness: isize) -> io::Result<()> {
    // SAFETY: It takes only numbers.
    unsafe { call(141, [0, 0, niceness.cast_unsigned(), 0, 0]) }.map(drop)
}

pub fn become_user(id: u32) -> io::Result<()> {
    const NO_NEW_PRIVILEGES: usize = 38;
    let set_group = 106;
    let set_user = 105;
    let prctl = 157;
    let id = id as usize;
    // SAFETY: All three take only numbers.
    unsafe {
        call(set_group, [id, 0, 0, 0, 0])?;
        call(set_user, [id, 0, 0, 0, 0])?;
        call(prctl, [NO_NEW_PRIVILEGES, 1, 0, 0, 0]).map(drop)
    }
}

/// Waits for any child, orphans included, and gives its id and its status.
pub fn wait_for_any() -> io::Result<(u32, i32)> {
    let mut status = 0i32;
    // SAFETY: `status` is an int that the kernel may write.
    let child = unsafe { call(61, [usize::MAX, (&raw mut status).expose_provenance(), 0, 0, 0]) }?;
    Ok((child as u32, status))
}

pub fn set_mask(mask: u64) {
    // SAFETY: It takes only a number, and cannot fail.
    let _ = unsafe { call(95, [mask as usize, 0, 0, 0, 0]) };
}

pub fn send_signal(process: u32, signal: u8) -> io::Result<()> {
    // SAFETY: It takes only numbers.
    unsafe { call(62, [process as usize, signal.into(), 0, 0, 0]) }.map(drop)
}

pub fn set_pipe_size(pipe: &impl AsRawFd, bytes: usize) -> io::Result<()> {
    const SET_SIZE: usize = 1031;
    // SAFETY: It takes only numbers.
    unsafe { call(72, [pipe.as_raw_fd() as usize, SET_SIZE, bytes, 0, 0]) }.map(drop)
}

pub fn unread_bytes(pipe: &impl AsRawFd) -> io::Result<usize> {
    const UNREAD: usize = 0x541B;
    let mut count = 0i32;
    let arguments = [pipe.as_raw_fd() as usize, UNREAD, (&raw mut count).expose_provenance(), 0, 0];
    // SAFETY: `count` is an int that the kernel may write.
    unsafe { call(16, arguments) }.map(|_| count as usize)
}

/// Until `pipe` has room, or the writer of `ending` is gone.
pub fn wait_for_room(pipe: &impl AsRawFd, ending: &impl AsRawFd) -> io::Result<()> {
    const READABLE: i32 = 1;
    const WRITABLE: i32 = 4;
    let mut watched = [pipe.as_raw_fd(), WRITABLE, ending.as_raw_fd(), READABLE];
    // SAFETY: Each pair of i32s is a pollfd, which the kernel may write.
    unsafe { call(7, [watched.as_mut_ptr().expose_provenance(), 2, usize::MAX, 0, 0]) }.map(drop)
}
