//! `wardian batch`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wardian::{InvalidRequest, Policy, Request};

use crate::args::BatchArgs;
use crate::exit::{self, Usage};
use crate::interrupt::Interrupt;
use crate::lines::{self, Line, Reader};
use crate::{setup, terminal};

pub fn batch(args: BatchArgs) -> Result<u8> {
    let (input, size) = open(args.requests.as_deref())?;
    args.request.prepare_out()?;
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get).min(256);
    let jobs = args.jobs.map_or_else(cores, usize::from);
    let sandbox = args.sandbox.builder()?.concurrency(jobs).build()?;
    let interrupt = Interrupt::install()?;
    let progress = progress_bar(size);
    let reader = Reader::new(progress.wrap_read(input), longest_line(sandbox.policy()));

    let (cancel, bar) = (interrupt.cancel.clone(), progress.clone());
    let (answered, not_ok) = (AtomicU64::new(0), AtomicU64::new(0));
    let lost_a_file = Arc::new(AtomicBool::new(false));
    let was_file_lost = lost_a_file.clone();
    let answer = move |Line { number, text }| {
        let request = text.map_err(InvalidRequest::new).and_then(|text| Request::from_json(&text));
        let mut outcome = match request {
            Ok(request) => {
                sandbox.run_blocking(args.request.apply(request).cancel_with(&cancel))?
            }
            Err(mut invalid) => {
                invalid.message = format!("line {number}: {}", invalid.message);
                invalid.caller = Some(setup::caller().into());
                sandbox.reject(invalid)?
            }
        };
        // One guest's choice of names must not end the batch.
        if let Some(out) = args.request.out.as_ref().filter(|_| !outcome.files.is_empty())
            && let Err(error) = outcome.save_files(out.join(number.to_string()))
        {
            terminal::note(&format!("line {number}: {error}"));
            outcome.warnings.push("some files could not be saved".into());
            was_file_lost.store(true, Ordering::Relaxed);
        }
        if !bar.is_hidden() {
            let count = |total: &AtomicU64, step| total.fetch_add(step, Ordering::Relaxed) + step;
            let (answered, not_ok) =
                (count(&answered, 1), count(&not_ok, u64::from(!outcome.ok())));
            bar.set_message(format!("{answered} done, {not_ok} not ok"));
        }
        Ok(serde_json::to_vec(&outcome)?)
    };
    let answer = Arc::new(answer);
    let start = move |line| {
        let answer = answer.clone();
        move || answer(line)
    };
    let finished = lines::answer_all(reader, terminal::stdout(), jobs, &interrupt, start);
    progress.abandon();
    finished?;
    anyhow::ensure!(!lost_a_file.load(Ordering::Relaxed), "some files could not be saved");
    Ok(if interrupt.cancel.is_cancelled() { exit::INTERRUPTED } else { exit::OK })
}

/// The input, and its size if that is known.
pub fn open(path: Option<&Path>) -> Result<(Box<dyn BufRead + Send>, Option<u64>), Usage> {
    let Some(path) = path.filter(|path| *path != "-") else {
        return Ok((Box::new(BufReader::new(io::stdin())), None));
    };
    let opened = File::open(path).and_then(|file| match file.metadata()? {
        found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        found => Ok((file, found.is_file().then_some(found.len()))),
    });
    let (file, size) =
        opened.map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))?;
    Ok((Box::new(BufReader::new(file)), size))
}

/// Room for the largest source, inputs and files, with JSON's escapes and base64.
pub fn longest_line(policy: &Policy) -> u64 {
    6 * policy.limits.source + 2 * (policy.limits.value + policy.workspace.size)
}

/// Hidden when the outcomes go to the terminal too, since it would be drawn among them.
fn progress_bar(size: Option<u64>) -> ProgressBar {
    if !io::stderr().is_terminal() || io::stdout().is_terminal() {
        return ProgressBar::hidden();
    }
    let (bar, template) = match size {
        Some(size) => (ProgressBar::new(size), "{wide_bar} {msg} ({eta} left)"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_finish(ProgressFinish::Abandon)
}
