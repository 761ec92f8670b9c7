//! Refuses large allocations that a cap on the process's memory would fail, since Rust would then
//! abort the process.
//!
//! - Assumes: small allocations fit in the margin that it keeps free.
//! - Does not trust: sizes, which a guest chooses.

use memmap2::MmapOptions;

use super::error::{Error, ErrorKind, Result, memory_cap};

/// Stays free for the small allocations of all threads, which are not checked.
const MARGIN: usize = 32 << 20;
pub const SMALLEST_CHECKED: usize = 1 << 20;

/// Goes before the host takes about `bytes` in order to do `action`.
pub fn require(bytes: usize, action: &str) -> Result<()> {
    let Some(cap) = (bytes >= SMALLEST_CHECKED).then(memory_cap).flatten() else { return Ok(()) };
    let trial = MmapOptions::new().len(bytes.saturating_add(MARGIN)).no_reserve_swap().map_anon();
    trial.map(drop).map_err(|_| Error::new(ErrorKind::MemoryCap, format!("cannot {action}: {cap}")))
}

#[cfg(test)]
mod tests {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    use super::*;
    use crate::ErrorKind;
    use crate::own_process::passes_alone;

    #[test]
    fn what_a_cap_would_fail_is_refused() {
        passes_alone(|| {
            for resource in [Resource::Data, Resource::As] {
                let capped = Rlimit { current: Some(8 << 30), ..getrlimit(resource) };
                setrlimit(resource, capped).unwrap();
                require(1 << 20, "go on").unwrap();
                assert_eq!(require(9 << 30, "go on").unwrap_err().kind(), ErrorKind::MemoryCap);
            }
        });
    }
}
