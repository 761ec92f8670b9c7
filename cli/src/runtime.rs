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
    // A busy guest is always ready, and by default tokio would poll it 61 times, for about 10 ms,
    // before it looked for new requests.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .event_interval(2)
        .global_queue_interval(2)
        .enable_all()
        .build()?;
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
