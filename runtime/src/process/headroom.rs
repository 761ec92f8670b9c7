//! Refuses large allocations that a cap on the process's memory would fail, since Rust would then
//! abort the process.

use memmap2::MmapOptions;

use crate::error::{Error, Result, memory_cap};

/// Stays free for the small allocations of all threads, which are not checked.
const MARGIN: usize = 32 << 20;
pub(crate) const SMALLEST_CHECKED: usize = 1 << 20;

/// Goes before the host takes about `bytes` in order to do `action`.
pub(crate) fn require(bytes: usize, action: &str) -> Result<()> {
    let Some(cap) = (bytes >= SMALLEST_CHECKED).then(memory_cap).flatten() else { return Ok(()) };
    let trial = MmapOptions::new().len(bytes.saturating_add(MARGIN)).no_reserve_swap().map_anon();
    trial.map(drop).map_err(|_| Error::Engine(format!("cannot {action}: {cap}")))
}
