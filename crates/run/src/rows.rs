//! The rows of a map, on their way through one instance after another. `guest-python/shim/rows.c`
//! is the other side.
//!
//! - Assumes: the backend gives each row its own limits.
//! - Does not trust: a row's size and depth, and every result.

use std::mem::replace;
use std::ops::Range;
use std::time::{Duration, Instant};

use wardian_base::units::format_size;
use wardian_data::value::wire::{Reader, WireError, Writer};
use wardian_data::value::{check_objects, object_bytes};
use wardian_data::{Failure, Outcome, Status, Value};

/// What one row of a map gave: its value, or an outcome that always has an `error`.
pub type RowResult = Result<Value, Box<Outcome>>;

/// What an item of `results` takes, whatever it holds.
const BYTES_PER_RESULT: u64 = size_of::<RowResult>() as u64;
/// An item has eight bytes in a frame. A result is held as a `Value`, then as the caller's objects.
const DECODED_PER_BYTE: usize = size_of::<Value>() / 8;

/// In place of the length of a row's names. Its values are then the reason, as text.
const REFUSED: u32 = u32::MAX;
/// The two lengths that each row starts with.
const HEADER: usize = 8;

/// When an instance ends although there are more rows.
#[derive(Clone, Copy, Default)]
pub struct Breaks {
    pub at_failure: bool,
    pub result_bytes: Option<u64>,
    pub time: Option<Duration>,
}

pub struct Rows {
    /// For each row: a header, its names unless they are those of the last, and its values.
    encoded: Writer,
    /// Those of the newest row, and what they take when encoded.
    newest_names: Option<(Vec<String>, usize)>,
    /// Where the names of the last row that has a result are.
    earlier_names: Range<usize>,
    /// Where the first row that has no result starts.
    next: usize,
    waiting: usize,
    limit: u64,
    pub breaks: Breaks,
    /// Of all results so far.
    pub result_bytes: u64,
    instance: Instance,
}

/// What belongs to the current instance.
struct Instance {
    results: Vec<RowResult>,
    result_bytes: u64,
    started: Instant,
    knows_names: bool,
    has_open_row: bool,
    is_over: bool,
}

impl Instance {
    fn new() -> Self {
        let (results, result_bytes, knows_names, has_open_row, is_over) = Default::default();
        Self { results, result_bytes, started: Instant::now(), knows_names, has_open_row, is_over }
    }
}

impl Rows {
    /// `limit` is for the inputs of one row, and for its result.
    pub fn new(limit: u64, breaks: Breaks) -> Self {
        let (newest_names, earlier_names, next, waiting, result_bytes) = Default::default();
        Self {
            encoded: Writer::new(),
            newest_names,
            earlier_names,
            next,
            waiting,
            limit,
            breaks,
            result_bytes,
            instance: Instance::new(),
        }
    }

