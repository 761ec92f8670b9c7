//! Reads policy files, and what they extend.
//!
//! - Assumes: the operator named the file.
//! - Does not trust: its size, its syntax, and that a chain of `extends` ends.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::de::DeTable;
use toml::{Table, Value};

use super::{FORMAT_VERSION, OPTIONAL_GUESTS, Policy};
use wardian_base::{Error, Result};

const SHIPPED: &[(&str, &str)] = &[
    ("pure", include_str!("../../policies/pure.toml")),
    ("formula", include_str!("../../policies/formula.toml")),
    ("default", include_str!("../../policies/default.toml")),
    ("data", include_str!("../../policies/data.toml")),
    ("shell", include_str!("../../policies/shell.toml")),
    ("coding", include_str!("../../policies/coding.toml")),
    ("math", include_str!("../../policies/math.toml")),
    ("analysis", include_str!("../../policies/analysis.toml")),
    ("science", include_str!("../../policies/science.toml")),
    ("unix", include_str!("../../policies/unix.toml")),
    ("workbench", include_str!("../../policies/workbench.toml")),
];
const LARGEST_FILE: u64 = 1 << 20;
const LONGEST_CHAIN: usize = 16;

impl Policy {
    /// A shipped policy by its name (`pure`, `formula`, `default`, `data`, `analysis`, `science`,
    /// `unix`, `workbench`, `shell`, `coding`, `math`), or else a policy file.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self> {
        Document::find(name_or_path.as_ref(), Path::new("")).map_err(Error::config)?.into_policy()
    }

    /// Reads the text of a policy file. Relative paths in it start at the working directory.
    pub fn from_toml(text: &str) -> Result<Self> {
        let name = "custom".into();
        let label = "the policy".into();
        Document { name, label, folder: PathBuf::new(), text: text.into() }.into_policy()
    }
}

fn is_guests_name(name: &str) -> bool {
    name == "default" || OPTIONAL_GUESTS.contains(&name)
}

struct Document {
    name: String,
    /// What messages call it.
    label: String,
    folder: PathBuf,
    text: String,
}

