//! Runs the recipe, which keeps its own cache outside `target/`.

use std::env;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    for input in ["recipe", "shim", "prelude", "training", "config.site"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed=WARDIAN_NO_SHORTCUTS");
    let python = env::var("WARDIAN_BUILD_PYTHON").unwrap_or_else(|_| "python3".into());
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    // `-B`, because bytecode written beside the recipe would count as a change to it.
    match Command::new(&python).args(["-B", "-m", "recipe", "build"]).arg(out).status() {
        Ok(status) if status.success() => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!(
                "cannot build the Python guest: Python 3.9 or later with pip is needed, but \
                 `{python}` did not start ({error}); WARDIAN_BUILD_PYTHON names another one"
            );
            ExitCode::FAILURE
        }
    }
}
