//! Linux's calls for memory, signals and mounts.
//!
//! - Assumes: memory that it is given starts at the start of a page.
//! - Does not trust: that the kernel is recent.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{FallocateFlags, MemfdFlags, StatVfsMountFlags, fallocate, memfd_create, statvfs};
use rustix::mm::{Advice, madvise};

use crate::per_process::PerProcess;

/// A target's name, after its architecture.
pub const TARGET_SUFFIX: &str = "unknown-linux-gnu";

/// Those that a guest's trap can raise.
pub const FAULT_SIGNALS: &[c_int] = if cfg!(target_arch = "x86_64") {
    &[libc::SIGSEGV, libc::SIGILL, libc::SIGFPE]
} else {
    &[libc::SIGSEGV, libc::SIGILL]
};

/// Whether it comes from a process, and not from a fault.
pub fn was_sent(signal: &libc::siginfo_t) -> bool {
    signal.si_code <= 0
}

pub fn can_hold_programs(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

/// A sparse file that lives in memory and has no name in any folder.
pub fn memory_file(label: &str) -> io::Result<File> {
    Ok(memfd_create(label, MemfdFlags::CLOEXEC)?.into())
}

pub fn punch_hole(file: &File, offset: u64, length: u64) -> io::Result<()> {
    Ok(fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, length)?)
}

/// How many mappings a process may have.
pub fn most_mappings() -> Option<usize> {
    std::fs::read_to_string("/proc/sys/vm/max_map_count").ok()?.trim().parse().ok()
}

/// Equal for two processes only if a process id means the same to both.
pub fn process_space() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
    Some(format!("{} {}", boot.trim(), namespace.display()))
}

/// Frees the pages of a private mapping, which then read as they did before any write.
pub fn give_back(memory: &mut [u8]) {
    // SAFETY: We have borrowed these pages exclusively, and the call only changes their bytes.
    let _ = unsafe { madvise(memory.as_mut_ptr().cast(), memory.len(), Advice::LinuxDontNeed) };
}

/// Linux's `pm_scan_arg`.
#[repr(C)]
#[derive(Default)]
struct Scan {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    regions: u64,
    most_regions: u64,
    most_pages: u64,
    inverted: u64,
    all_of: u64,
    any_of: u64,
    reported: u64,
}

/// The parts of `memory` that have pages of their own, as a private mapping of a file has once it
/// is written to. `None` if the kernel cannot say.
pub fn anonymous_parts(addresses: Range<usize>) -> Option<Vec<Range<usize>>> {
    const PAGEMAP_SCAN: u32 = 0xc060_6610;
    const OF_A_FILE: u64 = 1 << 2;
    const PRESENT_OR_SWAPPED: u64 = 1 << 3 | 1 << 4;
    static PAGEMAP: PerProcess<File> = PerProcess::new();
    let pagemap = PAGEMAP.get_or_try(|_| File::open("/proc/self/pagemap")).ok()?;
    let base = addresses.start as u64;
    let mut start = base;
    let end = addresses.end as u64;
    let (mut regions, mut parts) = (vec![[0u64; 3]; 256], Vec::new());
    while start < end {
        let mut scan = Scan {
            size: size_of::<Scan>() as u64,
            start,
            end,
            regions: regions.as_mut_ptr().expose_provenance() as u64,
            most_regions: regions.len() as u64,
            inverted: OF_A_FILE,
            all_of: OF_A_FILE,
            any_of: PRESENT_OR_SWAPPED,
            ..Scan::default()
        };
        // SAFETY: The kernel writes only to `scan`, and to as many regions as there are.
        let count = unsafe { libc::ioctl(pagemap.as_raw_fd(), PAGEMAP_SCAN as _, &raw mut scan) };
        let offset = |address: u64| (address - base) as usize;
        let found = regions.get(..usize::try_from(count).ok()?)?;
        parts.extend(found.iter().map(|[from, to, _]| offset(*from)..offset(*to)));
        start = Some(scan.walk_end).filter(|walked| *walked > start)?;
    }
    Some(parts)
}

/// Makes all that was written to the disk that holds `folder` outlast a crash.
pub fn sync_disk_of(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(folder)?)?)
}
