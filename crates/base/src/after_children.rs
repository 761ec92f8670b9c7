//! Puts off freeing what a forked child may still read.
//!
//! - Assumes: it does no harm if this process ends first.
//! - Does not trust: that a child ends soon.

use std::time::Duration;

use super::executor::background;
use super::fork::Moment;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Calls `free` once every child that was forked after `made` has ended.
pub fn after_children(made: Moment, free: impl FnOnce() + Send + 'static) {
    if !made.has_living_children() {
        return free();
    }
    // Dropping it could free something too.
    let Ok(runtime) = background() else { return std::mem::forget(free) };
    runtime.spawn(async move {
        let mut pause = Duration::from_millis(10);
        while made.has_living_children() {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        free();
    });
}
