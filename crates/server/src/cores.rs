//! One run for each core, for the routes whose verdicts must not depend on the load.
//!
//! - Assumes: the runtime has a thread for each core.
//! - Does not trust: how many wait. Each caller's quota bounds that.

use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone)]
pub struct Cores {
    free: Arc<Semaphore>,
    pub count: usize,
}

impl Cores {
    pub fn new() -> Self {
        let count = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { free: Arc::new(Semaphore::new(count)), count }
    }

    /// In the order of asking.
    pub async fn take(&self) -> OwnedSemaphorePermit {
        self.free.clone().acquire_owned().await.expect("it is never closed")
    }
}
