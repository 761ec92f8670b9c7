//! A guard on the pages of the snapshot that children write to.
//!
//! A child is charged alike on every kernel, and so not for these. But each could make a copy of the
//! whole snapshot, so where the kernel can count them, they get a limit of their own.
//!
//! - Assumes: a child's memory does not move, and copying pages takes time.
//! - Does not trust: which pages a child writes to.

use std::ops::Range;
use std::time::{Duration, Instant};

use wardian_base::system::anonymous_parts;
use wardian_run::Stop;

/// Some tens of mebibytes can be copied in this time.
const BETWEEN_SCANS: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct CopiedPages {
    next_scan: Option<Instant>,
}

impl CopiedPages {
    /// `snapshots` has the addresses of each child's.
    pub fn check<'a>(
        &mut self,
        snapshots: impl Iterator<Item = &'a Range<usize>> + Clone,
        limit: u64,
    ) -> Result<(), Stop> {
        let at_most: usize = snapshots.clone().map(Range::len).sum();
        if at_most as u64 <= limit || self.next_scan.is_some_and(|next| Instant::now() < next) {
            return Ok(());
        }
        let parts = snapshots.filter_map(|snapshot| anonymous_parts(snapshot.clone())).flatten();
        let copied: usize = parts.map(|part| part.len()).sum();
        self.next_scan = Some(Instant::now() + BETWEEN_SCANS);
        if copied as u64 > limit { Err(Stop::OutOfMemory) } else { Ok(()) }
    }
}
