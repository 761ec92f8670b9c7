//! One piece of code over many rows.
//!
//! - Assumes: the rows are one caller's, since they share an interpreter.
//! - Does not trust: that a row ends, or that the rows do.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::shared::Sandbox;
use wardian_base::executor::block_on;
use wardian_base::lock::lock;
use wardian_base::units::format_size;
use wardian_base::{Error, Result};
use wardian_data::{Language, Policy, Request, Status, Value};
use wardian_run::{Breaks, RowResult, Rows, Work};

// A lazy map reads this far ahead. An instance then costs each row a fiftieth of a microsecond.
const ROWS_AHEAD: usize = 8192;
const BYTES_AHEAD: usize = 4 << 20;
/// Slow rows are handed over this often.
const LONGEST_SILENCE: Duration = Duration::from_millis(250);

/// All the results of an eager map may take this for each row, and `limits.memory` more.
const RESULT_BYTES_PER_ROW: u64 = 1024;

/// How far a map reads ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// It takes all rows before it runs any.
    Eager,
    /// It holds a bounded number of rows and results, and no instance between its runs.
    Lazy,
}

/// A map under way, for rows that come one by one. Each [`run`](Self::run) gives the next results.
pub struct Mapper {
    sandbox: Sandbox,
    request: Request,
    rows: Arc<Mutex<Rows>>,
    /// If the code can read no variable but these.
    words: Option<Vec<String>>,
    pace: Pace,
    done: u64,
    is_cancelled: bool,
}

impl Mapper {
    /// With no rows yet.
    pub fn new(sandbox: &Sandbox, request: Request, pace: Pace) -> Self {
        let is_lazy = pace == Pace::Lazy;
        let breaks = Breaks {
            at_failure: false,
            result_bytes: is_lazy.then_some(BYTES_AHEAD as u64),
            // With a seed, the clock must not decide which random numbers a row gets.
            time: (is_lazy && request.options.seed.is_none()).then_some(LONGEST_SILENCE),
        };
        Self {
            sandbox: sandbox.clone(),
            rows: Arc::new(Mutex::new(Rows::new(sandbox.policy().limits.value, breaks))),
            words: readable_names(sandbox.policy(), &request),
            request,
            pace,
            done: 0,
            is_cancelled: false,
        }
    }

    /// Has a run end with the first row that fails.
    pub fn stop_at_failure(&mut self) {
        lock(&self.rows).breaks.at_failure = true;
    }

    /// False for a variable that the code cannot read, and that a row may leave out.
    pub fn needs(&self, name: &str) -> bool {
        self.words.as_ref().is_none_or(|words| words.iter().any(|word| word == name))
    }

    /// Adds a row, and says whether there is room for another.
    pub fn push(&mut self, variables: &[(impl AsRef<str>, Value)]) -> bool {
        self.add(|rows| rows.push(variables.iter().map(|(name, value)| (name.as_ref(), value))))
    }

    /// Likewise, for a row that could not be read. `why` becomes its error.
    pub fn refuse(&mut self, why: String) -> bool {
        self.add(|rows| rows.refuse(why))
    }

    fn add(&mut self, add: impl FnOnce(&mut Rows)) -> bool {
        let mut rows = lock(&self.rows);
        add(&mut rows);
        self.pace == Pace::Eager || (rows.waiting() < ROWS_AHEAD && rows.bytes() < BYTES_AHEAD)
    }

    /// Whether any row has no result yet.
    pub fn has_rows(&self) -> bool {
        !self.is_cancelled && lock(&self.rows).waiting() > 0
    }

