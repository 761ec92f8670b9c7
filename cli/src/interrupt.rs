//! Ctrl-C and its kin stop the guests, and the process exits once their files are gone.

use std::io;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use wardian::Cancel;

use crate::exit;

#[derive(Clone)]
pub struct Interrupt {
    pub cancel: Cancel,
    /// The runtime that listens for signals, which also serves tokio's standard input.
    pub runtime: Handle,
    busy: Arc<RwLock<()>>,
}

impl Interrupt {
    pub fn install() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let _context = runtime.enter();
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let installed =
            Self { cancel: Cancel::new(), runtime: runtime.handle().clone(), busy: Arc::default() };
        let for_signals = installed.clone();
        let mut signalled = async move || {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            runtime.block_on(async {
                signalled().await;
                let idle = tokio::task::spawn_blocking(move || for_signals.stop_all());
                // A second signal does not wait, in case the output is blocked.
                tokio::select! {
                    _ = idle => {}
                    () = signalled() => {}
                }
                std::process::exit(exit::INTERRUPTED.into())
            })
        })?;
        Ok(installed)
    }

    /// Cancels every run, and waits until they have cleaned up.
    pub fn stop_all(&self) {
        self.cancel.cancel();
        drop(self.busy.write());
    }

    /// Puts off the exit for as long as the result lives.
    pub fn busy(&self) -> RwLockReadGuard<'_, ()> {
        self.busy.read().unwrap_or_else(PoisonError::into_inner)
    }
}
