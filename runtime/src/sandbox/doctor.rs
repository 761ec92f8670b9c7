//! Says what works on this machine, and why.
//!
//! - Assumes: the operator reads the findings.
//! - Does not trust: that anything works before it has been tried.

use super::builder::SandboxBuilder;
use super::shared::Sandbox;
use crate::sandbox::microvm;
use wardian_base::cache::{self, Cache};
use wardian_data::{Finding, Health, Request, Value};
use wardian_vfs::workspace::PrivateDirectory;
use wardian_wasm::{Cpu, Guest, Pool};

/// Checks this machine, and runs a program in the sandbox that `builder` describes.
pub fn diagnose(builder: SandboxBuilder) -> Vec<Finding> {
    let sandbox = builder.build();
    let vm = sandbox.as_ref().ok().filter(|sandbox| sandbox.policy().microvm.enabled);
    let checks = [
        (
            "python",
            sandbox.as_ref().map_or_else(|error| (Health::Broken, error.to_string()), python),
        ),
        ("instances", instances()),
        ("cache", cache()),
        ("workspace", workspace()),
        ("microvm", with_confinement(vm.map_or_else(microvm::diagnose, booted))),
    ];
    checks.map(|(subject, (health, detail))| Finding::new(subject, health, detail)).into()
}

fn with_confinement((health, detail): (Health, String)) -> (Health, String) {
    match microvm::weak_confinement() {
        Ok(Some(weakness)) if health != Health::Broken => {
            (Health::Limited, format!("{detail}; {weakness}"))
        }
        Err(error) if health != Health::Broken => (Health::Limited, format!("{detail}; {error}")),
        _ => (health, detail),
    }
}

fn booted(sandbox: &Sandbox) -> (Health, String) {
    match sandbox.run_blocking(Request::shell("uname -sr")) {
        Ok(outcome) if outcome.ok() => {
            let kernel = outcome.stdout.trim();
            match sandbox.0.microvm.as_ref().and_then(|microvm| microvm.why_emulated()) {
                None => (Health::Ok, format!("{kernel} runs under KVM")),
                Some(why) => (
                    Health::Limited,
                    format!("{kernel} runs emulated, which is the weaker boundary: {why}"),
                ),
            }
        }
        Ok(outcome) => {
            (Health::Broken, format!("`uname` ended with the status {}", outcome.status))
        }
        Err(error) => (Health::Broken, error.to_string()),
    }
}

fn python(sandbox: &Sandbox) -> (Health, String) {
    match sandbox.run_blocking(Request::new("6 * 7")) {
        Ok(outcome) if outcome.result == Some(Value::Int(42)) => {
            let wasm = &sandbox.0.interpreter.wasm;
            let advice = match wasm.cpu {
                Cpu::This => "",
                Cpu::Any => ", compiled for any CPU; `wardian prepare` tunes it for this one",
            };
            let version = &wasm.guest.python_version;
            (Health::Ok, format!("CPython {version} runs on WebAssembly{advice}"))
        }
        Ok(outcome) => {
            let why = outcome.error.map_or_else(|| outcome.status.to_string(), |e| e.to_string());
            (Health::Broken, format!("`6 * 7` ended with {why}"))
        }
        Err(error) => (Health::Broken, error.to_string()),
    }
}

fn instances() -> (Health, String) {
    let (health, detail) = match Pool::get(&Guest::built_in().engine) {
        Err(error) => return (Health::Broken, error.to_string()),
        Ok(pool) if pool.scans_pages => (Health::Ok, "pooled, copy-on-write, reset by page scan"),
        Ok(pool) if pool.is_pooled => (
            Health::Limited,
            "pooled, but slower to reset: page scan is off or needs Linux 6.7 or later",
        ),
        Ok(_) => {
            (Health::Limited, "not pooled, so slower: the address space is capped (ulimit -v)")
        }
    };
    (health, detail.into())
}

fn cache() -> (Health, String) {
    match Cache::open().and_then(|cache| tempfile::tempfile_in(cache.folder()).map(|_| cache)) {
        Ok(cache) => (Health::Ok, cache.folder().display().to_string()),
        Err(error) => (
            Health::Limited,
            format!(
                "cannot write to {} ({error}), so a process may have to compile Python when it \
                 starts; WARDIAN_CACHE_DIR names another folder",
                cache::location().unwrap_or_else(|| "a cache".into()).display()
            ),
        ),
    }
}

fn workspace() -> (Health, String) {
    let folder = std::env::temp_dir();
    match PrivateDirectory::create() {
        Ok(_) => (Health::Ok, format!("private directories go in {}", folder.display())),
        Err(error) => (
            Health::Broken,
            format!("code cannot write files: {error}; TMPDIR names another folder"),
        ),
    }
}
