//! What fuel pays for.
//!
//! Code can only keep running by going round a loop or by calling a function, so those two are
//! all that need a price. Counting every instruction makes the guest about 8% slower.

use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, Instruction};
use wasmparser::{FunctionBody, Operator, Parser};
use wasmtime::OperatorCost;

/// For a call or a turn of a loop. In CPython that is about as many instructions.
const TOLL: u8 = 50;
/// So many instructions in a row pay too, or an unrolled hash would run nearly for free.
const LONG_STRETCH: u8 = 100;

/// Only `nop` has a price, and bulk operations by their size. A module must go through
/// [`add_tolls`], or its loops are free and never meet the deadline.
pub(super) fn costs() -> OperatorCost {
    let mut costs = OperatorCost::new();
    macro_rules! make_free {
        ($(@$proposal:ident $op:ident $({ $($field:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
            $(costs.$op = 0;)*
        };
    }
    wasmparser::for_each_operator!(make_free);
    costs.Nop = TOLL;
    costs.variable.memory_grow_per_page = u8::MAX;
    costs
}

/// Starts each function and each loop's body with a `nop`. A price on `loop` itself would not do:
/// Wasmtime charges that on entry, and not for each turn.
pub(super) fn add_tolls(wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    Tolls.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}

struct Tolls;

impl Reencode for Tolls {
    type Error = std::convert::Infallible;

    fn parse_function_body(
        &mut self,
        code: &mut CodeSection,
        body: FunctionBody<'_>,
    ) -> Result<(), Error> {
        let mut function = self.new_function_with_parsed_locals(&body)?;
        function.instruction(&Instruction::Nop);
        let mut unbroken = 0;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            unbroken = match operator {
                Operator::Loop { .. } => LONG_STRETCH,
                Operator::End | Operator::BrIf { .. } | Operator::Call { .. } => 0,
                _ => unbroken + 1,
            };
            function.instruction(&self.instruction(operator)?);
            if unbroken == LONG_STRETCH {
                function.instruction(&Instruction::Nop);
                unbroken = 0;
            }
        }
        code.function(&function);
        Ok(())
    }
}
