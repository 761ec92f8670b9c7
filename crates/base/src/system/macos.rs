//! What stands in macOS for each part of `linux.rs`, which says what they are for.
//!
//! - Assumes: sessions copy their pages, and compare them all after a call.
//! - Takes no untrusted input.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use rustix::fs::statfs;

pub const TARGET_SUFFIX: &str = "apple-darwin";

/// An access to a guard page raises SIGBUS here.
pub const FAULT_SIGNALS: &[c_int] = if cfg!(target_arch = "x86_64") {
    &[libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE]
} else {
    &[libc::SIGSEGV, libc::SIGBUS, libc::SIGILL]
};

pub fn was_sent(signal: &libc::siginfo_t) -> bool {
    // A fault's code may be 0 here.
    const SI_USER: c_int = 0x10001;
    signal.si_code >= SI_USER
}

pub fn can_hold_programs(folder: &Path) -> bool {
    statfs(folder).is_ok_and(|mount| mount.f_flags & libc::MNT_NOEXEC.cast_unsigned() == 0)
}

pub fn memory_file(_: &str) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn punch_hole(_: &File, _: u64, _: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn most_mappings() -> Option<usize> {
    None
}

pub fn process_space() -> Option<String> {
    None
}

pub fn give_back(_: &mut [u8]) {}

pub fn anonymous_parts(_: Range<usize>) -> Option<Vec<Range<usize>>> {
    None
}

pub fn sync_disk_of(_: &Path) -> io::Result<()> {
    rustix::fs::sync();
    Ok(())
}
