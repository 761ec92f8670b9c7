//! From names to pins, with pip's resolver.
//!
//! - Assumes: the operator chose the names.
//! - Does not trust: that they are only names, or the names of the files that pip fetches.

use std::path::Path;

use wardian_base::hash::sha256_hex;
use wardian_base::pip::{Pip, Wheels, stand_ins};
use wardian_base::{Error, Result};
use wardian_data::Policy;
use wardian_data::policy::Package;
use wardian_wasm::Guest;

const WHAT_RESOLVES: &str = "Check the name, or ask for another version, like \"sympy<1.14\". It must \
    have a wheel on the index, and work with the versions that the guest and the policy have";

/// The policy's pins, with those for `wanted` and its dependencies. A pin stays as it is unless
/// `wanted` names it. Each of `wanted` is like `sympy` or `sympy<1.14`.
pub fn resolve_packages(policy: &Policy, wanted: &[String]) -> Result<Vec<Package>> {
    let guest = Guest::find(policy.python.guest.as_deref())?;
    let pip = Pip { python_version: &guest.python_version, glibc: None };
    resolve(&pip, &guest.packages, policy.python.packages.clone(), wanted)
}

/// The same for the microVM's Python.
pub fn resolve_wheels(policy: &Policy, wanted: &[String]) -> Result<Vec<Package>> {
    let release = policy.microvm.release.facts();
    let pip = Pip { python_version: release.python_version, glibc: Some(release.glibc) };
    resolve(&pip, &[], policy.microvm.wheels.clone(), wanted)
}

/// Each of `built_in` is a name and a version.
fn resolve(
    pip: &Pip<'_>,
    built_in: &[String],
    mut pins: Vec<Package>,
    wanted: &[String],
) -> Result<Vec<Package>> {
    let named = wanted.iter().map(|one| name_in(one)).collect::<Result<Vec<_>>>()?;
    let kept = pins.iter().filter(|pin| !named.iter().any(|name| pin.is_named(name)));
    let kept = kept.map(|pin| format!("{}=={}", pin.name, pin.version));
    let mut requirements: Vec<_> = kept.chain(wanted.iter().cloned()).collect();

    // A pin comes before the guest's own version.
    let is_pinned = |one: &String| pins.iter().any(|pin| pin.is_named(name_of(one)));
    let built_in: Vec<_> = built_in.iter().filter(|one| !is_pinned(one)).collect();
    let unresolved = |why| {
        Error::config(format!("cannot resolve {}: {why}\n{WHAT_RESOLVES}", wanted.join(", ")))
    };
    let make_folder = || tempfile::tempdir().map_err(Error::io("make a temp folder"));
    let (folder, folder_of_stand_ins) = (make_folder()?, make_folder()?);
    // So that the resolver picks versions that work with those, and looks no further.
    let stand_ins = stand_ins(&built_in, folder_of_stand_ins.path()).map_err(unresolved)?;
    requirements.extend(stand_ins.iter().map(|wheel| wheel.display().to_string()));
    let mut wheels =
        pip.download(Wheels::AlsoNative, &requirements, folder.path()).map_err(unresolved)?;
    wheels.sort();
    for wheel in wheels {
        let (name, version) = identify(&wheel)?;
        if built_in.iter().any(|one| Package::new(name_of(one), "", "").is_named(name)) {
            continue;
        }
        let earlier = pins.iter().position(|pin| pin.is_named(name));
        if earlier.is_some() && !named.iter().any(|one| Package::new(name, "", "").is_named(one)) {
            continue;
        }
        // The resolver prefers a native wheel to a pure one, and WebAssembly the other way round.
        let content =
            match pip.glibc.is_some() || wheel.to_string_lossy().ends_with("-none-any.whl") {
                true => std::fs::read(&wheel).map_err(Error::io("read a wheel"))?,
                false => pip.fetch(name, version)?,
            };
        let version = version.to_owned();
        let sha256 = sha256_hex(content);
        match earlier {
            Some(index) => (pins[index].version, pins[index].sha256) = (version, sha256),
            None => pins.push(Package::new(name.replace('_', "-"), version, sha256)),
        }
    }
    Ok(pins)
}

fn name_of(name_and_version: &str) -> &str {
    name_and_version.split(' ').next().unwrap_or_default()
}

fn name_in(requirement: &str) -> Result<&str> {
    let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let is_plain = requirement.starts_with(|first: char| first.is_ascii_alphanumeric())
        && requirement.chars().all(|c| is_in_a_name(c) || "[]<>=!~,*+ ".contains(c));
    let name = requirement.split(|c| !is_in_a_name(c)).next().filter(|_| is_plain);
    name.ok_or_else(|| {
        Error::config(format!(
            "{requirement:?} is not a package on the index; write it like sympy or \"sympy<1.14\""
        ))
    })
}

/// A wheel's file is named `NAME-VERSION-TAGS.whl`.
fn identify(wheel: &Path) -> Result<(&str, &str)> {
    let mut parts = wheel.file_name().and_then(|name| name.to_str()).unwrap_or_default().split('-');
    let unexpected = || Error::config(format!("pip fetched {wheel:?}, which is not a wheel"));
    parts.next().zip(parts.next()).ok_or_else(unexpected)
}