    pub fn push<'a>(&mut self, variables: impl Iterator<Item = (&'a str, &'a Value)> + Clone) {
        let start = self.encoded.len();
        match self.encode(variables) {
            Ok(()) => self.waiting += 1,
            Err(why) => {
                self.encoded.truncate(start);
                self.refuse(why);
            }
        }
    }

    fn encode<'a>(
        &mut self,
        variables: impl Iterator<Item = (&'a str, &'a Value)> + Clone,
    ) -> Result<(), String> {
        let start = self.encoded.len();
        let encoded = &mut self.encoded;
        let names = variables.clone().map(|(name, _)| name);
        let is_new = !self.newest_names.as_ref().is_some_and(|(all, _)| names.clone().eq(all));
        encoded.encoded(&[0; HEADER]);
        if is_new {
            encoded.tuple(names.clone().count());
            names.clone().for_each(|name| encoded.str(name));
        }
        let middle = encoded.len();
        let new_bytes = encoded.len() - start - HEADER;
        let names_bytes =
            self.newest_names.as_ref().filter(|_| !is_new).map_or(new_bytes, |it| it.1);
        for (name, value) in variables {
            let room = self.limit.saturating_sub((names_bytes + encoded.len() - middle) as u64);
            encoded.value(value, room).map_err(|why| match why {
                WireError::TooLarge => {
                    format!("the row is larger than limits.value, {}", format_size(self.limit))
                }
                other => format!("the input {name:?} {other}"),
            })?;
        }
        encoded.overwrite(start, &header(new_bytes as u32, encoded.len() - middle));
        if is_new {
            self.newest_names = Some((names.map(String::from).collect(), new_bytes));
        }
        Ok(())
    }

    /// Keeps the place of a row that could not be read.
    pub fn refuse(&mut self, why: String) {
        self.encoded.encoded(&header(REFUSED, why.len()));
        self.encoded.encoded(why.as_bytes());
        self.waiting += 1;
    }

    /// How many have no result yet.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn bytes(&self) -> usize {
        self.encoded.len()
    }

    /// Where the next row has its names, or `None` if it was refused, and its values.
    fn next_parts(&self) -> (Option<Range<usize>>, Range<usize>) {
        let lengths = self.encoded.as_bytes()[self.next..].as_chunks().0;
        let start = self.next + HEADER;
        let [names, values] = [lengths[0], lengths[1]].map(u32::from_le_bytes);
        let names = (names != REFUSED).then(|| start..start + names as usize);
        let middle = names.as_ref().map_or(start, |names| names.end);
        (names, middle..middle + values as usize)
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
        self.result_bytes += self.instance.result_bytes;
        std::mem::take(&mut self.instance.results)
    }

    fn clear(&mut self) {
        (self.next, self.newest_names, self.earlier_names) = Default::default();
        self.encoded.truncate(0);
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
                self.finish_row(Err(failed), 2 * (bytes + size_of::<Outcome>()));
            }
            None => match check_objects(frame, self.limit, "limits.value") {
                Ok(()) => {
                    let value = Reader(frame).value(self.limit)?;
                    let times = if value.container_name().is_some() { DECODED_PER_BYTE } else { 1 };
                    let held = (times * frame.len()).max(object_bytes(frame) as usize);
                    self.finish_row(Ok(value), held);
                }
                Err(why) => {
                    let why = format!("the result {why}");
                    let failed = Outcome::failed(Status::Exception, "ValueError", why);
                    self.finish_row(Err(failed.into()), size_of::<Outcome>());
                }
            },
        }
        Ok(())
    }

    fn finish_row(&mut self, result: RowResult, bytes: usize) {
        let (names, values) = self.next_parts();
        if let Some(names) = names.filter(|names| !names.is_empty()) {
            self.earlier_names = names;
        }
        self.next = values.end;
        self.waiting -= 1;
        let Self { instance, breaks, .. } = self;
        instance.result_bytes += BYTES_PER_RESULT + bytes as u64;
        instance.is_over |= (breaks.at_failure && result.is_err())
            || breaks.result_bytes.is_some_and(|most| instance.result_bytes >= most);
        instance.results.push(result);
        instance.has_open_row = false;
    }

    /// The two parts of the next row's frame, unless this instance is to end.
    pub fn open_next(&mut self, now: Instant) -> Option<[&[u8]; 2]> {
        const SAME_NAMES: &[u8] = &[0; 8];
        let is_late = self.breaks.time.is_some_and(|most| now - self.instance.started > most);
        self.instance.is_over |= is_late && !self.instance.results.is_empty();
        while !self.instance.is_over && self.waiting > 0 {
            let (names, values) = self.next_parts();
            let Some(names) = names else {
                let why = String::from_utf8_lossy(&self.encoded.as_bytes()[values]).into_owned();
                self.finish_row(Err(Outcome::invalid(why).into()), 0);
                continue;
            };
            self.instance.has_open_row = true;
            let names = match (names.is_empty(), replace(&mut self.instance.knows_names, true)) {
                (true, true) => SAME_NAMES,
                (true, false) => &self.encoded.as_bytes()[self.earlier_names.clone()],
                (false, _) => &self.encoded.as_bytes()[names],
            };
            return Some([names, &self.encoded.as_bytes()[values]]);
        }
        None
    }
}

/// The policy keeps every row far below 4 GiB.
fn header(names: u32, values: usize) -> [u8; HEADER] {
    (u64::from(names) | (values as u64) << 32).to_le_bytes()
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
    let mut outcome = Outcome::new(status);
    outcome.exit_code = exit_code;
    outcome.error = Some(error);
    outcome.warnings = warnings;
    Box::new(outcome)
}
