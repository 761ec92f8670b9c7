//! The guest: a small interpreter of steps, which notes each one before and after it.

use std::sync::LazyLock;

use wasmtime::ValType;

use super::steps::{ACTIONS, MOST_STEPS, Step};
use wardian_wasm::{WasmBackend, hand_made};

/// A step is its action, its target and six arguments.
const STEP_BYTES: i32 = 32;
/// The steps lie at address 0, and are followed by the place where a new child begins.
const TARGET: i32 = MOST_STEPS as i32 * STEP_BYTES + STEP_BYTES;
const PROGRAM_BYTES: i32 = TARGET + 4;
/// What starts Python with the steps as its arguments, and where a child receives its message.
pub const INVOCATION: i32 = 62_100;
pub const INVOCATION_BYTES: i32 = HEAD_BYTES + PROGRAM_BYTES;
const HEAD_BYTES: i32 = 272 + PATHS.len() as i32;
const PATHS: &str = "/usr/bin/python3\0.\0";
const MESSAGE: i32 = 63_500;
pub const PAIRS: i32 = 1024;
pub const OUT: i32 = 1100;
const NOTE: i32 = 1200;
/// Two `iovec`s lie before it: a short one, and one of all its bytes.
pub const BUFFER: i32 = 2048;
pub const BUFFER_BYTES: i32 = 60_000;
const FIELDS: usize = 4;
/// The `result` of the note that comes before a step.
pub const BEGUN: u32 = 0xFFFF;

pub static BACKEND: LazyLock<WasmBackend> = LazyLock::new(|| {
    let backend = hand_made::backend(&wat::parse_str(module()).unwrap()).unwrap();
    backend.prepare_for_children().unwrap();
    backend
});

pub struct Note {
    pub pid: u32,
    pub step: usize,
    pub result: u32,
    pub pages: u32,
}

