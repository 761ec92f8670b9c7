//! Adds the charges and the checks to one function.
//!
//! A call pays at once. A function counts the turns of its loops in a local, which can stay in a
//! register, and pays for them now and then, and when it returns.
//!
//! A check has the form `loop; if (pay; start again) else (the original)`. Cranelift then puts the
//! rare part out of the way.
//!
//! - Assumes: the function is valid, and has been given two more locals.
//! - Does not trust: how it branches, or how long it is.

use wasm_encoder::{BlockType, Catch, Function, Instruction, InstructionSink};

use super::helpers::Helper;
use super::prices::{CHARGE, CHARGE_FOR_THROW, LONG_STRETCH, TURNS_PER_PAYMENT};
use super::survey::Survey;

/// A fill or a copy of up to this constant length stays in place, where Cranelift can expand it.
const LONGEST_SHORT_LENGTH: i32 = 1024;

pub(super) struct Body<'a> {
    function: Function,
    survey: &'a Survey,
    /// Its place among the module's own functions.
    own: usize,
    /// The local that counts down to the next payment. The one after it holds the gauge briefly.
    turns_left: u32,
    /// The original's open blocks, from the function's own inwards.
    blocks: Vec<Block>,
}

/// Counts labels of the output, from the outside.
#[derive(Clone, Copy)]
struct Block {
    /// The one that a branch to this block goes to.
    label: u32,
    /// The innermost one that is open in it.
    last_label: u32,
}

impl<'a> Body<'a> {
    pub fn new(function: Function, survey: &'a Survey, own: usize, first_new_local: u32) -> Self {
        Self { function, survey, own, turns_left: first_new_local, blocks: Vec::new() }
    }

    pub fn metered(mut self, instructions: &[Instruction<'_>]) -> Function {
        let results = BlockType::FunctionType(self.survey.type_of_results(self.own));
        let labels_of_check = self.enter(results);
        let has_loop = self.survey.has_loop(self.own);
        if has_loop {
            self.start_counting_turns();
            self.code().block(results);
        }
        let label = labels_of_check + u32::from(has_loop);
        self.blocks.push(Block { label, last_label: label });
        self.add_all(instructions);
        if has_loop {
            self.pay_for_last_turns();
            self.code().end();
        }
        for _ in 0..labels_of_check {
            self.code().end();
        }
        self.function
    }

    fn code(&mut self) -> InstructionSink<'_> {
        self.function.instructions()
    }

    fn charge(&mut self, amount: i32) {
        let gauge = self.survey.gauge();
        self.code().global_get(gauge).i64_const((-amount).into()).i64_add().global_set(gauge);
    }

    fn pay_and_check(&mut self, amount: i32) {
        let pay = Helper::Pay.index(self.survey);
        self.code().i32_const(amount).call(pay).drop();
    }

    /// Gives the number of labels that it has opened.
    fn enter(&mut self, results: BlockType) -> u32 {
        if !self.survey.checks(self.own) {
            self.charge(CHARGE);
            return 0;
        }
        let gauge = self.survey.gauge();
        let fuel = self.turns_left + 1;
        let mut code = self.code();
        code.loop_(results);
        code.global_get(gauge).i64_const((-CHARGE).into()).i64_add().local_tee(fuel);
        code.global_set(gauge);
        code.local_get(fuel).i64_const(0).i64_lt_s().if_(results);
        self.pay_and_check(0);
        self.code().br(1).else_();
        2
    }

    fn start_counting_turns(&mut self) {
        let turns_left = self.turns_left;
        self.code().i32_const(TURNS_PER_PAYMENT).local_set(turns_left);
    }

    fn pay_for_last_turns(&mut self) {
        let gauge = self.survey.gauge();
        let turns_left = self.turns_left;
        let mut code = self.code();
        code.local_get(turns_left).i32_const(-TURNS_PER_PAYMENT).i32_add();
        code.i32_const(CHARGE).i32_mul().i64_extend_i32_s();
        code.global_get(gauge).i64_add().global_set(gauge);
    }

