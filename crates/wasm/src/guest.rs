//! A guest as a value. Any number can live in one process.
//!
//! - Assumes: its digest covers all of it.
//! - Does not trust: its module, which only ever runs metered and in an instance.

use std::sync::{Arc, LazyLock};

use sha2::{Digest, Sha256};
use wasmtime::WasmFeatures;

use wardian_base::hash::{hex, sha256_hex};
use wardian_base::{Error, Result, fork};
use wardian_run::PROTOCOL_VERSIONS;
use wardian_vfs::SharedBytes;

pub const MOST_TABLE_ELEMENTS: usize = 1 << 20;

/// Everything that differs from one guest to another.
#[derive(Clone)]
pub struct Guest {
    pub kind: GuestKind,
    /// A WASI reactor that has not been started.
    pub module: SharedBytes,
    /// The pack that it sees as `/usr`.
    pub library: SharedBytes,
    /// The SHA-256 of those two, made with them since it would slow down every start.
    pub content_sha256: String,
    pub python_version: String,
    /// What it has beyond the standard library, each as a name and a version.
    pub packages: Vec<String>,
    pub protocol: u32,
    /// Its C stack starts at address 0, and holds nothing between calls.
    pub stack_bytes: usize,
    /// If it comes from a saved session: its memory after the start-up. The digest covers that too.
    pub started: Option<SharedBytes>,
    pub engine: EngineSettings,
}

#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuestKind {
    /// It is started once, and every instance is a copy of that snapshot.
    #[default]
    Python,
    /// Each instance is a child process, which runs one of them from its start.
    Programs,
}

/// Guests whose settings are equal share an engine and its pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EngineSettings {
    /// Beyond those that the built-in guest has.
    pub extra_features: WasmFeatures,
    /// First processes alive at once, in all of the host. An unused slot costs only address space.
    pub instances: u32,
    pub table_elements: usize,
    /// Dirty pages up to this size are restored by copying, which is cheaper than faulting them in.
    pub keep_resident: usize,
}

impl EngineSettings {
    pub fn throws(&self) -> bool {
        self.extra_features.contains(WasmFeatures::EXCEPTIONS)
    }
}

impl Guest {
    /// The one in the binary.
    pub fn built_in() -> Arc<Self> {
        static BUILT_IN: LazyLock<Arc<Guest>> = LazyLock::new(|| {
            Arc::new(Guest {
                kind: GuestKind::Python,
                module: Arc::new(wardian_guest_python::WASM),
                library: Arc::new(wardian_guest_python::LIBRARY),
                content_sha256: wardian_guest_python::DIGEST.into(),
                python_version: wardian_guest_python::PYTHON_VERSION.into(),
                packages: Vec::new(),
                protocol: wardian_guest_python::PROTOCOL,
                stack_bytes: wardian_guest_python::STACK_BYTES,
                started: None,
                engine: EngineSettings {
                    extra_features: WasmFeatures::empty(),
                    instances: 256,
                    table_elements: 32_768,
                    keep_resident: 4 << 20,
                },
            })
        });
        let _hold = fork::hold_off();
        BUILT_IN.clone()
    }

    /// Names it. Guests that differ in anything have different digests.
    pub fn digest(&self) -> String {
        let Self { content_sha256, python_version, protocol, stack_bytes, engine, .. } = self;
        let EngineSettings { extra_features, instances, table_elements, keep_resident } = engine;
        let features = extra_features.bits();
        sha256_hex(format!(
            "{content_sha256} {python_version} {protocol} {stack_bytes} {features} {instances} \
             {table_elements} {keep_resident}"
        ))
    }

    /// Otherwise one guest's code could be cached under another's name.
    pub(super) fn check_content(&self) -> Result<()> {
        let digest = Sha256::new_with_prefix(&*self.module).chain_update(&*self.library).finalize();
        if hex(&digest) == self.content_sha256 {
            return Ok(());
        }
        Err(Error::config("the guest's bundle is damaged: its contents do not match its digest"))
    }

    pub(super) fn check_protocol(&self) -> Result<()> {
        if PROTOCOL_VERSIONS.contains(&self.protocol) {
            return Ok(());
        }
        Err(Error::config(format!(
            "the guest speaks version {} of the protocol, and this Wardian {PROTOCOL_VERSIONS:?}",
            self.protocol
        )))
    }
}
