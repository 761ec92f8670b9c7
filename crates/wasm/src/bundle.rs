//! A guest in a file of its own. `docs/architecture.md` has the format.
//!
//! - Assumes: the operator chose the file, and does not change it in place while it is in use.
//! - Does not trust: anything in it. Its digest is checked before its code is compiled.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use wasmtime::WasmFeatures;

use super::guest::{EngineSettings, Guest, GuestKind, MOST_TABLE_ELEMENTS};
use wardian_base::lock::lock;
use wardian_base::{Error, Result, pieces};
use wardian_data::policy::{OPTIONAL_GUESTS, UNIX};
use wardian_vfs::SharedBytes;

const MAGIC: &[u8; 16] = b"wardian guest\r\n\0";
const VERSION: u32 = 1;
const LARGEST_MANIFEST: usize = 64 << 10;
const LARGEST_STACK: usize = 64 << 20;

static REGISTERED_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    kind: GuestKind,
    sha256: String,
    #[serde(default)]
    python_version: String,
    protocol: u32,
    stack_bytes: usize,
    table_elements: usize,
    features: Vec<String>,
    packages: Vec<String>,
    module_bytes: usize,
    library_bytes: usize,
}

/// Adds a folder to those that guests are looked for in, as a guest's wheel does.
pub fn register_guests(folder: PathBuf) {
    lock(&REGISTERED_FOLDERS).push(folder);
}

impl Guest {
    /// By the policy's `python.guest`.
    pub fn find(name_or_path: Option<&Path>) -> Result<Arc<Self>> {
        let pieces = match name_or_path.map(|given| (given, given.to_str().unwrap_or_default())) {
            None | Some((_, "default")) => return Ok(Self::built_in()),
            Some((_, name)) if OPTIONAL_GUESTS.contains(&name) => installed(name)?,
            Some((path, _)) => vec![path.to_owned()],
        };
        Self::open(&pieces, GuestKind::Python)
    }

    /// The bundle that has bash and the GNU tools.
    pub fn find_unix() -> Result<Arc<Self>> {
        Self::open(&installed(UNIX)?, GuestKind::Programs)
    }

    fn open(pieces: &[PathBuf], kind: GuestKind) -> Result<Arc<Self>> {
        let path = pieces[0].display();
        let refuse = |why| Error::config(format!("cannot use the guest {path}: {why}"));
        let guest = map(pieces).and_then(Self::from_bundle).map_err(refuse)?;
        match (kind, guest.kind) {
            (GuestKind::Python, GuestKind::Programs) => Err(refuse("it has no Python".into())),
            (GuestKind::Programs, GuestKind::Python) => Err(refuse("it has no programs".into())),
            _ => Ok(Arc::new(guest)),
        }
    }

    pub fn from_bundle(bundle: SharedBytes) -> Result<Self, String> {
        let (manifest, start) = read_manifest((*bundle).as_ref())?;
        let Manifest { module_bytes, library_bytes, stack_bytes, table_elements, .. } = manifest;
        let total = (*bundle).as_ref().len();
        if module_bytes.checked_add(library_bytes) != Some(total - start) {
            return Err("it is cut short, lacks a piece, or has more than its manifest says".into());
        }
        if table_elements > MOST_TABLE_ELEMENTS || stack_bytes > LARGEST_STACK {
            return Err("its table or its stack is too large".into());
        }
        let feature = |name: &String| match name.as_str() {
            "exceptions" => Ok(WasmFeatures::EXCEPTIONS),
            other => Err(format!("it needs the feature {other:?}, which this Wardian lacks")),
        };
        let is_plain = |text: &String| text.chars().all(|c| c.is_ascii_graphic() || c == ' ');
        if !manifest
            .packages
            .iter()
            .chain([&manifest.python_version, &manifest.sha256])
            .all(is_plain)
        {
            return Err("its manifest has text that is not plain".into());
        }
        let part = |range| Arc::new(Part { whole: bundle.clone(), range }) as SharedBytes;
        let instances = match manifest.kind {
            GuestKind::Python => Self::built_in().engine.instances,
            GuestKind::Programs => 0,
        };
        Ok(Self {
            kind: manifest.kind,
            module: part(start..start + module_bytes),
            library: part(start + module_bytes..total),
            content_sha256: manifest.sha256,
            python_version: manifest.python_version,
            packages: manifest.packages,
            protocol: manifest.protocol,
            stack_bytes,
            started: None,
            engine: EngineSettings {
                extra_features: manifest.features.iter().map(feature).collect::<Result<_, _>>()?,
                table_elements,
                keep_resident: 16 << 20,
                instances,
            },
        })
    }
}

