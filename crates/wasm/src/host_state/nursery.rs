//! Where a call's children come from, and a child as its scheduler holds it.
//!
//! - Assumes: the scheduler takes a new child before its parent goes on.
//! - Takes no untrusted input.

use std::ops::Range;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::outside_pool::OutsidePool;
use wardian_base::Cancel;
use wardian_base::executor::BoxFuture;
use wardian_vfs::Pid;

#[derive(Default)]
pub struct Nursery {
    pub snapshot: Option<Arc<OutsidePool>>,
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
    pub fn of(snapshot: Arc<OutsidePool>) -> Self {
        Self { snapshot: Some(snapshot), ..Self::default() }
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
