//! How our own imports end a run that they cannot serve.
//!
//! - Assumes: the guest does not run again afterwards.
//! - Does not trust: that the host has room for what a guest sends.

use wardian_base::headroom;
use wardian_run::Stop;
use wardian_vfs::Errno;

pub(super) fn misbehaved(how: impl Into<String>) -> Stop {
    Stop::Misbehaved(how.into())
}

/// Decoding takes up to six times a frame's size, and the application then makes a copy of its own.
pub(super) fn require_room_to_decode(frame: &[u8]) -> Result<(), Stop> {
    headroom::require(8 * frame.len(), "take a value from the guest").map_err(Stop::Host)
}

pub(super) fn bad_address(_: Errno) -> Stop {
    misbehaved("it gave a bad address")
}
