//! What the commands that answer a file line by line have in common.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wardian::judging::ArrayAsLines;
use wardian::{Cancel, Policy, Sandbox};

use crate::args::SandboxArgs;
use crate::exit::{self, Usage};
use crate::interrupt::Interrupt;
use crate::lines::{self, Line, Reader};
use crate::terminal;

pub struct Input {
    pub bytes: Box<dyn BufRead + Send>,
    /// If it is known.
    pub size: Option<u64>,
}

impl Input {
    pub fn open(path: Option<&Path>) -> Result<Self, Usage> {
        let Some(path) = path.filter(|path| *path != "-") else {
            return Ok(Self { bytes: Box::new(BufReader::new(io::stdin())), size: None });
        };
        let opened = File::open(path).and_then(|file| match file.metadata()? {
            found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            found => Ok((file, found.is_file().then_some(found.len()))),
        });
        let (file, size) =
            opened.map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))?;
        Ok(Self { bytes: Box::new(BufReader::new(file)), size })
    }

    /// Hidden when the answers go to the terminal too, since it would be drawn among them.
    pub fn progress_bar(&self) -> ProgressBar {
        if !io::stderr().is_terminal() || io::stdout().is_terminal() {
            return ProgressBar::hidden();
        }
        let (bar, template) = match self.size {
            Some(size) => (ProgressBar::new(size), "{wide_bar} {msg} ({eta} left)"),
            None => (ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        bar.with_style(style).with_finish(ProgressFinish::Abandon)
    }

    /// The lines of JSONL, or the items of one array.
    pub fn json_lines(
        self,
        progress: &ProgressBar,
        longest: u64,
    ) -> Reader<impl BufRead + Send + use<>> {
        Reader::new(BufReader::new(ArrayAsLines::new(progress.wrap_read(self.bytes))), longest)
    }
}

/// Room for the largest source, inputs and files, with JSON's escapes and base64.
pub fn longest_line(policy: &Policy) -> u64 {
    6 * policy.limits.source + 2 * (policy.limits.value + policy.workspace.size)
}

/// Prints an answer to each line, from all the cores, and gives the exit code. `answer` also says
/// whether the line went well, and `otherwise` is the progress bar's word for those that did not.
pub fn answer_in_parallel(
    input: Input,
    (sandbox, jobs): (&SandboxArgs, Option<u16>),
    otherwise: &'static str,
    answer: impl Fn(&Sandbox, &Cancel, Line) -> Result<(Vec<u8>, bool)> + Send + Sync + 'static,
) -> Result<u8> {
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get).min(256);
    let jobs = jobs.map_or_else(cores, usize::from);
    let sandbox = sandbox.builder()?.concurrency(jobs).build()?;
    let interrupt = Interrupt::install()?;
    let progress = input.progress_bar();
    let reader = input.json_lines(&progress, longest_line(sandbox.policy()));

    let cancel = interrupt.cancel.clone();
    let bar = progress.clone();
    let answered = AtomicU64::new(0);
    let failed = AtomicU64::new(0);
    let answer = Arc::new(move |line| {
        let (json, went_well) = answer(&sandbox, &cancel, line)?;
        if !bar.is_hidden() {
            let count = |total: &AtomicU64, step| total.fetch_add(step, Ordering::Relaxed) + step;
            let answered = count(&answered, 1);
            let failed = count(&failed, u64::from(!went_well));
            bar.set_message(format!("{answered} done, {failed} {otherwise}"));
        }
        Ok(json)
    });
    let start = move |line| {
        let answer = answer.clone();
        move || answer(line)
    };
    let finished = lines::answer_all(reader, terminal::stdout(), jobs, &interrupt, start);
    progress.abandon();
    finished.map(|()| if interrupt.cancel.is_cancelled() { exit::INTERRUPTED } else { exit::OK })
}
