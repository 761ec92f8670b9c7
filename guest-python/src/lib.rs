//! CPython and its standard library, built for Wardian's sandbox. Only `wardian` should use this.

#![forbid(unsafe_code)]

/// The interpreter and the shim, as a WASI reactor that has not been started.
pub static WASM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guest.wasm"));

/// What the guest sees under `/usr`, in the format that `prelude/_wardian/pack.py` describes.
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.pack"));

/// The SHA-256 of [`WASM`] and [`LIBRARY`] together, in hexadecimal.
pub const DIGEST: &str = include_str!(concat!(env!("OUT_DIR"), "/digest"));

/// CPython's version, such as `3.13.5`.
pub const PYTHON_VERSION: &str = include_str!(concat!(env!("OUT_DIR"), "/version"));

/// The version of the protocol that `docs/architecture.md` describes.
pub const PROTOCOL: u32 = 1;

/// The size of the C stack, which starts at address 0.
pub const STACK_BYTES: usize = include!(concat!(env!("OUT_DIR"), "/stack_bytes"));

/// The prelude's handling of rare values, which the microVM's Python uses too.
pub static VALUES_SOURCE: &str = include_str!("../prelude/_wardian/values.py");
