//! `wardian repl`.

use std::io::{self, IsTerminal};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use wardian::{Cancel, Outcome, Policy, Request, Sandbox, Session, Status, Value};

use super::run::{Relay, print};
use wardian_base::lock::lock;

use crate::args::ReplArgs;
use crate::signals::{Signal, Signals};
use crate::{exit, setup, terminal};

/// Python's own rule for when to prompt for more. It parses in a guest, and runs nothing.
const IS_UNFINISHED: &str = "
import ast, codeop
compiler = codeop.CommandCompiler()
compiler.compiler.flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
compiler(text) is None";

pub fn repl(args: &ReplArgs) -> Result<u8> {
    args.request.prepare_out()?;
    let session = args.sandbox.builder()?.build()?.session()?;
    let mut reader = Reader::new()?;
    let call = CurrentCall::install(&session)?;
    let mut request = args.request.apply(Request::new(""));
    let mut is_first = true;
    loop {
        let cancel = call.next_call();
        let relay = Relay::new(&cancel);
        let mut outcome = session.run_blocking(relay.listen_to(request).cancel_with(&cancel))?;
        relay.finish()?;
        if outcome.result == Some(Value::None) {
            outcome.result_repr = None;
        }
        print(&outcome)?;
        save_files(args, &outcome);
        if outcome.status == Status::Exited || !session.is_open() || (is_first && !outcome.ok()) {
            session.close();
            return Ok(exit::code_for(&outcome));
        }
        is_first = false;
        let Some(code) = reader.next_statement()? else {
            session.close();
            return Ok(exit::OK);
        };
        request = Request::new(code).caller(setup::caller());
    }
}

fn save_files(args: &ReplArgs, outcome: &Outcome) {
    if let Some(out) = args.request.out.as_ref().filter(|_| !outcome.rolled_back)
        && let Err(error) = outcome.save_files(out)
    {
        terminal::note(&error.to_string());
    }
}

struct Reader {
    editor: DefaultEditor,
    history: Option<PathBuf>,
    parser: Sandbox,
}

impl Reader {
    fn new() -> Result<Self> {
        let mut editor = DefaultEditor::new()?;
        let history = history_file().filter(|_| io::stdin().is_terminal());
        if let Some(history) = &history {
            // There is none the first time.
            let _ = editor.load_history(history);
            terminal::note("Ctrl-C undoes a running statement, and Ctrl-D leaves");
        }
        Ok(Self { editor, history, parser: Sandbox::new(Policy::default())? })
    }

    fn next_statement(&mut self) -> Result<Option<String>> {
        let mut text = String::new();
        loop {
            match self.editor.readline(if text.is_empty() { ">>> " } else { "... " }) {
                Ok(line) if text.is_empty() && line.trim().is_empty() => continue,
                Ok(line) => text += &line,
                Err(ReadlineError::Interrupted) => {
                    text.clear();
                    continue;
                }
                Err(ReadlineError::Eof) => return Ok(Some(text).filter(|text| !text.is_empty())),
                Err(other) => return Err(other.into()),
            }
            let asked =
                self.parser.run_blocking(Request::new(IS_UNFINISHED).input("text", &*text))?;
            if asked.result != Some(Value::Bool(true)) {
                self.remember(text.trim_end())?;
                return Ok(Some(text));
            }
            text.push('\n');
        }
    }

    fn remember(&mut self, statement: &str) -> Result<()> {
        self.editor.add_history_entry(statement)?;
        if let Some(Err(error)) =
            self.history.as_ref().map(|history| self.editor.append_history(history))
        {
            terminal::note(&format!("warning: cannot save the history: {error}"));
            self.history = None;
        }
        Ok(())
    }
}

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let folder =
        state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("wardian");
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    Some(folder.join("history"))
}

/// Here Ctrl-C stops only the statement that is running.
struct CurrentCall(Arc<Mutex<Cancel>>);

impl CurrentCall {
    fn install(session: &Session) -> io::Result<Self> {
        let current = Arc::new(Mutex::new(Cancel::new()));
        let session = session.clone();
        let call = Self(current.clone());
        let cancel = move || lock(&current).cancel();
        Signals::handle_on_a_thread(async move |mut signals| {
            while signals.next().await == Signal::Interrupt {
                cancel();
            }
            cancel();
            session.close_when_idle().await;
            std::process::exit(exit::INTERRUPTED.into())
        })?;
        Ok(call)
    }

    fn next_call(&self) -> Cancel {
        let cancel = Cancel::new();
        *lock(&self.0) = cancel.clone();
        cancel
    }
}