    fn add_all(&mut self, instructions: &[Instruction<'_>]) {
        use Instruction::{Block, BrIf, Call, End, I32Const, Loop};
        let mut unbroken = 0;
        let mut short_length = None;
        for (index, instruction) in instructions.iter().enumerate() {
            if matches!(instruction, Loop(_)) && leads_into_loop(&instructions[index + 1..]) {
                self.open_block(1);
                self.function.instruction(instruction);
            } else {
                self.add(instruction, short_length);
            }
            short_length = match instruction {
                I32Const(length @ 0..=LONGEST_SHORT_LENGTH) => Some(*length),
                _ => None,
            };
            unbroken = match instruction {
                Loop(_) | End | BrIf(_) | Call(_) => 0,
                Block(_) => unbroken,
                _ => unbroken + 1,
            };
            if unbroken == LONG_STRETCH {
                self.charge(CHARGE);
                unbroken = 0;
            }
        }
    }

    /// `short_length` is the constant just before it, if that would be a short length.
    fn add(&mut self, instruction: &Instruction<'_>, short_length: Option<i32>) {
        use Instruction::*;
        let survey = self.survey;
        let helper = |helper: Helper| Call(helper.index(survey));
        let replacement = match instruction {
            Loop(kind) => return self.open_loop(*kind),
            End => return self.close_block(),
            Block(_) | If(_) => {
                self.open_block(1);
                instruction.clone()
            }
            TryTable(kind, catches) => {
                let catches = catches.iter().map(|catch| self.moved_catch(catch)).collect();
                self.open_block(1);
                TryTable(*kind, catches)
            }
            Br(depth) => Br(self.moved(*depth)),
            BrIf(depth) => BrIf(self.moved(*depth)),
            BrTable(depths, default) => BrTable(
                depths.iter().map(|depth| self.moved(*depth)).collect(),
                self.moved(*default),
            ),
            Return if survey.has_loop(self.own) => Br(self.moved(self.blocks.len() as u32 - 1)),
            MemoryFill(_) if short_length.is_none() => helper(Helper::Fill),
            MemoryCopy { .. } if short_length.is_none() => helper(Helper::Copy),
            MemoryGrow(_) => helper(Helper::Grow),
            _ => {
                self.pay_ahead(instruction, short_length);
                instruction.clone()
            }
        };
        self.function.instruction(&replacement);
    }

    fn pay_ahead(&mut self, instruction: &Instruction<'_>, short_length: Option<i32>) {
        use Instruction::*;
        match instruction {
            MemoryFill(_) | MemoryCopy { .. } if let Some(length) = short_length => {
                self.charge(length);
            }
            MemoryInit { .. }
            | TableFill(_)
            | TableCopy { .. }
            | TableInit { .. }
            | TableGrow(_) => {
                let pay = Helper::Pay.index(self.survey);
                self.code().call(pay);
            }
            ReturnCall(_) | ReturnCallIndirect { .. } if self.survey.has_loop(self.own) => {
                self.pay_for_last_turns();
            }
            Throw(_) | ThrowRef => self.pay_and_check(CHARGE_FOR_THROW),
            _ => {}
        }
    }

    fn last_label(&self) -> u32 {
        self.blocks.last().map_or(0, |block| block.last_label)
    }

    fn open_block(&mut self, labels: u32) {
        let outside = self.last_label();
        self.blocks.push(Block { label: outside + 1, last_label: outside + labels });
    }

    fn open_loop(&mut self, kind: BlockType) {
        let turns_left = self.turns_left;
        let mut code = self.code();
        code.loop_(kind);
        code.local_get(turns_left).i32_const(-1).i32_add().local_tee(turns_left);
        code.i32_eqz().if_(kind);
        self.pay_and_check(TURNS_PER_PAYMENT * CHARGE);
        self.start_counting_turns();
        self.code().br(1).else_();
        self.open_block(2);
    }

    fn close_block(&mut self) {
        let Some(Block { label, last_label }) = self.blocks.pop() else { return };
        for _ in label..=last_label {
            self.code().end();
        }
    }

    fn moved(&self, depth: u32) -> u32 {
        self.last_label() - self.blocks[self.blocks.len() - 1 - depth as usize].label
    }

    fn moved_catch(&self, catch: &Catch) -> Catch {
        let mut catch = catch.clone();
        let (Catch::One { label, .. }
        | Catch::OneRef { label, .. }
        | Catch::All { label }
        | Catch::AllRef { label }) = &mut catch;
        *label = self.moved(*label);
        catch
    }
}

/// If so, the inner loop's check does for the outer one too. Compilers nest an evaluator's loop so.
fn leads_into_loop(body: &[Instruction<'_>]) -> bool {
    use Instruction::*;
    let steers = |instruction: &&Instruction<'_>| {
        matches!(instruction, Loop(_) | If(_) | TryTable(..) | End | Br(_) | BrIf(_) | BrTable(..))
    };
    matches!(body.iter().find(steers), Some(Loop(_)))
}
