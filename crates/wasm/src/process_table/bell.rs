//! How something outside the call, such as its input or a microVM, wakes the processes that wait for it.
//!
//! - Assumes: a process that is woken asks again for all that it waits for.
//! - Takes no untrusted input.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Wake;

use tokio::sync::Notify;

#[derive(Default)]
pub struct Bell {
    has_rung: AtomicBool,
    ringing: Notify,
}

impl Bell {
    /// Since this was last asked.
    pub fn has_rung(&self) -> bool {
        self.has_rung.swap(false, Ordering::AcqRel)
    }

    /// It may also end for a ring that has been heard already.
    pub async fn next_ring(&self) {
        self.ringing.notified().await;
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::Release);
        self.ringing.notify_one();
    }
}
