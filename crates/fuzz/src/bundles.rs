//! The file of an optional guest, up to the point where its code would be compiled.

use std::sync::Arc;

use arbitrary::Result;
use serde_json::json;

use super::generate::{bytes, damage, pick, text};
use super::{Input, allocation};
use wardian_wasm::Guest;

pub fn bundles(input: &mut Input<'_>) -> Result<()> {
    let (module, library) = (bytes(input)?, bytes(input)?);
    let mut size =
        |usual: usize| pick(input, &[usual, usual, usual, usual, 0, 1 << 40, usize::MAX]);
    let sizes = [size(module.len())?, size(library.len())?, size(1 << 20)?, size(100)?];
    let manifest = json!({
        "sha256": "00", "python_version": "3.13.5", "protocol": 1,
        "module_bytes": sizes[0], "library_bytes": sizes[1],
        "stack_bytes": sizes[2], "table_elements": sizes[3],
        "features": [pick(input, &["exceptions", "exceptions", "threads"])?],
        "packages": [if input.ratio(1, 4)? { text(input)? } else { "numpy 2".into() }],
    });
    let manifest = damage(input, manifest.to_string())?;
    let numbers = [1, manifest.len() as u32].map(u32::to_le_bytes);
    let parts = [b"wardian guest\r\n\0", numbers.as_flattened(), &manifest, &module, &library];
    let bundle = Arc::new(damage(input, parts.concat())?);
    let read = || Guest::from_bundle(bundle.clone());
    if let Ok(guest) = allocation::within(16 * bundle.len() + 4096, read) {
        let content = [(*guest.module).as_ref(), (*guest.library).as_ref()].concat();
        assert!(bundle.ends_with(&content));
        assert!(guest.engine.table_elements <= 1 << 20 && guest.stack_bytes <= 64 << 20);
        assert!(!guest.packages.concat().contains(char::is_control));
    }
    Ok(())
}