    /// Runs one instance, for as many rows as it lasts.
    pub async fn run(&mut self) -> Result<Vec<RowResult>> {
        if self.request.program.code.language != Language::Python {
            return Err(Error::config("only Python can be mapped over rows"));
        }
        let mut request = self.request.again();
        // Otherwise every instance would repeat the same random numbers.
        if let Some(seed) = &mut request.options.seed {
            *seed ^= self.done.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        if self.pace == Pace::Eager {
            self.bound_results()?;
        }
        lock(&self.rows).begin_instance();
        let rows = self.rows.clone();
        let ended = self.sandbox.start_work(request, |script| Work::Map(script, rows)).await?;
        // A host function must not be called twice for one row.
        let may_repeat = self.sandbox.0.bindings.bound.is_empty();
        let results = lock(&self.rows).end_instance(ended, may_repeat);
        let last = results.last().and_then(|last| last.as_ref().err());
        self.is_cancelled = last.is_some_and(|failed| failed.status == Status::Cancelled);
        self.done += results.len() as u64;
        Ok(results)
    }

    /// Makes the next instance end when the results are too large, and refuses to go on then.
    fn bound_results(&self) -> Result<()> {
        let mut rows = lock(&self.rows);
        let for_rows = RESULT_BYTES_PER_ROW * (self.done + rows.waiting() as u64);
        let most = self.sandbox.policy().limits.memory.saturating_add(for_rows);
        rows.breaks.result_bytes = most.checked_sub(rows.result_bytes).filter(|room| *room > 0);
        rows.breaks.result_bytes.map(drop).ok_or_else(|| {
            Error::config(format!(
                "the results of the first {} rows take over {}; use imap, or raise limits.memory",
                self.done,
                format_size(most)
            ))
        })
    }

    fn fill<Row, Name>(&mut self, rows: impl Iterator<Item = Row>)
    where
        Row: IntoIterator<Item = (Name, Value)>,
        Name: AsRef<str>,
    {
        let mut variables = Vec::new();
        for row in rows {
            variables.clear();
            variables.extend(row.into_iter().filter(|(name, _)| self.needs(name.as_ref())));
            if !self.push(&variables) {
                break;
            }
        }
    }
}

/// Under a policy like `formula`, a short expression has to write out each variable that it reads.
fn readable_names(policy: &Policy, request: &Request) -> Option<Vec<String>> {
    const MOST_WORDS: usize = 64;
    let checks = &policy.checks;
    let is_denied = |name: &&str| checks.deny_names.iter().any(|denied| denied == name);
    let is_closed = ["eval", "exec", "globals", "locals", "vars"].iter().all(is_denied)
        && checks.allow_imports.as_ref().is_some_and(Vec::is_empty);
    // Python folds other letters into these, so that a name need not be written as it is.
    let source = str::from_utf8(request.program.code.source.as_bytes())
        .ok()
        .filter(|it| is_closed && it.is_ascii())?;
    let words = source.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    let words: BTreeSet<_> = words.filter(|word| !word.is_empty()).collect();
    let lists_variables = ["dir", "f_globals", "f_locals"].iter().any(|word| words.contains(word));
    (words.len() <= MOST_WORDS && !lists_variables)
        .then(|| words.into_iter().map(String::from).collect())
}

impl Sandbox {
    /// Runs a request once for each row, all in one fresh instance.
    ///
    /// Each row has its own variables and its own limits. Rows share modules and files, so they
    /// should be one caller's. A row that ends the instance costs only itself: the next one gets
    /// another. A row that is cancelled is the last. It fails once the results take more than
    /// `limits.memory` and 1 KiB for each row.
    ///
    /// ```
    /// let sandbox = wardian::Sandbox::new(wardian::Policy::load("formula")?)?;
    /// let formula = sandbox.compile_blocking("1 / x")?;
    /// let rows = [4, 0].map(|x| [("x", x.into())]);
    /// let results = sandbox.map_blocking(formula.request(), rows)?;
    /// assert_eq!(results[0].as_ref().ok(), Some(&0.25.into()));
    /// assert!(results[1].is_err());
    /// # Ok::<(), wardian::Error>(())
    /// ```
    pub async fn map<Row, Name>(
        &self,
        request: Request,
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<Vec<RowResult>>
    where
        Row: IntoIterator<Item = (Name, Value)>,
        Name: AsRef<str>,
    {
        let mut mapper = Mapper::new(self, request, Pace::Eager);
        let mut results = Vec::new();
        mapper.fill(rows.into_iter());
        while mapper.has_rows() {
            results.append(&mut mapper.run().await?);
        }
        Ok(results)
    }

    /// [`map`](Self::map), on the calling thread.
    pub fn map_blocking<Row, Name>(
        &self,
        request: Request,
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<Vec<RowResult>>
    where
        Row: IntoIterator<Item = (Name, Value)>,
        Name: AsRef<str>,
    {
        block_on(self.map(request, rows))
    }

    /// [`map_blocking`](Self::map_blocking), lazily and in constant memory. It reads some thousands
    /// of rows ahead, and each such batch gets a fresh instance. It ends after an [`Error`].
    pub fn imap<Row, Name>(
        &self,
        request: Request,
        rows: impl IntoIterator<Item = Row>,
    ) -> impl Iterator<Item = Result<RowResult>>
    where
        Row: IntoIterator<Item = (Name, Value)>,
        Name: AsRef<str>,
    {
        let mut mapper = Mapper::new(self, request, Pace::Lazy);
        let mut rows = rows.into_iter().fuse();
        let mut ready = Vec::new().into_iter();
        let mut has_failed = false;
        std::iter::from_fn(move || {
            if ready.len() == 0 && !has_failed && !mapper.is_cancelled {
                if !mapper.has_rows() {
                    mapper.fill(&mut rows);
                }
                match mapper.has_rows().then(|| block_on(mapper.run()))? {
                    Ok(results) => ready = results.into_iter(),
                    Err(error) => {
                        has_failed = true;
                        return Some(Err(error));
                    }
                }
            }
            ready.next().map(Ok)
        })
    }
}
