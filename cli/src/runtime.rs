//! The async runtime of the commands that serve many calls.
//!
//! - Assumes: dropping a task stops its guest.
//! - Does not trust: that a blocked read ever ends.

use std::future::Future;
use std::io;
use std::time::Duration;

use anyhow::Result;

use crate::signals::Signals;

/// When `main` ends, the tasks that are left are dropped, which stops their guests.
pub fn run<T>(main: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = wardian_base::workers::guest_runtime().enable_all().build()?;
    let result = runtime.block_on(main);
    // A thread that is blocked in a read may never end.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result
}

/// Listens from this call on, and ends at SIGINT or SIGTERM.
pub fn stop_signal() -> io::Result<impl Future<Output = ()> + use<>> {
    let mut signals = Signals::listen()?;
    Ok(async move { _ = signals.next().await })
}
