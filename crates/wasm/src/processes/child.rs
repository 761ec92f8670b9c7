//! The life of a child's instance, from its first turn to its reset.
//!
//! - Assumes: only the scheduler polls it.
//! - Does not trust: that its code ends.

use tokio::sync::OwnedSemaphorePermit;
use wasmtime::{Store, TypedFunc};

use crate::fuel;
use crate::host_state::{Child, InstanceState};
use crate::reset::{reset, shrink};
use wardian_base::Cancel;
use wardian_base::executor::unless_cancelled;

pub(crate) fn new_child(
    mut store: Store<InstanceState>,
    slot: Option<OwnedSemaphorePermit>,
    entry: TypedFunc<u32, ()>,
    argument: u32,
) -> Child {
    let keeps_pages = slot.is_some();
    let cancel = Cancel::new();
    let cancelled = cancel.clone();
    let running = Box::pin(async move {
        let given = fuel::left(&mut store);
        let ran = unless_cancelled(Some(&cancelled), entry.call_async(&mut store, argument)).await;
        let used = given - fuel::left(&mut store);
        shrink(&mut store).await;
        reset(store, keeps_pages, used);
        (ran, used)
    });
    Child { running, cancel, snapshot: 0..0, _slot: slot }
}
