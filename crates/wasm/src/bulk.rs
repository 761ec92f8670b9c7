//! Splits `memory.fill` and `memory.copy` into steps.
//!
//! Either is one instruction to Wasmtime, however many gigabytes it moves. The guest would hold its
//! thread, and pass its deadline, for that long. A call of one of these functions takes its place.
//!
//! - Assumes: the module has one memory, of 32 bits.
//! - Does not trust: the operands. A step that is out of bounds traps.

use wasm_encoder::{BlockType, Function, InstructionSink};

/// About as long as a slice of fuel.
pub(super) const STEP: i32 = 1 << 20;

const TO: u32 = 0;
/// For a fill, the byte.
const FROM: u32 = 1;
const LENGTH: u32 = 2;

pub(super) fn fill() -> Function {
    let step = |code: &mut InstructionSink<'_>| {
        code.local_get(TO).local_get(FROM).i32_const(STEP).memory_fill(0);
        advance(code, TO);
    };
    in_steps(step, |code| _ = code.memory_fill(0))
}

/// The ranges may overlap, so a copy to a higher address starts at its end.
pub(super) fn copy() -> Function {
    let step = |code: &mut InstructionSink<'_>| {
        code.local_get(TO).local_get(FROM).i32_gt_u().if_(BlockType::Empty);
        for start in [TO, FROM] {
            code.local_get(start).local_get(LENGTH).i32_add();
        }
        code.i32_const(STEP).memory_copy(0, 0).else_();
        code.local_get(TO).local_get(FROM).i32_const(STEP).memory_copy(0, 0);
        advance(code, TO);
        advance(code, FROM);
        code.end();
    };
    in_steps(step, |code| _ = code.memory_copy(0, 0))
}

/// `step` finds `LENGTH` already reduced. `last` finds the three operands on the stack.
fn in_steps(step: fn(&mut InstructionSink<'_>), last: fn(&mut InstructionSink<'_>)) -> Function {
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.loop_(BlockType::Empty);
    code.local_get(LENGTH).i32_const(STEP).i32_gt_u().if_(BlockType::Empty);
    code.local_get(LENGTH).i32_const(STEP).i32_sub().local_set(LENGTH);
    step(code);
    code.br(1).end().end();
    last(code.local_get(TO).local_get(FROM).local_get(LENGTH));
    code.end();
    function
}

fn advance(code: &mut InstructionSink<'_>, address: u32) {
    code.local_get(address).i32_const(STEP).i32_add().local_set(address);
}
