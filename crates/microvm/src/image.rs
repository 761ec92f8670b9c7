//! The image that a policy asks for: found, or built and cached.
//!
//! - Assumes: the policy's hashes are the operator's word for the wheels.
//! - Does not trust: what pip fetches. No code in a wheel runs on the host.

use std::path::{Path, PathBuf};
use std::{fs, io};

use wardian_guest_linux::image::{self, Contents, RECIPE_VERSION};

use wardian_base::cache::Cache;
use wardian_base::hash::sha256_hex;
use wardian_base::notices::Notices;
use wardian_base::pip::Pip;
use wardian_base::{Error, Result};
use wardian_data::policy::Microvm;

const BASE_PACKAGES: &str =
    "bash coreutils dash diffutils findutils gawk grep gzip jq python3 sed tar";

/// The image's folder. It is built if need be, so this may block for a minute.
pub(super) fn find(settings: &Microvm, notices: Notices<'_>) -> Result<PathBuf> {
    if let Some(given) = &settings.image {
        let parts = ["root.erofs", "vmlinux", "modules"];
        return match parts.iter().find(|part| !given.join(part).exists()) {
            Some(part) => Err(Error::config(format!(
                "microvm.image is {}, which has no {part}",
                given.display()
            ))),
            None => Ok(given.clone()),
        };
    }
    let release = settings.release.facts();
    let more = release.tools.iter().copied().chain(settings.packages.iter().map(String::as_str));
    let packages: Vec<_> = BASE_PACKAGES.split(' ').chain(more).collect();
    let key = format!("{RECIPE_VERSION} {} {packages:?} {:?}", release.code_name, settings.wheels);
    let name = format!("wardian-{}.image", &sha256_hex(key)[..32]);
    let built = Cache::get_or_build_folder(&name, notices, |out| {
        let fetched = tempfile::tempdir_in(out)?;
        let wheels = &fetch_wheels(settings, fetched.path(), notices)?;
        let contents = Contents { suite: release.code_name, packages: &packages, wheels };
        image::build(&contents, out, notices.on_step)
    });
    built.map_err(|cause| cause.downcast().unwrap_or_else(Error::io("build the microVM's image")))
}

fn fetch_wheels(settings: &Microvm, into: &Path, notices: Notices<'_>) -> io::Result<Vec<PathBuf>> {
    let release = settings.release.facts();
    let pip = Pip { python_version: release.python_version, glibc: Some(release.glibc) };
    let mut paths = Vec::new();
    for pin in &settings.wheels {
        notices.step(&format!("Fetching {pin}"));
        let wheel = pip.fetch_pinned(&pin.name, &pin.version, &pin.sha256);
        let path = into.join(pin.to_string());
        fs::write(&path, wheel.map_err(io::Error::other)?)?;
        paths.push(path);
    }
    Ok(paths)
}

/// What its Python has beyond the standard library, between spaces.
pub(super) fn python_modules(settings: &Microvm) -> Result<String> {
    if settings.packages.is_empty() && settings.wheels.is_empty() && settings.image.is_none() {
        return Ok(String::new());
    }
    fs::read_to_string(find(settings, Notices::TRACED)?.join("python-modules.txt"))
        .map_err(Error::io("read the microVM's image"))
}
