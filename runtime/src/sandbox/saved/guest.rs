//! The interpreter that a session was saved with: its module, library, memory and packages.
//!
//! - Assumes: a digest that equals that of an interpreter here means that one.
//! - Does not trust: the parts. They are bounded, checked against the digest, and get no feature of
//!   the engine that the sandbox's own guest lacks.

use std::io::{self, Write};
use std::sync::{Arc, Weak};

use crate::sandbox::interpreter::{Interpreter, Manifest, Provenance};
use crate::sandbox::shared::Sandbox;
use wardian_base::hash::sha256_hex;
use wardian_base::lock::lock;
use wardian_base::units::format_size;
use wardian_base::{Error, Result, fork};
use wardian_data::sessions_full;
use wardian_run::records::{Record, SectionKind, Writer, broken, join, of_kind, total_length};
use wardian_vfs::{Packs, SharedBytes};
use wardian_wasm::{Guest, MOST_TABLE_ELEMENTS, WASM_PAGE, WasmBackend};

const PARTS: [SectionKind; 4] =
    [SectionKind::Module, SectionKind::Library, SectionKind::Memory, SectionKind::Packages];
const LONGEST_MANIFEST: u64 = 4096;
const LARGEST_MODULE: u64 = 256 << 20;
const LARGEST_PACK: u64 = 1 << 30;
const EXCEPTIONS: &str = "exceptions";

type Parts<'a> = [&'a [u8]; 4];

fn bytes(part: &SharedBytes) -> &[u8] {
    (**part).as_ref()
}

/// Of the snapshot, and of that with the packages.
fn digests(parts: Parts<'_>, protocol: u32, stack_bytes: usize) -> [String; 2] {
    let [module, library, memory, packages] = parts.map(sha256_hex);
    let snapshot = sha256_hex(format!("{module} {library} {memory} {protocol} {stack_bytes}"));
    let whole = sha256_hex(format!("{snapshot} {packages}"));
    [snapshot, whole]
}

impl Interpreter {
    fn parts(&self) -> Result<Parts<'_>> {
        let guest = &self.wasm.guest;
        let memory = self.wasm.snapshot_memory()?;
        let packages = self.packs.packages.as_ref().map(bytes).unwrap_or_default();
        Ok([bytes(&guest.module), bytes(&guest.library), bytes(memory), packages])
    }

    pub(super) fn manifest(&self) -> Result<&Manifest> {
        if let Some(manifest) = self.manifest.get() {
            return Ok(manifest);
        }
        self.hashing.run(|| self.make_manifest())
    }

    fn make_manifest(&self) -> Result<&Manifest> {
        if let Some(manifest) = self.manifest.get() {
            return Ok(manifest);
        }
        let &Guest { ref python_version, protocol, stack_bytes, engine, .. } = &*self.wasm.guest;
        let [_, digest] = digests(self.parts()?, protocol, stack_bytes);
        let python_version = python_version.clone();
        let table_elements = engine.table_elements;
        let features = engine.throws().then(|| EXCEPTIONS.into()).into_iter().collect();
        let manifest =
            Manifest { digest, python_version, protocol, stack_bytes, table_elements, features };
        let _hold = fork::hold_off();
        Ok(self.manifest.get_or_init(|| manifest))
    }

    pub(super) fn size(&self) -> Result<usize> {
        Ok(self.parts()?.iter().map(|part| part.len()).sum())
    }

    /// Starts a file with the manifest, and perhaps the parts.
    pub(super) fn start_file<W: Write>(&self, to: W, with_parts: bool) -> io::Result<Writer<W>> {
        let manifest = self.manifest().map_err(io::Error::other)?;
        let mut writer = Writer::start(to)?;
        writer.pieces(SectionKind::Manifest, 0, &serde_json::to_vec(manifest)?)?;
        let parts = PARTS.into_iter().zip(self.parts().map_err(io::Error::other)?);
        for (kind, part) in parts.filter(|_| with_parts) {
            writer.pieces(kind, 0, part)?;
        }
        Ok(writer)
    }
}