pub fn encode(steps: &[Step]) -> Vec<u8> {
    let mut words = Vec::new();
    for step in steps {
        words.extend([step.action as i32 + 1, step.target.cast_signed()]);
        words.extend(step.arguments.iter().chain(&[0; 6]).take(6));
    }
    words.resize(PROGRAM_BYTES as usize / 4, 0);
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Output is text, so each field is four letters that hold four bits each.
pub fn notes(stdout: &str) -> Vec<Note> {
    let number =
        |letters: &[u8; 4]| letters.iter().fold(0, |sum, it| sum << 4 | u32::from(it & 15));
    let note = |fields: &[[u8; 4]; FIELDS]| {
        let [pid, step, result, pages] = fields.each_ref().map(number);
        Note { pid, step: step as usize, result, pages }
    };
    stdout.as_bytes().as_chunks().0.as_chunks().0.iter().map(note).collect()
}

fn module() -> String {
    let all = hand_made::imports();
    let declare = |(module, name, signature): &(String, String, wasmtime::FuncType)| {
        let parameters = signature.params().map(|kind| format!("(param {kind})"));
        let results = signature.results().map(|kind| format!("(result {kind})"));
        let signature: String = parameters.chain(results).collect();
        format!("(import {module:?} {name:?} (func ${name} {signature}))")
    };
    let argument = |index: usize| format!("(i32.load offset={} (local.get $at))", 8 + 4 * index);
    let perform = |(number, (name, _)): (u32, &(&str, &str))| {
        let kinds = all.iter().find(|import| import.1 == *name).map(|it| it.2.params().collect());
        let kinds: Vec<_> = kinds.unwrap_or(vec![ValType::I32]);
        let widened = kinds.iter().enumerate().map(|(index, kind)| match kind {
            ValType::I64 => format!("(i64.extend_i32_s {})", argument(index)),
            _ => argument(index),
        });
        format!(
            "(if (i32.eq (i32.load (local.get $at)) (i32.const {number}))
                (then (return (call ${name} {}))))",
            widened.collect::<String>()
        )
    };
    let imports: String = all.iter().map(declare).collect();
    let actions: String = (1..).zip(ACTIONS).map(perform).collect();
    let data = |at: i32, words: &[i32]| {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        let text: String = bytes.map(|byte| format!("\\{byte:02x}")).collect();
        format!(r#"(data (i32.const {at}) "{text}")"#)
    };
    let data = data(PAIRS, &[1, 1, 4, 4, 5, 5, 3, 6])
        + &data(NOTE - 16, &[NOTE, 4 * FIELDS as i32, 0, PROGRAM_BYTES])
        + &format!(r#"(data (i32.const {}) "{}")"#, INVOCATION + 272, PATHS.replace('\0', "\\00"))
        + &data(BUFFER - 16, &[BUFFER, 100, BUFFER, BUFFER_BYTES]);
    format!(
        r#"(module {imports} (memory (export "memory") 1) {data}
        (global $pid (mut i32) (i32.const 0))
        (func $grow (param i32) (result i32) (i32.lt_s (memory.grow (local.get 0)) (i32.const 0)))
        (func $burn (param i32) (result i32)
            (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))) (i32.const 0))
        (func $end (param i32) (result i32)
            (if (i32.eqz (local.get 0)) (then unreachable))
            (if (i32.lt_s (local.get 0) (i32.const 0)) (then (call $reply (i32.const 0) (i32.const 9))))
            (call $proc_exit (local.get 0)) unreachable)
        (func $perform (param $at i32) (result i32) {actions} unreachable)
        (func $field (param $index i32) (param $value i32) (local $at i32) (local $shift i32)
            (local.set $at (i32.shl (local.get $index) (i32.const 2)))
            (local.set $shift (i32.const 16))
            (loop (local.set $shift (i32.sub (local.get $shift) (i32.const 4)))
                (i32.store8 offset={NOTE} (local.get $at) (i32.or (i32.const 64)
                    (i32.and (i32.shr_u (local.get $value) (local.get $shift)) (i32.const 15))))
                (local.set $at (i32.add (local.get $at) (i32.const 1)))
                (br_if 0 (local.get $shift))))
        (func $note (param $step i32) (param $result i32)
            (call $field (i32.const 0) (global.get $pid))
            (call $field (i32.const 1) (local.get $step))
            (call $field (i32.const 2) (local.get $result))
            (call $field (i32.const 3) (memory.size))
            (drop (call $fd_write (i32.const 1) (i32.const {note}) (i32.const 1) (i32.const {OUT}))))
        (func $prepare (local $at i32) (local $texts i32)
            (memory.copy (i32.const {steps}) (i32.const 0) (i32.const {PROGRAM_BYTES}))
            (loop (local.set $texts (i32.add (local.get $texts) (i32.eqz (i32.load8_u (local.get $at)))))
                (br_if 0 (i32.ne (i32.const {PROGRAM_BYTES})
                    (local.tee $at (i32.add (local.get $at) (i32.const 1))))))
            (i32.store offset=4 (i32.const {INVOCATION}) (local.get $texts)))
        (func $follow (export "wardian_forked") (param i32) (local $step i32) (local $at i32)
            (drop (call $process_ids (i32.const 0) (i32.const {OUT})))
            (global.set $pid (i32.load (i32.const {OUT})))
            (local.set $step (i32.load (i32.const {TARGET})))
            (loop (local.set $at (i32.mul (local.get $step) (i32.const {STEP_BYTES})))
                (call $note (local.get $step) (i32.const {BEGUN}))
                (br_if 1 (i32.eqz (i32.load (local.get $at))))
                (i32.store (i32.const {TARGET}) (i32.load offset=4 (local.get $at)))
                (if (i32.eq (i32.load offset=8 (local.get $at)) (i32.const {INVOCATION})) (then (call $prepare)))
                (call $note (local.get $step) (call $perform (local.get $at)))
                (local.set $step (i32.add (local.get $step) (i32.const 1)))
                (br 0)))
        (func (export "wardian_spawned") (param $length i32)
            (call $receive (i32.const {MESSAGE}) (local.get $length))
            (memory.copy (i32.const 0) (i32.add (local.get $length) (i32.const {last_part})) (i32.const {PROGRAM_BYTES}))
            (call $follow (i32.const 0)))
        (func (export "wardian_run") (param i32)
            (drop (call $fd_read (i32.const 0) (i32.const {program}) (i32.const 1) (i32.const {OUT})))
            (call $follow (i32.const 0))))"#,
        steps = INVOCATION + HEAD_BYTES,
        last_part = MESSAGE - PROGRAM_BYTES,
        note = NOTE - 16,
        program = NOTE - 8,
    )
}
