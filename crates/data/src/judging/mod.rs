//! Cases, the rules for comparing, and verdicts. Nothing here runs code.
//!
//! - Assumes: the cases and the rules are the grader's.
//! - Does not trust: what a solution gave.

mod json;
mod output;
mod values;

use std::fmt;
use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};

pub use crate::json_array::ArrayAsLines;
pub use json::Submission;

use super::outcome::{Failure, Outcome, Status, Usage};
use super::value::Value;

/// Characters of a difference, and of each text of an error.
const LONGEST_TEXT: usize = 1000;

/// What a solution is given, and what it should give back. The latter never enters a guest.
#[derive(Clone, Debug)]
#[must_use]
pub struct Case {
    #[doc(hidden)]
    pub stdin: Option<Vec<u8>>,
    #[doc(hidden)]
    pub call: Option<Call>,
    stdout: Option<String>,
    result: Option<Value>,
}

#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Call {
    pub expression: String,
    pub args: Vec<Value>,
    pub kwargs: Vec<(String, Value)>,
}

impl Case {
    /// The code runs as a script with this input. It may end with `exit(0)`.
    pub fn stdin(input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(input.into()), call: None, stdout: None, result: None }
    }

    /// The code runs as a module, and then what `expression` gives is called. Any exit fails.
    pub fn call(expression: impl Into<String>, args: impl IntoIterator<Item = Value>) -> Self {
        let expression = expression.into();
        let args = args.into_iter().collect();
        let call = Some(Call { expression, args, kwargs: Vec::new() });
        Self { stdin: None, call, stdout: None, result: None }
    }

    /// A keyword argument of its call.
    pub fn kwarg(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        if let Some(call) = &mut self.call {
            call.kwargs.push((name.into(), value.into()));
        }
        self
    }

    /// What it should print.
    pub fn expect_stdout(self, stdout: impl Into<String>) -> Self {
        Self { stdout: Some(stdout.into()), ..self }
    }

    /// What its call should return.
    pub fn expect_result(self, result: impl Into<Value>) -> Self {
        Self { result: Some(result.into()), ..self }
    }
}

type Checker = dyn Fn(usize, &Outcome) -> Result<(), String> + Send + Sync;

/// How answers are compared. By default: output by tokens, and values as Python's `==` has it.
#[derive(Clone, Default)]
#[must_use]
pub struct Rules {
    is_exact: bool,
    tolerance: f64,
    tuples_are_lists: bool,
    #[doc(hidden)]
    pub stops_at_failure: bool,
    checker: Option<Arc<Checker>>,
}

impl Rules {
    /// Output must be the same text, white space included.
    pub fn exact(self, is_exact: bool) -> Self {
        Self { is_exact, ..self }
    }

    /// A float may be off by this much, or by this share of an expected float above 1.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// A tuple equals a list of the same items.
    pub fn tuples_as_lists(self, tuples_are_lists: bool) -> Self {
        Self { tuples_are_lists, ..self }
    }

    /// No case runs after one that fails.
    pub fn stop_at_first_failure(self, stops_at_failure: bool) -> Self {
        Self { stops_at_failure, ..self }
    }

    /// Takes the comparison's place, and runs on the host. It gets the case's index, and an outcome
    /// that ended well, whose answer was not cut. Its error is the difference.
    pub fn checker(
        self,
        checker: impl Fn(usize, &Outcome) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self { checker: Some(Arc::new(checker)), ..self }
    }

    /// Refuses what could only pass everything, or nothing.
    #[doc(hidden)]
    pub fn check(&self, cases: &[Case]) -> Result<(), String> {
        if !(self.tolerance.is_finite() && self.tolerance >= 0.0) {
            return Err(format!("the tolerance is {}, but must be 0 or more", self.tolerance));
        }
        if cases.is_empty() {
            return Err("there are no cases, and so nothing to pass".into());
        }
        for (index, case) in cases.iter().enumerate() {
            let why = match case {
                Case { call: None, result: Some(_), .. } => "has a result, but no call",
                _ if self.checker.is_some() => continue,
                Case { stdout: None, result: None, .. } => {
                    "has neither stdout nor result to expect"
                }
                Case { result: Some(result), .. } if values::has_opaque(result) => {
                    "expects a value that cannot be compared outside the sandbox"
                }
                _ => continue,
            };
            return Err(format!("cases[{index}] {why}"));
        }
        Ok(())
    }

    #[doc(hidden)]
    pub fn verdict(&self, index: usize, case: &Case, outcome: Outcome) -> CaseReport {
        let has_ended_well = outcome.ok() || (case.call.is_none() && outcome.exit_code == Some(0));
        let difference = has_ended_well.then(|| self.compare(index, case, &outcome).err());
        let Outcome { status, exit_code, error, usage, .. } = outcome;
        let verdict = match difference {
            None => Verdict::Failed(status),
            Some(None) => Verdict::Accepted,
            Some(Some(_)) => Verdict::WrongAnswer,
        };
        let error = error.map(|error| Failure {
            type_name: start_of(&error.type_name, LONGEST_TEXT),
            message: start_of(&error.message, LONGEST_TEXT),
            traceback: end_of(&error.traceback, LONGEST_TEXT),
            ..error
        });
        let difference = difference.flatten().map(|text| start_of(&text, LONGEST_TEXT));
        CaseReport { verdict, status, exit_code, difference, error, usage }
    }