impl Document {
    fn find(reference: &Path, relative_to: &Path) -> Result<Self, String> {
        if let Some((name, text)) = SHIPPED.iter().find(|(name, _)| reference.as_os_str() == *name)
        {
            let name = name.to_string();
            let text = text.to_string();
            return Ok(Self { label: name.clone(), name, folder: PathBuf::new(), text });
        }
        let path = relative_to.join(reference);
        let label = path.display().to_string();
        let text = read(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                let names: Vec<_> = SHIPPED.iter().map(|(name, _)| *name).collect();
                format!("{label} is neither a file nor a shipped policy ({})", names.join(", "))
            }
            io::ErrorKind::InvalidData => format!("{label} is not UTF-8 text; save it as UTF-8"),
            _ => format!("cannot read the policy {label}: {error}"),
        })?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, label, folder: path.parent().unwrap_or(relative_to).into(), text })
    }

    fn into_policy(self) -> Result<Policy> {
        let policy = to_policy(self.resolve(1)?).map_err(|why| self.error(None, why.message()))?;
        Ok(Policy { name: self.name, ..policy })
    }

    /// This document's settings, over those of the ones that it extends.
    fn resolve(&self, chain: usize) -> Result<Table> {
        let describe =
            |why: toml::de::Error| self.error(why.span(), &with_suggestion(why.message()));
        let mut table: Table = toml::from_str(&self.text).map_err(describe)?;
        self.check_version(table.get("version"))?;
        let extends = match table.remove("extends") {
            None => None,
            Some(Value::String(parent)) => Some(parent),
            Some(_) => {
                let why = "extends must be a string: a shipped policy's name, or a path";
                return Err(self.error(self.span_of("extends"), why));
            }
        };
        // Read on its own first, because only then do errors have a line.
        let mut own = DeTable::parse(&self.text).map_err(describe)?;
        own.get_mut().remove("extends");
        Policy::deserialize(toml::de::Deserializer::from(own)).map_err(describe)?;
        self.anchor_paths(&mut table)?;
        if let Some(parent) = extends {
            let at_extends = |why: String| self.error(self.span_of("extends"), &why);
            if chain >= LONGEST_CHAIN {
                return Err(at_extends(format!(
                    "extends goes in a circle, or over {LONGEST_CHAIN} deep"
                )));
            }
            let parent = Self::find(Path::new(&parent), &self.folder).map_err(at_extends)?;
            table = merge(parent.resolve(chain + 1)?, table);
        }
        let checked = to_policy(table.clone()).map_err(describe)?.check();
        checked.map_err(|violation| self.error(self.span_of(violation.key), &violation.message))?;
        Ok(table)
    }

    fn check_version(&self, version: Option<&Value>) -> Result<()> {
        let message = match version {
            Some(Value::Integer(version)) if *version == i64::from(FORMAT_VERSION) => return Ok(()),
            Some(other) => {
                format!("version is {other}, but this Wardian reads `version = {FORMAT_VERSION}`")
            }
            None => format!("the file must start with `version = {FORMAT_VERSION}`"),
        };
        Err(self.error(self.span_of("version").or(Some(0..0)), &message))
    }

    /// Makes relative paths start at this file's folder.
    fn anchor_paths(&self, table: &mut Table) -> Result<()> {
        for (dotted_key, (section, key)) in
            ["workspace.mount_roots", "microvm.image", "python.guest", "python.fonts"]
                .map(|key| (key, key.split_once('.').unwrap_or_default()))
        {
            let paths = match table.get_mut(section).and_then(|section| section.get_mut(key)) {
                Some(Value::Array(paths)) => paths.as_mut_slice(),
                Some(Value::String(name)) if key == "guest" && is_guests_name(name) => continue,
                Some(path) => std::slice::from_mut(path),
                None => continue,
            };
            self.anchor(dotted_key, paths)?;
        }
        Ok(())
    }

    fn anchor(&self, key: &str, paths: &mut [Value]) -> Result<()> {
        for root in paths {
            let written = root.as_str().unwrap_or_default();
            let refuse = |why: &str| self.error(self.span_of(key), why);
            if written.is_empty() || written.starts_with('~') {
                return Err(refuse(&format!(
                    "{written:?} is not a folder or a file; write it like \"/srv/data\""
                )));
            }
            let path = std::path::absolute(self.folder.join(written))
                .map_err(|why| refuse(&why.to_string()))?;
            *root = path.display().to_string().into();
        }
        Ok(())
    }

    fn span_of(&self, dotted_key: &str) -> Option<Range<usize>> {
        let document = DeTable::parse(&self.text).ok()?;
        let (section, key) = dotted_key.split_once('.').unwrap_or(("", dotted_key));
        let table = match section {
            "" => document.get_ref(),
            _ => document.get_ref().get(section)?.get_ref().as_table()?,
        };
        Some(table.get(key)?.span())
    }

    fn error(&self, span: Option<Range<usize>>, message: &str) -> Error {
        let before = span.and_then(|span| self.text.get(..span.start));
        Error::config(match before.map(|before| before.matches('\n').count() + 1) {
            Some(line) => format!("{}, line {line}: {message}", self.label),
            None => format!("{}: {message}", self.label),
        })
    }
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::Error::other("it is larger than 1MiB"));
    }
    String::from_utf8(bytes).map_err(|_| io::ErrorKind::InvalidData.into())
}

fn to_policy(table: Table) -> Result<Policy, toml::de::Error> {
    let sessions = table.get("sessions").cloned();
    let mut policy: Policy = table.try_into()?;
    policy.sessions.note_written(|key| sessions.as_ref().is_some_and(|it| it.get(key).is_some()));
    Ok(policy)
}

/// Tables combine key by key. Anything else, a list too, replaces what it extends.
fn merge(mut base: Table, overrides: Table) -> Table {
    for (key, value) in overrides {
        let merged = match (base.remove(&key), value) {
            (Some(Value::Table(base)), Value::Table(overrides)) => merge(base, overrides).into(),
            (_, value) => value,
        };
        base.insert(key, merged);
    }
    base
}

/// Adds the nearest key to serde's message about an unknown one, and says its types in words.
fn with_suggestion(message: &str) -> String {
    let Some((unknown, rest)) =
        message.strip_prefix("unknown field `").and_then(|rest| rest.split_once('`'))
    else {
        let whole = "a whole number that is not negative";
        return message
            .replace("u64", whole)
            .replace("u32", whole)
            .replace("a sequence", "a list, like [\"a\"]");
    };
    // Those of its own table come last, so that they win a tie.
    let mut candidates = Vec::new();
    for (section, keys) in Table::try_from(Policy::default()).unwrap_or_default() {
        let keys = keys.as_table().into_iter().flat_map(Table::keys);
        candidates.extend(keys.map(|key| (key.clone(), format!("`{key}` under [{section}]"))));
    }
    candidates
        .extend(rest.split('`').skip(1).step_by(2).map(|key| (key.into(), format!("`{key}`"))));
    let scored = candidates.iter().map(|(key, shown)| (strsim::jaro_winkler(unknown, key), shown));
    match scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, nearest)) => format!("unknown key `{unknown}`{rest}; did you mean {nearest}?"),
        None => format!("unknown key `{unknown}`{rest}"),
    }
}
