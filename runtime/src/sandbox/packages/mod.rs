//! A policy's approved wheels and its fonts: fetched by the host, then packed in a sandbox.
//!
//! - Assumes: the policy's hashes are the operator's word for the wheels.
//! - Does not trust: what pip fetches, and all code in a wheel.

mod fonts;
mod refusal;
mod resolve;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use resolve::{resolve_packages, resolve_wheels};

use super::shared::Sandbox;
use fonts::Font;
use wardian_base::Result;
use wardian_base::cache::Cache;
use wardian_base::hash::sha256_hex;
use wardian_base::notices::Notices;
use wardian_base::pip::Pip;
use wardian_data::policy::Package;
use wardian_data::{Policy, Request, Status};
use wardian_vfs::SharedBytes;
use wardian_wasm::Guest;

/// Change this with what the prelude's `wheels.py` or `pack.py` produce.
const PACK_VERSION: u32 = 2;
/// Ends a cached pack, to tell a whole one from a truncated one.
const TRAILER: &[u8] = b"end of a Wardian pack";
const OUTPUT: &str = "packages.pack";

/// The pack that `guest` sees as `/opt`. `make_sandbox` gives one of that guest.
pub(super) fn load(
    packages: &[Package],
    fonts: &[PathBuf],
    guest: &Guest,
    make_sandbox: impl FnOnce(Policy) -> Result<Sandbox>,
    notices: Notices<'_>,
) -> Result<Option<SharedBytes>> {
    if packages.is_empty() && fonts.is_empty() {
        return Ok(None);
    }
    let fonts = fonts::read_all(fonts)?;
    let contents = (packages, fonts.iter().map(Font::digest).collect::<Vec<_>>());
    let key = format!("{PACK_VERSION} {} {:?} {contents:?}", guest.python_version, guest.packages);
    let name = format!("wardian-{}.pack", &sha256_hex(key)[..32]);
    let map = |file| {
        let mapped = wardian_base::mapped::map_own_file(&file).ok()?;
        mapped.ends_with(TRAILER).then(|| Arc::new(mapped) as SharedBytes)
    };
    let pip = Pip { python_version: &guest.python_version, glibc: None };
    let build = || Ok([&build(packages, fonts, &pip, make_sandbox, notices)?, TRAILER].concat());
    Cache::get_or_build(&name, notices, map, build, |bytes| Ok(Arc::new(bytes))).map(Some)
}

fn build(
    packages: &[Package],
    fonts: Vec<Font>,
    pip: &Pip<'_>,
    make_sandbox: impl FnOnce(Policy) -> Result<Sandbox>,
    notices: Notices<'_>,
) -> Result<Vec<u8>> {
    let mut request =
        Request::new("from _wardian.wheels import build; build(wheels, fonts, output)");
    let mut names = Vec::new();
    for package in packages {
        notices.step(&format!("Fetching {package}"));
        let wheel = pip.fetch_pinned(&package.name, &package.version, &package.sha256)?;
        request = request.file(package.to_string(), wheel);
        names.push(package.to_string());
    }

    let font_paths: Vec<_> = fonts.iter().map(|font| font.path.clone()).collect();
    for font in fonts {
        request = request.file(font.path, font.content);
    }

    notices.step("Compiling the packages");
    let mut policy = Policy::load("data")?;
    policy.limits.timeout = Duration::from_secs(3600);
    policy.limits.fuel = 1 << 50;
    let request = request.input("wheels", names).input("fonts", font_paths).input("output", OUTPUT);
    let mut outcome = make_sandbox(policy)?.run_blocking(request)?;
    let pack = outcome
        .files
        .drain(..)
        .find(|file| file.path == OUTPUT)
        .filter(|_| outcome.status == Status::Ok);
    match (outcome.error, pack) {
        (None, Some(pack)) => Ok(pack.content),
        (Some(error), _) => Err(refusal::explain(&error.type_name, &error.message, packages)),
        (None, None) => Err(refusal::explain("", &outcome.status.to_string(), packages)),
    }
}