pub(super) fn read_manifest(records: &[Record<'_>]) -> Result<Manifest> {
    let text = join(of_kind(records, SectionKind::Manifest), LONGEST_MANIFEST, "manifest")?;
    let is_plain = |manifest: &Manifest| {
        manifest.digest.len() == 64
            && manifest.digest.bytes().all(|byte| byte.is_ascii_hexdigit())
            && manifest.python_version.bytes().all(|byte| byte.is_ascii_graphic())
    };
    serde_json::from_slice(&text).ok().filter(is_plain).ok_or_else(|| broken("its manifest is bad"))
}

pub(super) fn has_parts(records: &[Record<'_>]) -> bool {
    of_kind(records, SectionKind::Module).next().is_some()
}

impl Sandbox {
    /// The sandbox's own, or one that a session here still has.
    pub(super) fn known_interpreter(&self, digest: &str) -> Result<Option<Arc<Interpreter>>> {
        if self.0.interpreter.manifest()?.digest == digest {
            return Ok(Some(self.0.interpreter.clone()));
        }
        let others: Vec<_> =
            lock(&self.0.other_interpreters).iter().filter_map(Weak::upgrade).collect();
        Ok(others.into_iter().find(|it| it.manifest.get().is_some_and(|it| it.digest == digest)))
    }

    /// Compiles it, unless that is cached.
    pub(super) fn read_interpreter(
        &self,
        manifest: Manifest,
        records: &[Record<'_>],
    ) -> Result<Arc<Interpreter>> {
        let own = &self.0.interpreter;
        let budget = &self.0.budgets.memory;
        let mut guest = self.guest_for(&manifest)?;
        let length = |kind| total_length(of_kind(records, kind));
        if length(SectionKind::Memory) > self.policy().limits.memory {
            return Err(too_much_memory(length(SectionKind::Memory), self));
        }
        if manifest.stack_bytes as u64 > length(SectionKind::Memory) {
            return Err(broken("its guest's stack is larger than its memory"));
        }
        let size = PARTS.map(length).iter().sum();
        self.0.budgets.make_room(size);
        let share = budget.take(size).ok_or_else(|| sessions_full(budget.limit()))?;
        let part = |kind, most, what| {
            Ok(Arc::new(join(of_kind(records, kind), most, what)?) as SharedBytes)
        };
        let module = part(SectionKind::Module, LARGEST_MODULE, "module")?;
        let library = part(SectionKind::Library, LARGEST_PACK, "library")?;
        let memory = part(SectionKind::Memory, u64::MAX, "snapshot")?;
        let packages = part(SectionKind::Packages, LARGEST_PACK, "pack of packages")?;
        let parts = [&module, &library, &memory, &packages].map(bytes);
        let [snapshot, whole] = digests(parts, manifest.protocol, manifest.stack_bytes);
        if whole != manifest.digest || !bytes(&memory).len().is_multiple_of(WASM_PAGE) {
            return Err(broken("its guest does not match its digest"));
        }
        let own_guest = &own.wasm.guest;
        let own_parts = own.parts()?;
        let is_own_snapshot = own_parts[..3] == parts[..3]
            && (own_guest.protocol, own_guest.stack_bytes) == (guest.protocol, guest.stack_bytes);
        let packs = Arc::new(Packs { library: Some(library.clone()), packages: Some(packages) });
        guest.module = module;
        guest.library = library;
        guest.started = Some(memory);
        guest.content_sha256 = snapshot;
        let wasm = match is_own_snapshot {
            true => own.wasm.clone(),
            false => Arc::new(WasmBackend::thawed(guest.into(), self.notices(&|_| {}))?),
        };
        let interpreter = Arc::new(Interpreter {
            manifest: manifest.into(),
            provenance: Provenance::Loaded { _share: share },
            ..Interpreter::new(wasm, packs)
        });
        let mut others = lock(&self.0.other_interpreters);
        others.retain(|other| other.strong_count() > 0);
        others.push(Arc::downgrade(&interpreter));
        Ok(interpreter)
    }

    /// The sandbox's own, with the manifest's settings.
    fn guest_for(&self, manifest: &Manifest) -> Result<Guest> {
        let mut guest = Guest::clone(&self.0.interpreter.wasm.guest);
        let is_granted = |feature: &&String| *feature == EXCEPTIONS && guest.engine.throws();
        if let Some(feature) = manifest.features.iter().find(|feature| !is_granted(feature)) {
            return Err(Error::load(format!(
                "its guest needs the feature {feature:?}, which the policy's python.guest does not \
                 have; load it under a policy like the one that it was saved under"
            )));
        }
        if manifest.table_elements > MOST_TABLE_ELEMENTS {
            return Err(broken("its guest's table is too large"));
        }
        // Each size has a pool for good, so there must be few.
        if manifest.table_elements > guest.engine.table_elements {
            guest.engine.table_elements = manifest.table_elements.next_power_of_two();
        }
        guest.protocol = manifest.protocol;
        guest.stack_bytes = manifest.stack_bytes;
        guest.python_version = manifest.python_version.clone();
        Ok(guest)
    }
}

pub(super) fn too_much_memory(bytes: u64, sandbox: &Sandbox) -> Error {
    let [needed, limit] = [bytes, sandbox.policy().limits.memory].map(format_size);
    Error::load(format!("it has {needed} of memory, and the policy's limits.memory is {limit}"))
}
