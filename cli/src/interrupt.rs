//! Ctrl-C and its kin stop the guests, and the process exits once their files are gone.
//!
//! - Assumes: each thread that runs a guest holds `busy`.
//! - Does not trust: that the output drains.

use std::io;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use tokio::runtime::Handle;
use wardian::Cancel;

use crate::exit;
use crate::signals::Signals;

#[derive(Clone)]
pub struct Interrupt {
    pub cancel: Cancel,
    /// The runtime that listens for signals, which also serves tokio's standard input.
    pub runtime: Handle,
    busy: Arc<RwLock<()>>,
}

impl Interrupt {
    pub fn install() -> io::Result<Self> {
        let cancel = Cancel::new();
        let busy = Arc::<RwLock<()>>::default();
        let stop = (cancel.clone(), busy.clone());
        let runtime = Signals::handle_on_a_thread(async move |mut signals| {
            signals.next().await;
            // A second signal does not wait, in case the output is blocked.
            tokio::select! {
                _ = tokio::task::spawn_blocking(move || stop_all(&stop.0, &stop.1)) => {}
                _ = signals.next() => {}
            }
            std::process::exit(exit::INTERRUPTED.into())
        })?;
        Ok(Self { cancel, runtime, busy })
    }

    /// Cancels every run, and waits until they have cleaned up.
    pub fn stop_all(&self) {
        stop_all(&self.cancel, &self.busy);
    }

    /// Puts off the exit for as long as the result lives.
    pub fn busy(&self) -> RwLockReadGuard<'_, ()> {
        self.busy.read().unwrap_or_else(PoisonError::into_inner)
    }
}

fn stop_all(cancel: &Cancel, busy: &RwLock<()>) {
    cancel.cancel();
    drop(busy.write());
}
