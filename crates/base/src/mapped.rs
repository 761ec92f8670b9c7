//! Maps a file of our own into memory.
//!
//! - Assumes: the file is in the cache or in a state folder, which only this user can write to.
//! - Does not trust: its bytes, which the caller checks as it uses them.

use std::fs::File;
use std::io;

pub use memmap2::Mmap;

pub fn map_own_file(file: &File) -> io::Result<Mmap> {
    // SAFETY: A file there is replaced and never changed, but for a session's log. That changes only
    // beyond its last whole record, and by the process that reads it.
    unsafe { Mmap::map(file) }
}
