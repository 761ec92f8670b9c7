//! SIGINT and SIGTERM. Each command decides what they mean to it.
//!
//! - Assumes: the command owns the process.
//! - Takes no untrusted input.

use std::io;

use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{self, SignalKind};

#[derive(PartialEq)]
pub enum Signal {
    Interrupt,
    Terminate,
}

pub struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
}

impl Signals {
    /// Listens from this call on, in the current runtime.
    pub fn listen() -> io::Result<Self> {
        let interrupt = unix::signal(SignalKind::interrupt())?;
        Ok(Self { interrupt, terminate: unix::signal(SignalKind::terminate())? })
    }

    /// For a command with no runtime. Gives the one that it starts.
    pub fn handle_on_a_thread<F: Future<Output = ()>>(
        handler: impl FnOnce(Self) -> F + Send + 'static,
    ) -> io::Result<Handle> {
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let handle = runtime.handle().clone();
        let signals = runtime.block_on(async { Self::listen() })?;
        let thread = std::thread::Builder::new().name("signals".into());
        thread.spawn(move || runtime.block_on(handler(signals))).map(|_| handle)
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }
}
