//! Makes a module count its own fuel, and ask the host for more.
//!
//! Code can only keep running by going round a loop or by calling a function, so those two are
//! all that need a price. Wasmtime's own metering is slower, since it saves and loads its count
//! around each call, and may call the host from every function.
//!
//! The count is a global that is added to the module. The module is validated before that, so none
//! of its own instructions can name it.
//!
//! - Assumes: every module goes through here before it is compiled.
//! - Does not trust: the module.

mod body;
mod helpers;
mod prices;
mod survey;

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, EntityType, ExportKind, ExportSection, Function, FunctionSection,
    GlobalSection, GlobalType, ImportSection, Module, SectionId, TypeSection, ValType,
};
use wasmparser::{
    CodeSectionReader, ExportSectionReader, FunctionBody, FunctionSectionReader,
    GlobalSectionReader, ImportSectionReader, Parser, TypeSectionReader, Validator, WasmFeatures,
};

use body::Body;
use helpers::HELPERS;
use survey::Survey;

/// The code that changes a module, for the key of whatever is compiled from one.
pub(super) const SOURCE: [&str; 5] = [
    include_str!("mod.rs"),
    include_str!("body.rs"),
    include_str!("helpers.rs"),
    include_str!("prices.rs"),
    include_str!("survey.rs"),
];

/// The names of the import that gives more fuel, and of the export that counts it down.
pub(super) const REFUEL: (&str, &str) = ("metering", "refuel");
pub(super) const GAUGE: &str = "metering fuel";

/// Those whose every way to branch, to call and to take long is dealt with here.
const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::TAIL_CALL)
    .union(WasmFeatures::WIDE_ARITHMETIC)
    .union(WasmFeatures::EXCEPTIONS);

pub(super) fn add_fuel_charges(wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    Validator::new_with_features(FEATURES).validate_all(wasm)?;
    let mut module = Module::new();
    Metering { survey: Survey::of(wasm)? }.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}

/// What it adds comes last in each section. So only the module's own functions move, by one.
struct Metering {
    survey: Survey,
}

impl Metering {
    fn add_import(&self, imports: &mut ImportSection) {
        imports.import(REFUEL.0, REFUEL.1, EntityType::Function(self.survey.type_of_refuel()));
    }

    fn add_gauge(globals: &mut GlobalSection) {
        let gauge = GlobalType { val_type: ValType::I64, mutable: true, shared: false };
        globals.global(gauge, &ConstExpr::i64_const(0));
    }

    fn metered(&mut self, own: usize, original: &FunctionBody<'_>) -> Result<Function, Error> {
        let mut locals = Vec::new();
        let mut first_new_local = self.survey.parameters_of(own);
        for group in original.get_locals_reader()? {
            let (count, kind) = group?;
            locals.push((count, self.val_type(kind)?));
            first_new_local += count;
        }
        locals.extend([(1, ValType::I32), (1, ValType::I64)]);
        let operators = original.get_operators_reader()?.into_iter();
        let instructions = operators.map(|operator| self.instruction(operator?));
        let instructions = instructions.collect::<Result<Vec<_>, _>>()?;
        let body = Body::new(Function::new(locals), &self.survey, own, first_new_local);
        Ok(body.metered(&instructions))
    }
}

impl Reencode for Metering {
    type Error = std::convert::Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(index + u32::from(index >= self.survey.refuel()))
    }

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        section: TypeSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_type_section(self, types, section)?;
        for signature in self.survey.signatures.clone() {
            types.ty().function([], self.val_types(signature.results().to_vec())?);
        }
        types.ty().function([], []);
        for helper in HELPERS {
            let (parameters, results) = helper.signature();
            types.ty().function(parameters.to_vec(), results.to_vec());
        }
        Ok(())
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: ImportSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_import_section(self, imports, section)?;
        self.add_import(imports);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: FunctionSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_function_section(self, functions, section)?;
        for helper in HELPERS {
            functions.function(self.survey.type_of_refuel() + 1 + helper as u32);
        }
        Ok(())
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        section: GlobalSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_global_section(self, globals, section)?;
        Self::add_gauge(globals);
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        exports: &mut ExportSection,
        section: ExportSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_export_section(self, exports, section)?;
        exports.export(GAUGE, ExportKind::Global, self.survey.gauge());
        Ok(())
    }

    /// A module may lack these two sections. Without the others it could not be a guest.
    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        after: Option<SectionId>,
        before: Option<SectionId>,
    ) -> Result<(), Error> {
        if before == Some(SectionId::Function) && after != Some(SectionId::Import) {
            let mut imports = ImportSection::new();
            self.add_import(&mut imports);
            module.section(&imports);
        }
        if before == Some(SectionId::Export) && after != Some(SectionId::Global) {
            let mut globals = GlobalSection::new();
            Self::add_gauge(&mut globals);
            module.section(&globals);
        }
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: CodeSectionReader<'_>,
    ) -> Result<(), Error> {
        for (own, original) in section.into_iter().enumerate() {
            code.function(&self.metered(own, &original?)?);
        }
        for helper in HELPERS {
            code.function(&helper.function(&self.survey));
        }
        Ok(())
    }
}
