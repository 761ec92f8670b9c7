//! The rules that a policy's values must meet, beyond their types.
//!
//! - Assumes: the values have the right types.
//! - Does not trust: every value, since a program can set any field.

use std::time::Duration;

use super::Policy;
use super::sections::MIB;
use wardian_base::units::{format_duration, format_size};
use wardian_base::{Error, Result};

pub(super) struct Violation {
    /// Such as `limits.memory`.
    pub key: &'static str,
    pub message: String,
}

type Checked = Result<(), Violation>;

impl Policy {
    /// Checks that every setting is one that Wardian can enforce.
    pub fn validate(&self) -> Result<()> {
        self.check().map_err(|violation| Error::config(violation.message))
    }

    pub(super) fn check(&self) -> Checked {
        self.check_ranges()?;
        self.check_packages()?;
        self.check_names()
    }

    fn check_ranges(&self) -> Checked {
        let limits = &self.limits;
        let workspace = &self.workspace;
        let time = (Duration::from_millis(1), Duration::from_secs(7 * 24 * 3600));
        in_range("limits.timeout", limits.timeout, time, format_duration)?;
        count("limits.fuel", limits.fuel, 1, i64::MAX as u64)?;
        size("limits.memory", limits.memory, MIB, 4096 * MIB)?;
        count("limits.source", limits.source, 1, 64 * MIB)?;
        size("limits.output", limits.output, 0, 1024 * MIB)?;
        size("limits.value", limits.value, 1024, 1024 * MIB)?;
        size("workspace.size", workspace.size, 0, 1 << 40)?;
        count("workspace.entries", workspace.entries, 0, 1_000_000)?;
        count("functions.calls", self.functions.calls, 0, 10_000_000)?;
        size("functions.size", self.functions.size, 1024, 1024 * MIB)?;
        count("functions.concurrency", self.functions.concurrency, 1, 512)?;
        count("processes.max", self.processes.max, 0, 1024)?;
        size("tools.output", self.tools.output, 1024, 64 * MIB)?;
        count("microvm.processes", self.microvm.processes, 8, 32_768)?;
        count("microvm.concurrency", self.microvm.concurrency, 1, 256)?;
        count("microvm.paused", self.microvm.paused, 0, 256)?;
        count("sessions.max", self.sessions.max, 0, 1_000_000)?;
        let up_to_a_year = (time.0, super::expiry::LONGEST);
        in_range("sessions.idle", self.sessions.idle, up_to_a_year, format_duration)?;
        in_range("sessions.lifetime", self.sessions.lifetime, up_to_a_year, format_duration)?;
        in_range("sessions.suspended", self.sessions.suspended, up_to_a_year, format_duration)?;
        in_range("sessions.resident", self.sessions.resident, up_to_a_year, format_duration)?;
        size("sessions.disk", self.sessions.disk, MIB, 1 << 50)?;
        size("sessions.journal", self.sessions.journal, 0, 4096 * MIB)?;
        count("workspace.depth", workspace.depth, 1, 256)?;
        count("workspace.open_files", workspace.open_files, 4, 4096)
    }

    /// Names and versions become pip's arguments, where they must not pass for an option or a URL.
    fn check_packages(&self) -> Checked {
        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c))
        };
        let is_hash = |hash: &str| hash.len() == 64 && hash.bytes().all(|b| b.is_ascii_hexdigit());
        each("microvm.packages", &self.microvm.packages, is_word, "a Debian package's name")?;
        for (key, pins) in
            [("python.packages", &self.python.packages), ("microvm.wheels", &self.microvm.wheels)]
        {
            each(key, pins.iter().map(|p| &p.name), is_word, "a package's name")?;
            each(key, pins.iter().map(|p| &p.version), is_word, "an exact version, like \"1.2\"")?;
            each(
                key,
                pins.iter().map(|p| &p.sha256),
                is_hash,
                "a SHA-256 of 64 hexadecimal digits",
            )?;
        }
        Ok(())
    }

    fn check_names(&self) -> Checked {
        let environment = &self.environment;
        let checks = &self.checks;
        let module = "a module's name, like \"os\" or \"xml.dom\"";
        let is_module = |name: &str| name.split('.').all(is_identifier);
        each("python.preload", &self.python.preload, is_module, module)?;
        each("python.define", &self.python.define, is_module, "a name, like \"decimal.Decimal\"")?;
        each("checks.allow_imports", checks.allow_imports.iter().flatten(), is_module, module)?;
        each("checks.deny_imports", &checks.deny_imports, is_module, module)?;
        each("checks.deny_names", &checks.deny_names, is_identifier, "a name, like \"eval\"")?;
        let is_bundle = |name: &str| name == super::UNIX;
        each(
            "processes.programs",
            &self.processes.programs,
            is_bundle,
            "\"unix\", the only bundle",
        )?;
        let variable = "a variable's name, like \"TZ\"";
        each("environment.pass", &environment.pass, is_identifier, variable)?;
        each("environment.set", environment.set.keys(), is_identifier, variable)?;
        each(
            "environment.set",
            environment.set.values(),
            |text| !text.contains('\0'),
            "text without NUL",
        )?;
        let roots: Vec<_> =
            self.workspace.mount_roots.iter().map(|root| root.display().to_string()).collect();
        each("workspace.mount_roots", &roots, |root| root.starts_with('/'), "an absolute path")
    }
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|character| character.is_alphanumeric() || character == '_')
}

fn each<'a>(
    key: &'static str,
    items: impl IntoIterator<Item = &'a String>,
    is_valid: impl Fn(&str) -> bool,
    form: &str,
) -> Checked {
    match items.into_iter().find(|item| !is_valid(item)) {
        Some(item) => {
            Err(Violation { key, message: format!("{key} has {item:?}, which is not {form}") })
        }
        None => Ok(()),
    }
}

fn count(key: &'static str, value: impl Into<u64>, least: u64, most: u64) -> Checked {
    in_range(key, value.into(), (least, most), |number| number.to_string())
}

fn size(key: &'static str, value: u64, least: u64, most: u64) -> Checked {
    in_range(key, value, (least, most), format_size)
}

fn in_range<T: Copy + Ord>(
    key: &'static str,
    value: T,
    (least, most): (T, T),
    show: fn(T) -> String,
) -> Checked {
    if (least..=most).contains(&value) {
        return Ok(());
    }
    let value = show(value);
    let least = show(least);
    let most = show(most);
    Err(Violation { key, message: format!("{key} is {value}, but must be from {least} to {most}") })
}
