//! What metering must know of a whole module: where its additions go, and which functions check.
//!
//! Every function pays, but a check is needed only where calls could go on without end or multiply.
//!
//! - Assumes: the module is valid.
//! - Does not trust: its calls, which may form long chains, so nothing here recurses.

use wasmparser::{
    ElementItems, FuncType, FunctionBody, Operator, OperatorsReader, Parser, Payload, Result,
    TypeRef,
};

use super::prices::TURNS_PER_PAYMENT;

/// A function checks if it might otherwise lead to more calls and turns than this with no check.
const MOST_UNCHECKED_STEPS: u32 = 100_000;
const TURNS: u32 = TURNS_PER_PAYMENT.cast_unsigned();

#[derive(Default)]
pub(super) struct Survey {
    pub signatures: Vec<FuncType>,
    globals: u32,
    imported_functions: u32,
    functions: Vec<Function>,
}

#[derive(Default)]
struct Function {
    signature: u32,
    /// By their places among the module's own, once for each call.
    callees: Vec<usize>,
    indirect_calls: u32,
    has_loop: bool,
    checks: bool,
    visit: Visit,
}

#[derive(Clone, Copy, Default)]
enum Visit {
    #[default]
    NotYet,
    UnderWay,
    /// With the most steps that it can lead to before a check.
    Done(u32),
}

impl Survey {
    pub fn of(wasm: &[u8]) -> Result<Self> {
        let mut survey = Self::default();
        let mut referenced = Vec::new();
        let mut bodies = 0;
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::TypeSection(types) => {
                    for signature in types.into_iter_err_on_gc_types() {
                        survey.signatures.push(signature?);
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let kind = import?.ty;
                        survey.imported_functions += u32::from(matches!(kind, TypeRef::Func(_)));
                        survey.globals += u32::from(matches!(kind, TypeRef::Global(_)));
                    }
                }
                Payload::FunctionSection(signatures) => {
                    for signature in signatures {
                        survey
                            .functions
                            .push(Function { signature: signature?, ..Function::default() });
                    }
                }
                Payload::GlobalSection(globals) => {
                    survey.globals += globals.count();
                    for global in globals {
                        note_references(global?.init_expr.get_operators_reader(), &mut referenced)?;
                    }
                }
                Payload::ElementSection(segments) => {
                    for segment in segments {
                        note_items(segment?.items, &mut referenced)?;
                    }
                }
                Payload::CodeSectionEntry(body) => {
                    survey.note_calls(bodies, &body, &mut referenced)?;
                    bodies += 1;
                }
                _ => {}
            }
        }
        survey.choose_checks(&referenced);
        Ok(survey)
    }

    /// The indices of what metering adds.
    pub fn refuel(&self) -> u32 {
        self.imported_functions
    }

    pub fn gauge(&self) -> u32 {
        self.globals
    }

    pub fn first_helper(&self) -> u32 {
        self.imported_functions + 1 + self.functions.len() as u32
    }

    /// `own` is a function's place among the module's own.
    pub fn checks(&self, own: usize) -> bool {
        self.functions[own].checks
    }

    /// The module's own types are followed by one for each that has only its results.
    pub fn type_of_results(&self, own: usize) -> u32 {
        self.signatures.len() as u32 + self.functions[own].signature
    }

    pub fn type_of_refuel(&self) -> u32 {
        2 * self.signatures.len() as u32
    }

    pub fn has_loop(&self, own: usize) -> bool {
        self.functions[own].has_loop
    }

    pub fn parameters_of(&self, own: usize) -> u32 {
        self.signatures[self.functions[own].signature as usize].params().len() as u32
    }

    fn own(&self, index: u32) -> Option<usize> {
        index.checked_sub(self.imported_functions).map(|own| own as usize)
    }

    fn note_calls(
        &mut self,
        caller: usize,
        body: &FunctionBody<'_>,
        referenced: &mut Vec<u32>,
    ) -> Result<()> {
        for operator in body.get_operators_reader()? {
            match operator? {
                Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                    let callee = self.own(function_index);
                    self.functions[caller].callees.extend(callee);
                }
                Operator::CallIndirect { .. } | Operator::ReturnCallIndirect { .. } => {
                    self.functions[caller].indirect_calls += 1;
                }
                Operator::Loop { .. } => self.functions[caller].has_loop = true,
                Operator::RefFunc { function_index } => referenced.push(function_index),
                _ => {}
            }
        }
        Ok(())
    }

    fn choose_checks(&mut self, referenced: &[u32]) {
        // So an indirect call reaches a check, or a function that calls nothing.
        for index in referenced {
            if let Some(own) = self.own(*index) {
                let function = &mut self.functions[own];
                function.checks = !function.callees.is_empty() || function.indirect_calls > 0;
            }
        }
        for first in 0..self.functions.len() {
            if matches!(self.functions[first].visit, Visit::NotYet) {
                self.search_from(first);
            }
        }
    }

    /// Depth first, through the functions that do not check.
    fn search_from(&mut self, first: usize) {
        let mut path = vec![(first, 0)];
        while let Some((caller, next)) = path.pop() {
            self.functions[caller].visit = Visit::UnderWay;
            let Some(&callee) = self.functions[caller].callees.get(next) else {
                self.finish(caller);
                continue;
            };
            path.push((caller, next + 1));
            match self.functions[callee] {
                Function { checks: true, .. } | Function { visit: Visit::Done(_), .. } => {}
                Function { visit: Visit::UnderWay, .. } => self.functions[callee].checks = true,
                Function { visit: Visit::NotYet, .. } => path.push((callee, 0)),
            }
        }
    }

    fn finish(&mut self, own: usize) {
        let steps_of = |callee: &usize| match self.functions[*callee] {
            Function { checks: false, visit: Visit::Done(steps), .. } => steps,
            _ => 1,
        };
        let Function { callees, indirect_calls, has_loop, .. } = &self.functions[own];
        let indirect = indirect_calls.saturating_mul(TURNS);
        let once = callees.iter().map(steps_of).chain([indirect]).fold(1, u32::saturating_add);
        let steps = if *has_loop { once.saturating_mul(TURNS) } else { once };
        self.functions[own].checks |= steps > MOST_UNCHECKED_STEPS;
        self.functions[own].visit = Visit::Done(steps);
    }
}

fn note_items(items: ElementItems<'_>, referenced: &mut Vec<u32>) -> Result<()> {
    match items {
        ElementItems::Functions(indices) => {
            for index in indices {
                referenced.push(index?);
            }
        }
        ElementItems::Expressions(_, expressions) => {
            for expression in expressions {
                note_references(expression?.get_operators_reader(), referenced)?;
            }
        }
    }
    Ok(())
}

fn note_references(operators: OperatorsReader<'_>, referenced: &mut Vec<u32>) -> Result<()> {
    for operator in operators {
        if let Operator::RefFunc { function_index } = operator? {
            referenced.push(function_index);
        }
    }
    Ok(())
}