    fn compare(&self, index: usize, case: &Case, outcome: &Outcome) -> Result<(), String> {
        if outcome.cut.stdout && (case.call.is_none() || case.stdout.is_some()) {
            return Err(
                "the output was cut; limits.output in the policy, or --output, raises it".into()
            );
        }
        if outcome.cut.result {
            return Err(outcome.warnings.last().map_or("the result was cut", |why| why).into());
        }
        if let Some(checker) = &self.checker {
            return checker(index, outcome);
        }
        if let Some(expected) = &case.result {
            values::compare(expected, outcome.result.as_ref().unwrap_or(&Value::None), self)?;
        }
        case.stdout.iter().try_for_each(|expected| output::compare(expected, &outcome.stdout, self))
    }

    /// An expected integer has no relative tolerance, or 1e9 would pass for 1000000007.
    fn is_near(&self, expected: f64, is_integer: bool, got: f64) -> bool {
        const FIRST_INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        let scale = if is_integer { 1.0 } else { expected.abs().max(1.0) };
        self.tolerance > 0.0
            && expected.abs() < if is_integer { FIRST_INEXACT } else { f64::INFINITY }
            && (expected - got).abs() <= self.tolerance * scale
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rules").field("tolerance", &self.tolerance).finish_non_exhaustive()
    }
}

/// At most this many characters, of which the last is `…` if there were more.
fn start_of(text: &str, characters: usize) -> String {
    match text.char_indices().skip(characters - 1).take(2).collect::<Vec<_>>()[..] {
        [(at, _), _] => format!("{}…", &text[..at]),
        _ => text.into(),
    }
}

/// For two texts whose starts, which are all that is shown, may be the same.
fn note_on_texts(expected: &str, got: &str) -> String {
    match expected.chars().zip(got.chars()).take_while(|(one, other)| one == other).count() {
        ..50 => String::new(),
        same => format!(" (they differ from character {})", same + 1),
    }
}

fn end_of(text: &str, characters: usize) -> String {
    let cut = text.char_indices().nth_back(characters);
    cut.map_or_else(|| text.into(), |(at, _)| format!("…{}", &text[at..]))
}

/// What came of judging one solution. It serializes as `wardian judge` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The request's id, unchanged.
    pub id: Option<Value>,
    /// Whether every case was accepted.
    pub passed: bool,
    /// In the cases' order, up to the last that ran.
    pub cases: Vec<CaseReport>,
    /// Why no case ran, if the submission could not be read. JSON has it only then.
    pub error: Option<Failure>,
    /// What was ignored of the request, such as a looser limit. JSON has them only if there are any.
    pub warnings: Vec<String>,
}

/// What came of one case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CaseReport {
    /// Whether it passed.
    pub verdict: Verdict,
    /// How its run ended.
    pub status: Status,
    /// The program's own code, if it exited.
    pub exit_code: Option<i32>,
    /// For a wrong answer, where it first differs. It shows a part of what was expected.
    pub difference: Option<String>,
    /// The run's error, with its texts shortened.
    pub error: Option<Failure>,
    /// What the run used.
    pub usage: Usage,
}

/// Whether a case passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It ended well, with the right answer.
    Accepted,
    /// It ended well, with another answer or one that was cut.
    WrongAnswer,
    /// It did not end well.
    Failed(Status),
}

impl Verdict {
    /// `accepted`, `wrong_answer`, or the name of the status.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::WrongAnswer => "wrong_answer",
            Self::Failed(status) => status.as_str(),
        }
    }
}

/// For a submission that was rejected.
impl From<Outcome> for Report {
    fn from(Outcome { id, error, .. }: Outcome) -> Self {
        Self { id, passed: false, cases: Vec::new(), error, warnings: Vec::new() }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id.as_ref().and_then(Value::as_json))?;
        map.serialize_entry("passed", &self.passed)?;
        map.serialize_entry("cases", &self.cases)?;
        if let Some(error) = &self.error {
            map.serialize_entry("error", error)?;
        }
        if !self.warnings.is_empty() {
            map.serialize_entry("warnings", &self.warnings)?;
        }
        map.end()
    }
}

impl Serialize for CaseReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("verdict", self.verdict.as_str())?;
        map.serialize_entry("status", self.status.as_str())?;
        map.serialize_entry("exit_code", &self.exit_code)?;
        map.serialize_entry("fuel", &self.usage.fuel)?;
        map.serialize_entry("wall_us", &self.usage.wall_us)?;
        map.serialize_entry("difference", &self.difference)?;
        map.serialize_entry("error", &self.error)?;
        map.end()
    }
}

impl Report {
    /// Before any case has run.
    #[doc(hidden)]
    pub fn begun(id: Option<Value>, warnings: Vec<String>) -> Self {
        Self { id, passed: true, cases: Vec::new(), error: None, warnings }
    }
}