/// Also gives where it ends.
fn read_manifest(bundle: &[u8]) -> Result<(Manifest, usize), String> {
    let header = bundle.strip_prefix(MAGIC).and_then(|rest| rest.split_first_chunk::<8>());
    let (numbers, rest) = header.ok_or("it is not a guest's bundle")?;
    let [version, length] = [0, 1].map(|index| u32::from_le_bytes(numbers.as_chunks().0[index]));
    if version != VERSION {
        return Err(format!("its format has version {version}, and this Wardian reads {VERSION}"));
    }
    let text = rest.get(..length as usize).filter(|text| text.len() <= LARGEST_MANIFEST);
    let text = text.ok_or("its manifest is cut short or too long")?;
    let manifest =
        serde_json::from_slice(text).map_err(|why| format!("its manifest is bad: {why}"))?;
    Ok((manifest, bundle.len() - rest.len() + text.len()))
}

fn map(pieces: &[PathBuf]) -> Result<SharedBytes, String> {
    let open = |path: &PathBuf| match fs::metadata(path)?.is_file() {
        true => File::open(path),
        // Opening a pipe would wait for its writer.
        false => Err(io::Error::other("it is not a file")),
    };
    let files: io::Result<Vec<_>> = pieces.iter().map(open).collect();
    // SAFETY: The build and pip replace a bundle and never change one. Its bytes are checked where
    // they are used, as a guest's are.
    let mapped = files.and_then(|files| unsafe { pieces::map(&files) });
    Ok(Arc::new(mapped.map_err(|error| error.to_string())?))
}

/// The newest `NAME/DIGEST.guest` in the first folder that has one, and its further pieces.
fn installed(name: &str) -> Result<Vec<PathBuf>> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let data = variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(".local/share")));
    let folders = match variable("WARDIAN_GUESTS") {
        Some(only) => vec![only],
        None => lock(&REGISTERED_FOLDERS)
            .iter()
            .cloned()
            .chain(data.map(|data| data.join("wardian/guests")))
            .collect(),
    };
    let newest = |folder: &PathBuf| {
        let files = fs::read_dir(folder.join(name)).ok()?.flatten().map(|entry| entry.path());
        let bundles = files.filter(|file| file.extension().is_some_and(|suffix| suffix == "guest"));
        bundles.max_by_key(|file| fs::metadata(file).and_then(|found| found.modified()).ok())
    };
    let first = folders.iter().find_map(newest).ok_or_else(|| {
        Error::config(format!(
            "the guest `{name}` is not installed. Get it with `pip install wardian-{name}` or \
             `npm install wardian-{name}`, or build it from a checkout with `scripts/build-guest {name}`"
        ))
    })?;
    let find_piece = |file: &str| {
        let beside = std::iter::once(first.with_file_name(file));
        let elsewhere = folders.iter().map(|folder| folder.join(name).join(file));
        beside.chain(elsewhere).find(|path| path.exists())
    };
    let file = first.file_name().unwrap_or_default().to_string_lossy();
    let later = pieces::gather(&file, find_piece).into_iter().skip(1);
    Ok(std::iter::once(first.clone()).chain(later).collect())
}

struct Part {
    whole: SharedBytes,
    range: Range<usize>,
}

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        &(*self.whole).as_ref()[self.range.clone()]
    }
}
