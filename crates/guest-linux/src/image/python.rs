//! The image's Python: its wheels, its bytecode, and what it can import.

use std::io;
use std::path::{Path, PathBuf};

use super::root::names_in;
use super::{apt, unpacked_program};

const FINISH: &str = include_str!("../../finish_python.py");

pub(super) fn finish(root: &Path, wheels: &[PathBuf]) -> io::Result<()> {
    let mut python = unpacked_program(root, "usr/bin/python3");
    // `-S` and `-P` leave it only the standard library, so none of the packages' own code runs.
    python.env("PYTHONHOME", root.join("usr")).args(["-B", "-S", "-P", "-X", "utf8", "-c", FINISH]);
    apt::run(python.arg(root).args(wheels)).map(drop)
}

/// Beyond the standard library.
pub(super) fn modules(root: &Path) -> Vec<String> {
    let local = root.join("usr/local/lib");
    let versions = names_in(&local).into_iter().map(|name| local.join(name));
    let folders = versions.chain([root.join("usr/lib/python3")]);
    let names = folders.flat_map(|folder| names_in(&folder.join("dist-packages")));
    let mut modules: Vec<_> = names
        .filter(|name| !name.ends_with("-info") && !name.ends_with(".pth"))
        .filter_map(|name| name.split('.').next().map(String::from))
        .filter(|name| !name.starts_with('_'))
        .collect();
    modules.sort();
    modules.dedup();
    modules
}
