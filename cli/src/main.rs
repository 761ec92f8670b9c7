//! The `wardian` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    // Through any link, such as one on `PATH` to an unpacked archive.
    if let Ok(program) = std::env::current_exe().and_then(std::fs::canonicalize)
        && let Some(folder) = program.parent()
    {
        wardian::packaging::register_shipped(folder, &program);
    }
    wardian_cli::main(std::env::args_os()).into()
}
