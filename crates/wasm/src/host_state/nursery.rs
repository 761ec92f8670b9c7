//! Where a call's children come from, and a child as its scheduler holds it.
//!
//! - Assumes: the scheduler takes a new child before its parent goes on.
//! - Takes no untrusted input.

use std::ops::Range;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::outside_pool::OutsidePool;
use crate::process_table::Image;
use wardian_base::Cancel;
use wardian_base::executor::BoxFuture;
use wardian_run::{ProgramHost, Texts};
use wardian_vfs::{Pid, Programs};

/// What a sandbox can start besides Python.
pub struct Computer {
    pub(crate) unix: Option<Arc<OutsidePool>>,
    pub(crate) microvm: Option<Arc<dyn ProgramHost>>,
    pub(crate) programs: Arc<Programs>,
    /// Those of a command.
    pub(crate) variables: Texts,
}

#[derive(Default)]
pub struct Nursery {
    pub python: Option<Arc<OutsidePool>>,
    /// In JSON.
    pub python_settings: String,
    pub computer: Option<Arc<Computer>>,
    pub room: Option<OwnedSemaphorePermit>,
    pub newborn: Option<(Pid, Child)>,
}

pub struct Child {
    /// Gives how its code ended, unless it was dropped midway, and the fuel that it used.
    pub running: BoxFuture<(Option<wasmtime::Result<()>>, u64)>,
    pub cancel: Cancel,
    /// The addresses of its copy of the snapshot, if they stay the same.
    pub snapshot: Range<usize>,
    /// Last, so that it is given back after the instance.
    pub _slot: Option<OwnedSemaphorePermit>,
}

impl Nursery {
    /// `None` if the call has no such guest.
    pub fn source_of(&self, image: Image) -> Option<Arc<OutsidePool>> {
        match image {
            Image::Python => self.python.clone(),
            Image::Unix => self.computer.as_ref()?.unix.clone(),
            Image::Microvm { .. } => None,
        }
    }

    pub fn microvm(&self) -> Option<Arc<dyn ProgramHost>> {
        self.computer.as_ref()?.microvm.clone()
    }

    pub fn give_back_room(&mut self) {
        self.room = None;
    }
}

impl Child {
    /// Runs no more of its code, and gives the fuel that it used.
    pub async fn discard(self) -> u64 {
        self.cancel.cancel();
        self.running.await.1
    }
}
