//! What the store of one process holds: its memory, and the way to the state of the whole call.
//!
//! - Assumes: one process of a call runs at a time, and holds the lock only while it is in the host.
//! - Does not trust: that the guest waits for its memory to be known before it calls.

use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard};
use wasmtime::{AsContextMut, Engine, Global, Memory, ResourceLimiter, Store};

use super::HostState;
use wardian_base::{Error, ErrorKind};
use wardian_run::Stop;

/// Nothing ever waits for this lock. That it is held tells the scheduler to leave the turn be.
#[derive(Clone)]
pub struct SharedState(Arc<Mutex<HostState>>);

pub struct InstanceState {
    pub call: SharedState,
    pub memory: Option<Memory>,
    /// What is left of its slice of fuel.
    pub(crate) gauge: Option<Global>,
    /// The fuel that it has beyond that slice.
    pub(crate) spare_fuel: u64,
    /// While its parent makes it: bytes that need no asking, since its start is charged for them.
    pub(crate) prepaid_bytes: usize,
    most_table_elements: usize,
}

impl SharedState {
    pub fn new(host: HostState) -> Self {
        Self(Arc::new(Mutex::new(host)))
    }

    pub fn lock(&self) -> Result<MutexGuard<'_, HostState>, Stop> {
        self.0.try_lock().map_err(|_| Stop::Host(in_use()))
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.0.try_lock().is_err()
    }

    /// Once every store of the call is gone.
    pub(crate) fn into_inner(self) -> Result<HostState, Error> {
        Arc::into_inner(self.0).map(Mutex::into_inner).ok_or_else(in_use)
    }

    /// A store for one process, which enforces the call's limit on memory.
    pub fn new_store(
        self,
        engine: &Engine,
        most_table_elements: usize,
        fuel: u64,
    ) -> Store<InstanceState> {
        let state = InstanceState {
            call: self,
            memory: None,
            gauge: None,
            spare_fuel: fuel,
            prepaid_bytes: 0,
            most_table_elements,
        };
        let mut store = Store::new(engine, state);
        store.limiter(|state| state);
        store
    }
}

/// Does nothing if the instance has no memory yet.
pub(crate) fn with_memory(
    mut store: impl AsContextMut<Data = InstanceState>,
    action: impl FnOnce(&mut HostState, &mut [u8]) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let mut store = store.as_context_mut();
    let Some(memory) = store.data().memory else { return Ok(()) };
    let (memory, state) = memory.data_and_store_mut(&mut store);
    action(&mut *state.call.lock()?, memory)
}

fn in_use() -> Error {
    Error::new(ErrorKind::Engine, "two processes of one call were in the host at once")
}

impl ResourceLimiter for InstanceState {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if let Some(left) = self.prepaid_bytes.checked_sub(desired - current).filter(|it| *it > 0) {
            self.prepaid_bytes = left;
            return Ok(true);
        }
        Ok(self.call.lock()?.grant_memory(current, desired)?)
    }

    fn memory_grow_failed(&mut self, cause: wasmtime::Error) -> wasmtime::Result<()> {
        match self.call.lock() {
            Ok(mut host) => Ok(host.take_back_memory(cause)?),
            // Its parent is starting it.
            Err(_) => Err(cause),
        }
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= self.most_table_elements)
    }

    fn memories(&self) -> usize {
        1
    }

    fn tables(&self) -> usize {
        1
    }
}
