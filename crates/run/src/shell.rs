//! What a session keeps of its shell, beside the files.
//!
//! - Assumes: only the microVM's backend looks inside.
//! - Does not trust: the bytes, which a guest made. The host never reads them.

use std::sync::Arc;

pub(super) const LARGEST_ENVIRONMENT: usize = 128 << 10;

#[derive(Clone, Default)]
pub struct Shell {
    /// The working directory and the exported variables, as the VM's agent wrote them.
    pub environment: Arc<[u8]>,
    /// The VM of the last command, which has seen nothing but this state's own past. It only saves
    /// time, and ends with the last state that holds it.
    pub machine: Option<MachineClaim>,
}

/// The right to take one of the backend's paused VMs.
#[derive(Clone)]
pub struct MachineClaim {
    pub number: u64,
    /// The VM ends when this is dropped.
    pub _holder: Arc<dyn Send + Sync>,
}
