//! An interpreter's memory between two calls, as the pages that differ from the snapshot.
//!
//! Between calls nothing is on the C stack, so these pages are the interpreter's whole state.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use wardian_guest_python::STACK_BYTES;

const PAGE: usize = 4096;
const ZEROS: [u8; PAGE] = [0; PAGE];

#[derive(Default)]
pub(crate) struct Pages {
    /// The size that the memory had grown to.
    pub(super) memory_bytes: usize,
    /// By page number, in order. A page that did not change is shared with the state before.
    changed: Vec<(u32, Arc<[u8]>)>,
}

impl Pages {
    pub fn bytes(&self) -> u64 {
        (self.changed.len() * PAGE) as u64
    }

    /// `memory` is a fresh instance's, grown to `memory_bytes`.
    pub(super) fn write_to(&self, memory: &mut [u8]) {
        for (number, content) in &self.changed {
            memory[*number as usize * PAGE..][..PAGE].copy_from_slice(content);
        }
    }

    /// The state that follows this one.
    pub(super) fn capture(&self, memory: &[u8], snapshot: &[u8], can_ask_kernel: bool) -> Self {
        let written = can_ask_kernel.then(|| written_pages(memory)).flatten();
        let mut earlier = self.changed.iter().peekable();
        let mut changed = Vec::new();
        for (number, page) in memory.chunks_exact(PAGE).enumerate().skip(STACK_BYTES / PAGE) {
            let before = earlier.next_if(|(earlier, _)| *earlier as usize == number);
            if written.as_ref().is_some_and(|written| !written[number]) {
                continue;
            }
            if let Some(unchanged) = before.filter(|(_, content)| **content == *page) {
                changed.push(unchanged.clone());
            } else if page != snapshot.get(number * PAGE..(number + 1) * PAGE).unwrap_or(&ZEROS) {
                changed.push((number as u32, page.into()));
            }
        }
        Self { memory_bytes: memory.len(), changed }
    }
}

/// For each page, false if it cannot have been written to, which saves comparing all of them.
/// The snapshot is a private mapping of a file, so a write makes a page anonymous.
fn written_pages(memory: &[u8]) -> Option<Vec<bool>> {
    const PRESENT: u64 = 1 << 63;
    const SWAPPED: u64 = 1 << 62;
    const OF_A_FILE: u64 = 1 << 61;
    if rustix::param::page_size() != PAGE {
        return None;
    }
    let mut entries = vec![0; memory.len() / PAGE * 8];
    let offset = memory.as_ptr().addr() / PAGE * 8;
    File::open("/proc/self/pagemap").ok()?.read_exact_at(&mut entries, offset as u64).ok()?;
    let flags = entries.as_chunks().0.iter().map(|entry| u64::from_ne_bytes(*entry));
    Some(flags.map(|flags| flags & (PRESENT | SWAPPED) != 0 && flags & OF_A_FILE == 0).collect())
}
