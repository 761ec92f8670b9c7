//! What fuel pays for.
//!
//! Code can only keep running by going round a loop or by calling a function, so those two are
//! all that need a price. Counting every instruction makes the guest about 8% slower.
//!
//! - Assumes: every module goes through here before it is compiled.
//! - Does not trust: the module.

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{CodeSection, FunctionSection, Instruction, TypeSection, ValType};
use wasmparser::{
    CodeSectionReader, FunctionBody, FunctionSectionReader, Operator, Parser, Payload, TypeRef,
    TypeSectionReader,
};
use wasmtime::OperatorCost;

use super::bulk;

/// The code that changes a module, for the key of whatever is compiled from one.
pub(super) const SOURCE: [&str; 2] = [include_str!("metering.rs"), include_str!("bulk.rs")];

/// For a call or a turn of a loop. In CPython that is about as many instructions.
const CHARGE: u8 = 50;
/// So many instructions in a row pay too, or an unrolled hash would run nearly for free.
const LONG_STRETCH: u8 = 100;

/// A throw and its catch take as long as this many charges stand for.
const CHARGES_PER_THROW: usize = 200;

/// Only `nop` has a price, and bulk operations by their size. A module must go through
/// [`add_fuel_charges`], or its loops are free and never meet the deadline.
pub(super) fn costs() -> OperatorCost {
    let mut costs = OperatorCost::new();
    macro_rules! make_free {
        ($(@$proposal:ident $op:ident $({ $($field:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
            $(costs.$op = 0;)*
        };
    }
    wasmparser::for_each_operator!(make_free);
    costs.Nop = CHARGE;
    costs.variable.memory_grow_per_page = u8::MAX;
    costs
}

/// Starts each function and each loop's body with a `nop`. A price on `loop` itself would not do:
/// Wasmtime charges that on entry, and not for each turn.
pub(super) fn add_fuel_charges(wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    let mut charges = Charges { bulk_type: 0, fill: 0 };
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    charges.fill += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::FunctionSection(functions) => charges.fill += functions.count(),
            _ => {}
        }
    }
    charges.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}

/// It also appends the two functions of [`bulk`], and their type.
struct Charges {
    bulk_type: u32,
    /// The index of the first. `copy` is next.
    fill: u32,
}

impl Reencode for Charges {
    type Error = std::convert::Infallible;

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        section: TypeSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_type_section(self, types, section)?;
        self.bulk_type = types.len();
        types.ty().function([ValType::I32; 3], []);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: FunctionSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_function_section(self, functions, section)?;
        functions.function(self.bulk_type).function(self.bulk_type);
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: CodeSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_code_section(self, code, section)?;
        code.function(&bulk::fill()).function(&bulk::copy());
        Ok(())
    }

    fn parse_function_body(
        &mut self,
        code: &mut CodeSection,
        body: FunctionBody<'_>,
    ) -> Result<(), Error> {
        let mut function = self.new_function_with_parsed_locals(&body)?;
        function.instruction(&Instruction::Nop);
        let (mut unbroken, mut is_short) = (0, false);
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            unbroken = match operator {
                Operator::Loop { .. } => LONG_STRETCH,
                Operator::End | Operator::BrIf { .. } | Operator::Call { .. } => 0,
                _ => unbroken + 1,
            };
            if matches!(operator, Operator::Throw { .. } | Operator::ThrowRef) {
                (0..CHARGES_PER_THROW).for_each(|_| _ = function.instruction(&Instruction::Nop));
            }
            let follows_short_length = is_short;
            is_short = matches!(operator, Operator::I32Const { value: 0..=bulk::STEP });
            function.instruction(&match operator {
                Operator::MemoryFill { .. } if !follows_short_length => {
                    Instruction::Call(self.fill)
                }
                Operator::MemoryCopy { .. } if !follows_short_length => {
                    Instruction::Call(self.fill + 1)
                }
                other => self.instruction(other)?,
            });
            if unbroken == LONG_STRETCH {
                function.instruction(&Instruction::Nop);
                unbroken = 0;
            }
        }
        code.function(&function);
        Ok(())
    }
}
