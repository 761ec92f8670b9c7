//! Fetches wheels with the user's own pip, and so by its settings.
//!
//! - Assumes: names and versions have been validated, so none passes for an option or an address.
//! - Does not trust: the index. Nothing that comes from it is ever built or run.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use super::hash::sha256_hex;
use super::{Error, Result};

/// pip would judge a dependency's conditions by the host, and would run the build script of a
/// source archive that a wheel names as a dependency.
const PIP_FOR_THE_GUEST: &str = r#"
import runpy, sys
from pip._internal.distributions.sdist import SourceDistribution
from pip._vendor.packaging import markers
version, platform, system, machine = sys.argv.pop(1).split()
guest = dict(markers.default_environment(), python_version=version.rpartition(".")[0],
    python_full_version=version, implementation_version=version, implementation_name="cpython",
    platform_python_implementation="CPython", os_name="posix", sys_platform=platform,
    platform_system=system, platform_machine=machine)
markers.default_environment = guest.copy
SourceDistribution.__init__ = lambda self, wanted: sys.exit(f"{wanted} is not a wheel")
runpy.run_module("pip", run_name="__main__")
"#;

/// Each argument is a name and a version.
const WRITE_EMPTY_WHEELS: &str = r#"
import sys, zipfile
for name, version in map(str.split, sys.argv[1:]):
    with zipfile.ZipFile(f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
"#;

pub const TRY_THE_VM: &str = "The microVM can run it: add it with `wardian policy add --vm` to a policy that extends `coding`";

#[derive(Clone, Copy)]
pub enum Wheels {
    Pure,
    /// Those for x86-64 Linux too, on every machine, so that a pin's hash is the same everywhere.
    AlsoNative,
    ForThisMachine,
}

pub struct Pip<'a> {
    /// The guest's, such as `3.13.5`.
    pub python_version: &'a str,
    /// For the microVM, the second part of its glibc's version. `None` for WebAssembly.
    pub glibc: Option<u32>,
}

impl Pip<'_> {
    pub fn fetch_pinned(&self, name: &str, version: &str, sha256: &str) -> Result<Vec<u8>> {
        let wheel = self.fetch(name, version)?;
        let actual = sha256_hex(&wheel);
        if !actual.eq_ignore_ascii_case(sha256) {
            return Err(Error::config(format!(
                "the wheel of {name} {version} has the SHA-256 {actual}, but the policy pins {sha256}"
            )));
        }
        Ok(wheel)
    }

    /// For WebAssembly, a pure wheel if there is one, or else a native one whose Python may be enough.
    pub fn fetch(&self, name: &str, version: &str) -> Result<Vec<u8>> {
        let one = |wheels| {
            let folder = tempfile::tempdir()?;
            let arguments = ["--no-deps".into(), format!("{name}=={version}")];
            let found = self.download(wheels, &arguments, folder.path())?.pop();
            fs::read(found.ok_or(io::ErrorKind::NotFound)?)
        };
        let failed = || Error::io(format!("fetch {name} {version} with pip"));
        if self.glibc.is_some() {
            return one(Wheels::AlsoNative).map_err(failed());
        }
        match one(Wheels::Pure).or_else(|why| one(Wheels::AlsoNative).or(Err(why))) {
            Ok(wheel) => Ok(wheel),
            Err(_) if one(Wheels::ForThisMachine).is_ok() => Err(Error::config(format!(
                "cannot use python.packages: {name} {version} has native code, which cannot run here. \
                 {TRY_THE_VM}"
            ))),
            Err(cause) => Err(failed()(cause)),
        }
    }

    /// `into` is empty, so that no `pip.py` in the user's own folder is taken for pip.
    pub fn download(
        &self,
        wheels: Wheels,
        arguments: &[String],
        into: &Path,
    ) -> io::Result<Vec<PathBuf>> {
        let mut pip = python();
        let system = if self.glibc.is_some() { "linux Linux x86_64" } else { "wasi wasi wasm32" };
        pip.args(["-c", PIP_FOR_THE_GUEST, &format!("{} {system}", self.python_version)]);
        pip.args(["download", "--quiet", "--only-binary=:all:"]);
        let version = format!("--python-version={}", self.python_version);
        let linux = (5..=self.glibc.unwrap_or(39))
            .rev()
            .map(|glibc| format!("--platform=manylinux_2_{glibc}_x86_64"));
        match wheels {
            Wheels::Pure => {
                pip.args([&version, "--platform=any", "--implementation=py", "--abi=none"])
            }
            Wheels::AlsoNative => pip.args(linux).args([
                &version,
                "--platform=manylinux2014_x86_64",
                "--implementation=cp",
            ]),
            Wheels::ForThisMachine => &mut pip,
        };
        fill(pip.args(arguments), into)
    }
}

/// Wheels that have and need nothing, to stand for packages that are there already.
pub fn stand_ins(packages: &[&String], into: &Path) -> io::Result<Vec<PathBuf>> {
    fill(python().args(["-c", WRITE_EMPTY_WHEELS]).args(packages), into)
}

fn python() -> Command {
    Command::new(std::env::var_os("WARDIAN_PYTHON").unwrap_or_else(|| "python3".into()))
}

/// Runs it in the folder, and gives the files that are there afterwards.
fn fill(python: &mut Command, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let output = python.current_dir(folder).stdin(Stdio::null()).output().map_err(|error| {
        let python = python.get_program().display();
        io::Error::other(format!(
            "`{python}` did not start ({error}); WARDIAN_PYTHON names another Python"
        ))
    })?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}
