//! The functions that metering adds to a module.
//!
//! A fill or a copy goes in steps, or the guest would hold its thread, and pass its deadline, for
//! as long as it takes to move gigabytes.
//!
//! - Assumes: the module has one memory, of 32 bits.
//! - Does not trust: the operands. A step that is out of bounds traps.

use wasm_encoder::{BlockType, Function, InstructionSink, ValType};

use super::prices::{CHARGE, CHARGE_FOR_PAGE};
use super::survey::Survey;

/// About as long as a slice of fuel.
const STEP: i32 = 1 << 20;

const TO: u32 = 0;
/// For a fill, the byte.
const FROM: u32 = 1;
const LENGTH: u32 = 2;

#[derive(Clone, Copy)]
pub(super) enum Helper {
    Fill,
    Copy,
    Grow,
    /// Pays its argument, checks, and gives the argument back, which may be an instruction's count.
    Pay,
}

pub(super) const HELPERS: [Helper; 4] = [Helper::Fill, Helper::Copy, Helper::Grow, Helper::Pay];

impl Helper {
    pub fn index(self, survey: &Survey) -> u32 {
        survey.first_helper() + self as u32
    }

    pub fn signature(self) -> (&'static [ValType], &'static [ValType]) {
        match self {
            Self::Fill | Self::Copy => (&[ValType::I32; 3], &[]),
            Self::Grow | Self::Pay => (&[ValType::I32], &[ValType::I32]),
        }
    }

    pub fn function(self, survey: &Survey) -> Function {
        match self {
            Self::Fill => fill(survey),
            Self::Copy => copy(survey),
            Self::Grow => grow(survey),
            Self::Pay => pay_argument(survey),
        }
    }
}

/// Takes the amount from the stack, as a 32-bit number with no sign, and checks.
fn pay(code: &mut InstructionSink<'_>, survey: &Survey) {
    code.i64_extend_i32_u().i64_const(-1).i64_mul();
    code.global_get(survey.gauge()).i64_add().global_set(survey.gauge());
    code.global_get(survey.gauge()).i64_const(0).i64_lt_s();
    code.if_(BlockType::Empty).call(survey.refuel()).end();
}

fn pay_argument(survey: &Survey) -> Function {
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    pay(code.local_get(0), survey);
    code.local_get(0).end();
    function
}

/// Growth that is refused costs no more than a call.
fn grow(survey: &Survey) -> Function {
    const PAGES: u32 = 0;
    const SIZE_BEFORE: u32 = 1;
    let mut function = Function::new([(1, ValType::I32)]);
    let code = &mut function.instructions();
    code.local_get(PAGES).memory_grow(0).local_set(SIZE_BEFORE);
    code.local_get(PAGES).i32_const(CHARGE_FOR_PAGE).i32_mul().i32_const(0);
    code.local_get(SIZE_BEFORE).i32_const(-1).i32_ne().select();
    pay(code.i32_const(CHARGE).i32_add(), survey);
    code.local_get(SIZE_BEFORE).end();
    function
}

fn fill(survey: &Survey) -> Function {
    let step = |code: &mut InstructionSink<'_>| {
        code.local_get(TO).local_get(FROM).i32_const(STEP).memory_fill(0);
        advance(code, TO);
    };
    in_steps(survey, step, |code| _ = code.memory_fill(0))
}

/// The ranges may overlap, so a copy to a higher address starts at its end.
fn copy(survey: &Survey) -> Function {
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
    in_steps(survey, step, |code| _ = code.memory_copy(0, 0))
}

/// `step` finds `LENGTH` already reduced. `last` finds the three operands on the stack.
fn in_steps(
    survey: &Survey,
    step: fn(&mut InstructionSink<'_>),
    last: fn(&mut InstructionSink<'_>),
) -> Function {
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.loop_(BlockType::Empty);
    code.local_get(LENGTH).i32_const(STEP).i32_gt_u().if_(BlockType::Empty);
    code.local_get(LENGTH).i32_const(STEP).i32_sub().local_set(LENGTH);
    step(code);
    pay(code.i32_const(STEP), survey);
    code.br(1).end().end();
    last(code.local_get(TO).local_get(FROM).local_get(LENGTH));
    pay(code.local_get(LENGTH).i32_const(CHARGE).i32_add(), survey);
    code.end();
    function
}

fn advance(code: &mut InstructionSink<'_>, address: u32) {
    code.local_get(address).i32_const(STEP).i32_add().local_set(address);
}
