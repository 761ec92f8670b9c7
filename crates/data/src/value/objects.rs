//! What a value takes once it is built as objects in Python or Node, which can be thirty times its
//! frame: an empty set has eight bytes there.
//!
//! - Assumes: the sizes below, which are the larger of CPython's and V8's on 64 bits.
//! - Does not trust: the frame.

use super::wire::{BYTES, DICT, FLOAT, FROZEN_SET, INT32, INT64, LIST, RECORD, SET, STR, TUPLE};

/// A value's objects may take this many times the limit on its frame.
const TIMES_THE_LIMIT: u64 = 8;
/// No item takes more for each of its bytes.
const MOST_PER_BYTE: u64 = 32;
/// The pointer that its container has to it.
const ITEM: u64 = 8;

/// Of all the values in a frame, up to any that is malformed.
pub fn object_bytes(mut frame: &[u8]) -> u64 {
    let mut total = 0_u64;
    while let Some(([tag, argument], rest)) = header(frame) {
        // No count can be more than the frame has items.
        let count = u64::from(argument).min(rest.len() as u64);
        let has_payload = matches!(tag, INT64 | FLOAT | STR | BYTES);
        let length = if has_payload { argument as usize } else { 0 };
        let Some((payload, rest)) = rest.split_at_checked(length) else { break };
        frame = rest;
        let own = match tag {
            // CPython shares the small integers and the single characters.
            INT32 if argument <= 256 => 0,
            STR if count <= 1 => 0,
            INT32 | INT64 | FLOAT => 32,
            STR if payload.is_ascii() => 56 + count,
            // One wide character widens them all.
            STR => 64 + 4 * count,
            BYTES => 96 + count,
            LIST | TUPLE | RECORD => 56,
            SET | FROZEN_SET => 224 + 24 * count,
            DICT if count == 0 => 64,
            DICT => 184 + 24 * count.saturating_sub(5),
            _ => 0,
        };
        total = total.saturating_add(ITEM + own);
    }
    total
}

fn header(frame: &[u8]) -> Option<([u32; 2], &[u8])> {
    let (tag, rest) = frame.split_first_chunk()?;
    let (argument, rest) = rest.split_first_chunk()?;
    Some(([*tag, *argument].map(u32::from_le_bytes), rest))
}

/// The error says why a frame that is within `limit` takes too much as objects.
pub fn check_objects(frame: &[u8], limit: u64, setting: &str) -> Result<(), String> {
    let most = limit.saturating_mul(TIMES_THE_LIMIT);
    if frame.len() as u64 * MOST_PER_BYTE <= most || object_bytes(frame) <= most {
        return Ok(());
    }
    Err(format!("would take over {TIMES_THE_LIMIT} times {setting} as objects on the host"))
}
