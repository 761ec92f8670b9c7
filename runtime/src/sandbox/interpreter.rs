//! A snapshot and its read-only files, which a session's memory is meaningless without.
//!
//! - Assumes: neither changes.
//! - Takes no untrusted input. `saved/guest.rs` checks one that comes from a saved session.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use wardian_base::budget::Share;
use wardian_base::per_process::OneAtATime;
use wardian_vfs::Packs;
use wardian_wasm::WasmBackend;

pub(crate) struct Interpreter {
    pub wasm: Arc<WasmBackend>,
    pub packs: Arc<Packs>,
    /// Made when a session is first saved or loaded, since that hashes all of it.
    pub manifest: OnceLock<Manifest>,
    pub hashing: OneAtATime,
    pub provenance: Provenance,
}

pub(crate) enum Provenance {
    /// The policy's own.
    Policy,
    /// A saved session brought it, so it counts as the sessions' memory.
    Loaded { _share: Share },
}

/// How a saved session names its interpreter. It is part of that format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// Of the snapshot and the packages.
    pub digest: String,
    pub python_version: String,
    pub protocol: u32,
    pub stack_bytes: usize,
    pub table_elements: usize,
    pub features: Vec<String>,
}

impl Interpreter {
    pub fn new(wasm: Arc<WasmBackend>, packs: Arc<Packs>) -> Self {
        Self {
            wasm,
            packs,
            manifest: OnceLock::new(),
            hashing: OneAtATime::default(),
            provenance: Provenance::Policy,
        }
    }
}
