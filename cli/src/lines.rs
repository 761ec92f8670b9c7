//! Answers the lines of a stream on several threads, in order and in constant memory.
//!
//! - Assumes: `start` returns quickly.
//! - Does not trust: a line's length and encoding, and that the input ends.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Condvar, Mutex, mpsc};

use anyhow::{Context, Result};
use wardian_base::in_order::InOrder;
use wardian_base::lock::lock_while_blocking;

use crate::interrupt::Interrupt;

// How far the other threads may get ahead of a slow line.
const MOST_WAITING_ANSWERS: usize = 4096;
const MOST_WAITING_BYTES: usize = 32 << 20;

pub struct Line {
    /// Counted from 1, blank lines included.
    pub number: u64,
    /// The error says why the line was not read.
    pub text: Result<Vec<u8>, String>,
}

pub struct Reader<R> {
    input: R,
    longest: u64,
    lines: u64,
    requests: u64,
    is_finished: bool,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R, longest: u64) -> Self {
        Self { input, longest, lines: 0, requests: 0, is_finished: false }
    }

    /// The next line that is not blank, after its place in the order.
    pub fn next(&mut self) -> io::Result<Option<(u64, Line)>> {
        while !self.is_finished {
            let mut text = Vec::new();
            let read = (&mut self.input).take(self.longest + 1).read_until(b'\n', &mut text);
            self.is_finished = text.is_empty();
            self.lines += 1;
            let text = if let Err(error) = read {
                if error.kind() != io::ErrorKind::UnexpectedEof {
                    return Err(error);
                }
                self.is_finished = true;
                Err(error.to_string())
            } else if text.len() as u64 > self.longest && !text.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
                Err(format!(
                    "it is longer than the {} bytes that the policy could accept",
                    self.longest
                ))
            } else if is_blank(&text) {
                continue;
            } else if text.contains(&0) {
                Err("it has NUL bytes; if the file is UTF-16, save it as UTF-8".into())
            } else {
                Ok(text)
            };
            self.requests += 1;
            return Ok(Some((self.requests - 1, Line { number: self.lines, text })));
        }
        Ok(None)
    }
}

fn is_blank(line: &[u8]) -> bool {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii().is_empty()
}

struct Ordered<W> {
    output: W,
    answers: InOrder<Vec<u8>>,
    waiting_bytes: usize,
}

impl<W: Write> Ordered<W> {
    fn put(&mut self, place: u64, answer: Vec<u8>) -> io::Result<()> {
        self.waiting_bytes += answer.len();
        for mut answer in self.answers.put(place, answer) {
            self.waiting_bytes -= answer.len();
            answer.push(b'\n');
            self.output.write_all(&answer)?;
        }
        self.output.flush()
    }

    fn is_full(&self) -> bool {
        self.answers.waiting() >= MOST_WAITING_ANSWERS || self.waiting_bytes >= MOST_WAITING_BYTES
    }
}

struct Shared<R, W, F> {
    reader: Mutex<Reader<R>>,
    ordered: Mutex<Ordered<W>>,
    has_room: Condvar,
    interrupt: Interrupt,
    start: F,
}

/// Returns when every line has its answer, or at the first failure, even if the input stays open.
///
/// `start` gets the lines in their order, and returns the slow part of the work.
pub fn answer_all<Finish: FnOnce() -> Result<Vec<u8>>>(
    reader: Reader<impl BufRead + Send + 'static>,
    output: impl Write + Send + 'static,
    threads: usize,
    interrupt: &Interrupt,
    start: impl Fn(Line) -> Finish + Send + Sync + 'static,
) -> Result<()> {
    let shared = Arc::new(Shared {
        reader: Mutex::new(reader),
        ordered: Mutex::new(Ordered { output, answers: InOrder::default(), waiting_bytes: 0 }),
        has_room: Condvar::new(),
        interrupt: interrupt.clone(),
        start,
    });
    let (report, reports) = mpsc::channel();
    for _ in 0..threads {
        let shared = shared.clone();
        let report = report.clone();
        std::thread::Builder::new().spawn(move || {
            let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| shared.work()));
            report.send(worked.unwrap_or_else(|_| Err(anyhow::anyhow!("a worker panicked"))))
        })?;
    }
    reports.iter().take(threads).collect::<Result<()>>().inspect_err(|_| interrupt.stop_all())
}

impl<R: BufRead, W: Write, Finish: FnOnce() -> Result<Vec<u8>>, F: Fn(Line) -> Finish>
    Shared<R, W, F>
{
    fn work(&self) -> Result<()> {
        loop {
            drop(
                self.has_room
                    .wait_while(lock_while_blocking(&self.ordered), |ordered| ordered.is_full()),
            );
            let mut reader = lock_while_blocking(&self.reader);
            let next = reader.next().context("cannot read the input")?;
            let Some((place, line)) = next else { return Ok(()) };
            let _busy = self.interrupt.busy();
            if self.interrupt.cancel.is_cancelled() {
                return Ok(());
            }
            let finish = (self.start)(line);
            drop(reader);
            let answer = finish()?;
            let mut ordered = lock_while_blocking(&self.ordered);
            let was_full = ordered.is_full();
            ordered.put(place, answer)?;
            if was_full {
                self.has_room.notify_all();
            }
        }
    }
}
