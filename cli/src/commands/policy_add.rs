//! `wardian policy add`.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike};
use wardian::internal::resolve_packages;
use wardian::policy::Package;
use wardian::{Policy, Sandbox};

use crate::exit::{self, Usage};
use crate::{setup, terminal};

const EMPTY: &str = "version = 1\n";

/// The file changes only once every package is known to work.
pub fn add(path: &Path, wanted: &[String]) -> Result<u8> {
    let (before, text) = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            if Policy::load(path).is_ok() {
                let name = path.display();
                bail!(Usage(format!(
                    "{name} is a shipped policy; add to a file of your own that extends it"
                )));
            }
            (Policy::default(), EMPTY.to_owned())
        }
        // With `./`, even a file that is named like a shipped policy is read.
        text => (Policy::load(Path::new(".").join(path))?, text?),
    };
    let progress = setup::progress();
    progress("Resolving");
    let mut trial = Policy::default();
    trial.python.packages = resolve_packages(&before, wanted)?;
    let sandbox = Sandbox::builder(trial).on_progress(progress).build()?;
    let pins = &sandbox.policy().python.packages;

    let mut document: DocumentMut = text.parse()?;
    write_pins(&mut document, pins).context("python.packages is not a list of tables")?;
    let mut edited = document.to_string().replace("\r\n", "\n");
    if text.contains("\r\n") {
        edited = edited.replace('\n', "\r\n");
    }
    replace(path, &edited).with_context(|| format!("cannot write {}", path.display()))?;
    for pin in pins.iter().filter(|pin| !before.python.packages.contains(pin)) {
        writeln!(terminal::stdout(), "{pin}")?;
    }
    Ok(exit::OK)
}

/// A list replaces the one that it extends, so a new list gets the inherited pins too.
fn write_pins(document: &mut DocumentMut, pins: &[Package]) -> Option<()> {
    let mut section = Table::new();
    section.set_implicit(true);
    let python = document.entry("python").or_insert(section.into());
    let empty = match python.is_inline_table() {
        true => toml_edit::Array::new().into(),
        false => Item::from(ArrayOfTables::new()),
    };
    let list = python.as_table_like_mut()?.entry("packages").or_insert(empty);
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
