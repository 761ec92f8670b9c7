//! `wardian policy add`.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike};
use wardian::packaging::{resolve_packages, resolve_wheels};
use wardian::policy::Package;
use wardian::{Policy, Sandbox};

use crate::exit::{self, Usage};
use crate::{setup, terminal};

const EMPTY: &str = "version = 1\n";
const EMPTY_WITH_VM: &str = "version = 1\nextends = \"coding\"\n";

/// The file changes only once every package has been fetched, and for WebAssembly is known to work.
pub fn add(path: &Path, wanted: &[String], is_for_vm: bool) -> Result<u8> {
    let (before, text) = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            if Policy::load(path).is_ok() {
                let name = path.display();
                bail!(Usage(format!(
                    "{name} is a shipped policy; add to a file of your own that extends it"
                )));
            }
            let text = if is_for_vm { EMPTY_WITH_VM } else { EMPTY };
            (Policy::from_toml(text)?, text.to_owned())
        }
        // With `./`, even a file that is named like a shipped policy is read.
        text => (Policy::load(Path::new(".").join(path))?, text?),
    };
    let progress = setup::progress();
    progress("Resolving");
    let (key, earlier, pins) = if is_for_vm {
        (["microvm", "wheels"], &before.microvm.wheels, resolve_wheels(&before, wanted)?)
    } else {
        let mut trial = Policy::default();
        trial.python.guest = before.python.guest.clone();
        trial.python.packages = resolve_packages(&before, wanted)?;
        let sandbox = Sandbox::builder(trial).on_progress(progress).build()?;
        (["python", "packages"], &before.python.packages, sandbox.policy().python.packages.clone())
    };

    let mut document: DocumentMut = text.parse()?;
    write_pins(&mut document, key, &pins)
        .with_context(|| format!("{} is not a list of tables", key.join(".")))?;
    let mut edited = document.to_string().replace("\r\n", "\n");
    if text.contains("\r\n") {
        edited = edited.replace('\n', "\r\n");
    }
    replace(path, &edited).with_context(|| format!("cannot write {}", path.display()))?;
    for pin in pins.iter().filter(|pin| !earlier.contains(pin)) {
        writeln!(terminal::stdout(), "{pin}")?;
    }
    if pins == *earlier {
        terminal::note("nothing was added: the guest or the policy has that already");
    }
    if is_for_vm && !before.microvm.enabled {
        terminal::note(
            "the policy does not grant the microVM; extend `coding`, or set microvm.enabled",
        );
    }
    Ok(exit::OK)
}

/// A list replaces the one that it extends, so a new list gets the inherited pins too.
fn write_pins(document: &mut DocumentMut, [table, key]: [&str; 2], pins: &[Package]) -> Option<()> {
    let mut section = Table::new();
    section.set_implicit(true);
    let section = document.entry(table).or_insert(section.into());
    let empty = match section.is_inline_table() {
        true => toml_edit::Array::new().into(),
        false => Item::from(ArrayOfTables::new()),
    };
    let list = section.as_table_like_mut()?.entry(key).or_insert(empty);
    for (index, pin) in pins.iter().enumerate() {
        let entry: &mut dyn TableLike = match list {
            Item::ArrayOfTables(tables) => {
                tables.extend((index == tables.len()).then(Table::new));
                tables.get_mut(index)?
            }
            _ => {
                let tables = list.as_array_mut()?;
                if index == tables.len() {
                    tables.push(InlineTable::new());
                }
                tables.get_mut(index)?.as_inline_table_mut()?
            }
        };
        for (key, text) in [("name", &pin.name), ("version", &pin.version), ("sha256", &pin.sha256)]
        {
            let value = entry.entry(key).or_insert(text.into()).as_value_mut()?;
            if value.as_str() != Some(text) {
                let comments = value.decor().clone();
                *value = text.into();
                *value.decor_mut() = comments;
            }
        }
    }
    Some(())
}

/// All at once, through any link, and with the mode that it had.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut builder = tempfile::Builder::new();
    let folder = path.parent().unwrap_or(&path);
    let mut file = builder.permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(existing) = path.metadata() {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.persist(&path).map(drop).map_err(Into::into)
}
