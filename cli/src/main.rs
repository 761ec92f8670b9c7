//! The `wardian` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    wardian_cli::main(std::env::args_os()).into()
}
