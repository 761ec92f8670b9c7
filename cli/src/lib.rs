//! The `wardian` command, as a library so that the Python package can ship it too.
//!
//! - Assumes: whoever runs it is the operator.
//! - Does not trust: code, requests, a model's answers, and all that a guest prints.

#![forbid(unsafe_code)]

mod args;
mod chat;
mod commands;
mod exit;
mod interrupt;
mod lines;
mod option_flags;
mod runtime;
mod setup;
mod signals;
mod terminal;

use std::ffi::OsString;
use std::io::Write;

use args::{Cli, Command};
use clap::{CommandFactory, Parser};

/// Runs the command line in `args`, which starts with the program's name, and gives its exit code.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { exit::USAGE } else { exit::OK };
        }
    };
    let finished = match cli.command {
        Command::Eval(args) => commands::run::eval(args),
        Command::Run(args) => commands::run::script(args),
        Command::Batch(args) => commands::batch::batch(args),
        Command::Map(args) => commands::map::map(args),
        Command::Judge(args) => commands::judge::judge(&args),
        Command::Shell(args) => commands::run::shell(args),
        Command::Repl(args) => commands::repl::repl(&args),
        Command::Tools(args) => commands::tools::tools(&args),
        Command::Call(args) => commands::tools::call(&args),
        Command::Mcp(args) => commands::mcp::mcp(&args),
        Command::Serve(args) => commands::serve::serve(&args),
        Command::Agent(args) => commands::agent::agent(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wardian", &mut script);
            terminal::stdout().write_all(&script).map(|()| exit::OK).map_err(Into::into)
        }
        Command::Prepare(args) => commands::prepare::prepare(args),
        Command::Doctor(args) => commands::prepare::doctor(&args),
        Command::Policy(command) => commands::policy::policy(&command),
        Command::State(command) => commands::state::state(&command),
        Command::Licenses => commands::licenses::licenses(),
    };
    finished.unwrap_or_else(|error| exit::report(&error))
}
