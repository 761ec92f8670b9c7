//! Two guests in one process.

use std::sync::Arc;

use wasmtime::WasmFeatures;

use super::shared::Sandbox;
use wardian_base::Result;
use wardian_base::hash::sha256_hex;
use wardian_data::value::wire::Writer;
use wardian_data::{Policy, Request, Value};
use wardian_wasm::Guest;

/// Prints the file `/usr/name`, and finishes. It uses a feature that the built-in guest has not.
const MODULE: &str = r#"(module
    (import "wardian" "reply" (func $reply (param i32 i32)))
    (import "wasi_snapshot_preview1" "path_open"
        (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (memory (export "memory") 1)
    (data (i32.const 0) "\40\00\00\00\05\00\00\00usr/name")
    (data (i32.const 128) "REPLY")
    (func (export "_initialize")
        (drop (drop (i64.add128 (i64.const 1) (i64.const 0) (i64.const 2) (i64.const 0)))))
    (func (export "wardian_start"))
    (func (export "wardian_seal"))
    (func (export "wardian_run") (param i32)
        (drop (call $open (i32.const 3) (i32.const 0) (i32.const 8) (i32.const 8) (i32.const 0)
            (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 16)))
        (drop (call $read (i32.load (i32.const 16)) (i32.const 0) (i32.const 1) (i32.const 20)))
        (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 20)))
        (call $reply (i32.const 128) (i32.const LENGTH))))"#;

fn other_guest() -> Guest {
    let mut reply = Writer::new();
    let fields = vec![0.into(), Value::None, Value::None, false.into(), Value::List(Vec::new())];
    reply.value(&Value::Tuple(fields), u64::MAX).unwrap();
    let escaped: String = reply.finish().iter().map(|byte| format!("\\{byte:02x}")).collect();
    let text =
        MODULE.replace("REPLY", &escaped).replace("LENGTH", &(escaped.len() / 3).to_string());
    // A root folder with one file, in the format of `pack.py`.
    let nodes = [0, 0, 1, 1, 1, 40, 4, 0, 44, 5].map(u32::to_le_bytes);
    let library = [nodes.as_flattened(), b"nameother"].concat();

    let mut guest = Guest::clone(&Guest::built_in());
    let module = wat::parse_str(text).unwrap();
    guest.content_sha256 = sha256_hex([module.as_slice(), &library].concat());
    (guest.module, guest.library) = (Arc::new(module), Arc::new(library));
    (guest.engine.extra_features, guest.engine.instances) = (WasmFeatures::WIDE_ARITHMETIC, 2);
    guest.stack_bytes = 0;
    guest
}

fn build(guest: Guest, concurrency: usize) -> Result<Sandbox> {
    Sandbox::builder(Policy::default()).guest(guest.into()).concurrency(concurrency).build()
}

#[test]
fn each_has_its_own_module_files_and_pool() {
    let (python, other) =
        (Sandbox::new(Policy::default()).unwrap(), build(other_guest(), 2).unwrap());
    let (request, session) = (|| Request::new("print('python')"), other.session().unwrap());
    for _ in 0..3 {
        assert_eq!(python.run_blocking(request()).unwrap().stdout, "python\n");
        assert_eq!(other.run_blocking(request()).unwrap().stdout, "other");
        assert_eq!(session.run_blocking(request()).unwrap().stdout, "other");
    }
    assert!(build(other_guest(), 3).unwrap_err().to_string().contains("from 1 to 2"));
}

#[test]
fn the_features_of_one_are_not_the_others() {
    build(other_guest(), 1).unwrap();
    let plain = Guest { engine: Guest::built_in().engine, ..other_guest() };
    assert_ne!(plain.digest(), other_guest().digest());
    assert!(build(plain, 1).unwrap_err().to_string().contains("wide arithmetic"));
}

#[test]
fn one_that_speaks_an_unknown_protocol_is_refused() {
    let error = build(Guest { protocol: 99, ..other_guest() }, 1).unwrap_err();
    assert!(error.to_string().contains("version 99 of the protocol"), "{error}");
}
