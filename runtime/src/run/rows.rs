//! The rows of a map, on their way through one instance after another. `guest-python/shim/rows.c`
//! is the other side.
//!
//! - Assumes: the backend gives each row its own limits.
//! - Does not trust: a row's size and depth, and every result.

use std::time::{Duration, Instant};

use crate::base::units::format_size;
use crate::data::value::wire::{Reader, WireError, Writer};
use crate::data::{Failure, Outcome, Status, Value};

/// What one row of a map gave: its value, or an outcome that always has an `error`.
pub type RowResult = Result<Value, Box<Outcome>>;

/// What an item of `results` takes, whatever it holds.
const BYTES_PER_RESULT: u64 = size_of::<RowResult>() as u64;

enum Row {
    /// Its names in `shapes`, and its values in `values`.
    Encoded {
        shape: usize,
        start: usize,
        end: usize,
    },
    Refused(Box<str>),
}

/// When an instance ends although there are more rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Breaks {
    pub at_failure: bool,
    pub result_bytes: Option<u64>,
    pub time: Option<Duration>,
}

pub(crate) struct Rows {
    rows: Vec<Row>,
    shapes: Vec<Vec<u8>>,
    shape_bytes: usize,
    values: Writer,
    names: Writer,
    limit: u64,
    breaks: Breaks,
    /// The first that has no result.
    next: usize,
    instance: Instance,
}

/// What belongs to the current instance.
struct Instance {
    results: Vec<RowResult>,
    result_bytes: u64,
    started: Instant,
    known_shape: Option<usize>,
    has_open_row: bool,
    is_over: bool,
}

impl Instance {
    fn new() -> Self {
        let (results, result_bytes, known_shape, has_open_row, is_over) = Default::default();
        Self { results, result_bytes, started: Instant::now(), known_shape, has_open_row, is_over }
    }
}

impl Rows {
    /// `limit` is for the inputs of one row, and for its result.
    pub fn new(limit: u64, breaks: Breaks) -> Self {
        let (rows, shapes, shape_bytes, next) = Default::default();
        let (values, names, instance) = (Writer::new(), Writer::new(), Instance::new());
        Self { rows, shapes, shape_bytes, values, names, limit, breaks, next, instance }
    }

    pub fn push<'a>(&mut self, variables: impl ExactSizeIterator<Item = (&'a str, &'a Value)>) {
        let start = self.values.len();
        self.names.truncate(0);
        self.names.tuple(variables.len());
        for (name, value) in variables {
            self.names.str(name);
            let used = self.values.len() - start + self.names.len();
            if let Err(why) = self.values.value(value, self.limit.saturating_sub(used as u64)) {
                self.values.truncate(start);
                return self.refuse(match why {
                    WireError::TooLarge => {
                        format!("the row is larger than limits.value, {}", format_size(self.limit))
                    }
                    other => format!("the input {name:?} {other}"),
                });
            }
        }
        if self.shapes.last().is_none_or(|last| last != self.names.as_bytes()) {
            self.shape_bytes += self.names.len();
            self.shapes.push(self.names.as_bytes().into());
        }
        self.rows.push(Row::Encoded {
            shape: self.shapes.len() - 1,
            start,
            end: self.values.len(),
        });
    }

    /// Keeps the place of a row that could not be read.
    pub fn refuse(&mut self, why: String) {
        self.rows.push(Row::Refused(why.into()));
    }

    /// How many have no result yet.
    pub fn waiting(&self) -> usize {
        self.rows.len() - self.next
    }

    pub fn bytes(&self) -> usize {
        self.values.len() + self.shape_bytes
    }

    pub fn begin_instance(&mut self) {
        self.instance = Instance::new();
    }

    /// Gives the instance's results, of which there is at least one. `ended` is how it ended, which
    /// is the result of the row that it was at.
    pub fn end_instance(&mut self, ended: Outcome, may_repeat: bool) -> Vec<RowResult> {
        let Instance { results, has_open_row, .. } = &self.instance;
        // What the earlier rows left may be to blame, so it gets an instance of its own.
        let is_repeated = may_repeat && ended.status == Status::OutOfMemory;
        if (*has_open_row && !is_repeated) || results.is_empty() {
            self.finish_row(Err(as_failure(ended)), 0);
        }
        if self.waiting() == 0 {
            self.clear();
        }
        std::mem::take(&mut self.instance.results)
    }

    fn clear(&mut self) {
        (self.next, self.shape_bytes) = (0, 0);
        self.rows.clear();
        self.shapes.clear();
        self.values.truncate(0);
    }

    /// Whether the guest has been given a row, and owes its result.
    pub fn has_open_row(&self) -> bool {
        self.instance.has_open_row
    }

    /// Ends the open row with the guest's reply, or else with the value in `frame`.
    pub fn answer(&mut self, reply: Option<Outcome>, frame: &[u8]) -> Result<(), WireError> {
        match reply {
            Some(outcome) => {
                let failed = as_failure(outcome);
                let texts =
                    failed.error.iter().flat_map(|it| [&it.type_name, &it.message, &it.traceback]);
                let bytes: usize = texts.chain(&failed.warnings).map(String::len).sum();
                self.finish_row(Err(failed), bytes + size_of::<Outcome>());
            }
            None => self.finish_row(Ok(Reader(frame).value(self.limit)?), frame.len()),
        }
        Ok(())
    }

    fn finish_row(&mut self, result: RowResult, bytes: usize) {
        let Self { instance, breaks, .. } = self;
        instance.result_bytes += BYTES_PER_RESULT + bytes as u64;
        instance.is_over |= (breaks.at_failure && result.is_err())
            || breaks.result_bytes.is_some_and(|most| instance.result_bytes >= most);
        instance.results.push(result);
        instance.has_open_row = false;
        self.next += 1;
    }

    /// The two parts of the next row's frame, unless this instance is to end.
    pub fn open_next(&mut self, now: Instant) -> Option<[&[u8]; 2]> {
        const SAME_NAMES: &[u8] = &[0; 8];
        let is_late = self.breaks.time.is_some_and(|most| now - self.instance.started > most);
        self.instance.is_over |= is_late && !self.instance.results.is_empty();
        while !self.instance.is_over {
            match self.rows.get(self.next)? {
                Row::Refused(why) => self.finish_row(Err(Outcome::invalid(&**why).into()), 0),
                &Row::Encoded { shape, start, end } => {
                    self.instance.has_open_row = true;
                    let is_known = self.instance.known_shape.replace(shape) == Some(shape);
                    let names = if is_known { SAME_NAMES } else { &self.shapes[shape] };
                    return Some([names, &self.values.as_bytes()[start..end]]);
                }
            }
        }
        None
    }
}

/// The output and the files are those of all the instance's rows, so none gets them.
fn as_failure(ended: Outcome) -> Box<Outcome> {
    let Outcome { mut status, exit_code, error, warnings, .. } = ended;
    let error = error.unwrap_or_else(|| match exit_code {
        Some(code) => Failure::new("SystemExit", format!("the code exited with {code}")),
        None => {
            status = Status::Crashed;
            Failure::new("Crash", "the interpreter crashed: it gave no result for this row")
        }
    });
    Box::new(Outcome { exit_code, error: Some(error), warnings, ..Outcome::new(status) })
}
