//! `wardian eval`, `run` and `shell`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rustix::fs::FileType;
use wardian::{Cancel, Failure, Outcome, Request, Status, Stream};
use wardian_base::lock::lock_while_blocking;

use crate::args::{EvalArgs, RunArgs, ShellArgs, SingleRunArgs};
use crate::exit::{self, Usage};
use crate::interrupt::Interrupt;
use crate::setup;
use crate::terminal::{self, Safe};

pub fn eval(args: EvalArgs) -> Result<u8> {
    let code = args.expr.trim_start();
    run(Request::new(code), &args.single, false, &args.expr[..args.expr.len() - code.len()])
}

pub fn script(args: RunArgs) -> Result<u8> {
    let request = match (args.code, args.script) {
        (None, Some(path)) => read_script(&path, args.single.sandbox.policy()?.limits.source)?,
        (code, _) => Request::new(code.unwrap_or_default()),
    };
    let request = request.args(args.args);
    run(if args.single.json { request } else { request.without_result() }, &args.single, false, "")
}

pub fn shell(mut args: ShellArgs) -> Result<u8> {
    args.single.sandbox.policy.get_or_insert("shell".into());
    run(Request::shell(args.command).args(args.args), &args.single, true, "")
}

fn read_script(path: &Path, most_characters: u64) -> Result<Request, Usage> {
    let read = |input: &mut dyn Read| {
        // Enough to be refused as too long, however it is encoded.
        let mut bytes = Vec::new();
        input.take(most_characters * 4 + 4).read_to_end(&mut bytes)?;
        Ok(Request::from_source_file(bytes))
    };
    let request: io::Result<_> = if path == "-" {
        read(&mut io::stdin())
    } else {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        File::open(path).and_then(|mut file| Ok(read(&mut file)?.script_name(name)))
    };
    request.map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))
}

/// `indent` is the white space that was taken from before the code.
fn run(request: Request, args: &SingleRunArgs, needs_vm: bool, indent: &str) -> Result<u8> {
    args.request.prepare_out()?;
    let sandbox = args.sandbox.builder()?.build()?;
    let policy = sandbox.policy();
    if needs_vm && policy.microvm.enabled && !policy.processes.has_unix() {
        sandbox.prepare_microvm(setup::progress())?;
    }
    let interrupt = Interrupt::install()?;
    let _busy = interrupt.busy();
    let _runtime = interrupt.runtime.enter();
    let request = args
        .request
        .apply(request)
        .stdin_from(tokio::io::stdin())
        .stdin_size(stdin_size())
        .cancel_with(&interrupt.cancel);
    let outcome = if args.json {
        let mut outcome = sandbox.run_blocking(request)?;
        if let Some(Failure { line: Some(line), column: Some(column), .. }) = &mut outcome.error {
            let on_its_line = indent.chars().rev().take_while(|it| *it != '\n' && *line == 1);
            *column = column.saturating_add(on_its_line.count() as u32);
            *line = line.saturating_add(indent.matches('\n').count() as u32);
        }
        writeln!(terminal::stdout(), "{}", serde_json::to_string(&outcome)?)?;
        outcome
    } else {
        let relay = Relay::new(&interrupt.cancel);
        let outcome = sandbox.run_blocking(relay.listen_to(request))?;
        relay.finish()?;
        print(&outcome)?;
        outcome
    };
    args.request.out.as_ref().map(|out| outcome.save_files(out)).transpose()?;
    Ok(exit::code_for(&outcome))
}

fn stdin_size() -> Option<u64> {
    let found = rustix::fs::fstat(io::stdin()).ok()?;
    FileType::from_raw_mode(found.st_mode).is_file().then_some(found.st_size as u64)
}

/// Prints what a person wants to know beyond the program's own output.
pub fn print(outcome: &Outcome) -> io::Result<()> {
    if let Some(repr) = &outcome.result_repr {
        writeln!(terminal::stdout(), "{repr}")?;
    }
    if let Some(error) = &outcome.error {
        terminal::stderr().write_all(error.traceback.as_bytes())?;
        if outcome.status != Status::Exception || error.traceback.is_empty() {
            terminal::note(&error.to_string());
        }
    }
    for warning in &outcome.warnings {
        terminal::note(&format!("warning: {warning}"));
    }
    Ok(())
}

/// Copies a run's output to ours as it comes, and stops the run if that fails.
pub struct Relay {
    outputs: Arc<Mutex<Option<Outputs>>>,
    cancel: Cancel,
}

struct Outputs {
    stdout: Safe<io::Stdout>,
    stderr: Safe<io::Stderr>,
    written: io::Result<()>,
}

impl Relay {
    pub fn new(cancel: &Cancel) -> Self {
        let outputs =
            Outputs { stdout: terminal::stdout(), stderr: terminal::stderr(), written: Ok(()) };
        Self { outputs: Arc::new(Mutex::new(Some(outputs))), cancel: cancel.clone() }
    }

    pub fn listen_to(&self, request: Request) -> Request {
        let outputs = self.outputs.clone();
        let cancel = self.cancel.clone();
        request.on_output(move |stream, bytes| {
            let mut outputs = lock_while_blocking(&outputs);
            let Some(outputs) = outputs.as_mut() else { return };
            let to: &mut dyn Write = match stream {
                Stream::Stdout => &mut outputs.stdout,
                Stream::Stderr => &mut outputs.stderr,
            };
            if let Err(error) = to.write_all(bytes).and_then(|()| to.flush()) {
                outputs.written = Err(error);
                cancel.cancel();
            }
        })
    }

    pub fn finish(self) -> io::Result<()> {
        let outputs = lock_while_blocking(&self.outputs).take();
        outputs.map_or(Ok(()), |outputs| outputs.written)
    }
}
