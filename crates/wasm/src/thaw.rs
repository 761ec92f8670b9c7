//! Makes a snapshot from a module and the memory that it once had, with no start-up.
//!
//! A saved session needs that very memory, and a start-up under another release might not give it.
//!
//! - Assumes: between calls a guest's globals and table are as its module sets them.
//! - Does not trust: the module, which is validated and metered as any other is.

use wasm_encoder::{ConstExpr, DataSection, MemorySection, MemoryType, RawSection};
use wasmparser::{Parser, Payload};
use wasmtime::{Engine, Module, bail};

use super::metering;

pub const WASM_PAGE: usize = 64 << 10;

pub(super) fn thaw(engine: &Engine, module: &[u8], memory: &[u8]) -> wasmtime::Result<Vec<u8>> {
    Module::validate(engine, module)?;
    let metered = metering::add_fuel_charges(module)?;
    let mut thawed = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(&metered) {
        match payload? {
            Payload::MemorySection(memories) if memories.count() != 1 => {
                bail!("it needs one memory")
            }
            Payload::MemorySection(_) => {
                let minimum = (memory.len() / WASM_PAGE) as u64;
                let maximum = None;
                let plain = MemoryType {
                    minimum,
                    maximum,
                    memory64: false,
                    shared: false,
                    page_size_log2: None,
                };
                thawed.section(MemorySection::new().memory(plain));
            }
            Payload::StartSection { .. }
            | Payload::DataCountSection { .. }
            | Payload::DataSection(_)
            | Payload::CustomSection(_) => {}
            other => {
                if let Some((id, range)) = other.as_section() {
                    thawed.section(&RawSection { id, data: &metered[range] });
                }
            }
        }
    }
    let start = memory.iter().position(|byte| *byte != 0).unwrap_or(0);
    let end = memory.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    let offset = ConstExpr::i32_const((start as u32).cast_signed());
    thawed.section(DataSection::new().active(0, &offset, memory[start..end].iter().copied()));
    Ok(thawed.finish())
}
