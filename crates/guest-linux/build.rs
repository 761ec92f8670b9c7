//! Compiles the agent as a static program. It has no dependencies, so one call of rustc does.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=agent");
    println!("cargo::rerun-if-changed=src/frame.rs");
    let variable = |name| env::var(name).expect("Cargo sets it");
    let agent = PathBuf::from(variable("OUT_DIR")).join("agent");
    let target = variable("TARGET");
    // An empty agent makes the microVM report that it is unavailable. The rest still works.
    fs::write(&agent, [])?;
    if target.starts_with("x86_64-unknown-linux") {
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.args(["agent/main.rs", "--edition=2024", "--target", &target, "-o"]).arg(&agent);
        rustc.args([
            "-Copt-level=s",
            "-Cpanic=abort",
            "-Cstrip=symbols",
            "-Ctarget-feature=+crt-static",
        ]);
        if !rustc.status()?.success() {
            println!("cargo::warning=no microVM: its agent did not build; it needs a static libc");
            fs::write(&agent, [])?;
        }
    }
    Ok(())
}
