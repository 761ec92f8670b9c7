//! Cases, the rules for comparing, and verdicts. Nothing here runs code.
//!
//! - Assumes: the cases and the rules are the grader's.
//! - Does not trust: what a solution gave.

mod case;
mod json;
mod output;
mod report;
mod values;

use std::fmt;
use std::sync::Arc;

pub use crate::json_array::ArrayAsLines;
pub use case::{Call, Case, Question};
pub use json::Submission;
pub use report::{CaseReport, Report, Verdict};

use super::outcome::{Failure, Outcome, Status};
use super::request::{Language, Request};
use super::value::Value;

/// Characters of a difference, and of each text of an error.
const LONGEST_TEXT: usize = 1000;
/// Starts the warning in which a guest names the classes of what a call has raised.
const RAISED: &str = "the call raised:";
const WRITE_A_TEST: &str =
    "JSON has no tuples and no keys but strings, so write such a case as a `test`";

type Checker = dyn Fn(usize, &Outcome) -> Result<(), String> + Send + Sync;

/// How answers are compared. By default: output by tokens, and values as Python's `==` has it.
#[derive(Clone, Default)]
#[must_use]
pub struct Rules {
    is_exact: bool,
    is_by_lines: bool,
    tolerance: f64,
    tuples_are_lists: bool,
    stops_at_failure: bool,
    #[doc(hidden)]
    pub prelude: Option<Arc<str>>,
    module: Option<String>,
    checker: Option<Arc<Checker>>,
}

impl Rules {
    /// Output must be the same text, white space included.
    pub fn exact(self, is_exact: bool) -> Self {
        Self { is_exact, ..self }
    }

    /// Output is compared line by line, each by its tokens.
    pub fn by_lines(self, is_by_lines: bool) -> Self {
        Self { is_by_lines, ..self }
    }

    /// Python that runs before the solution, and before each test.
    pub fn prelude(self, code: impl AsRef<str>) -> Self {
        Self { prelude: Some(code.as_ref().trim_start_matches('\u{feff}').into()), ..self }
    }

    /// The name of the solution's module, in place of `solution`.
    pub fn module(self, name: impl Into<String>) -> Self {
        Self { module: Some(name.into()), ..self }
    }

    #[doc(hidden)]
    pub fn module_name(&self) -> &str {
        self.module.as_deref().unwrap_or("solution")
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
    pub fn check(&self, solution: &Request, cases: &[Case]) -> Result<(), String> {
        if !(self.tolerance.is_finite() && self.tolerance >= 0.0) {
            return Err(format!("the tolerance is {}, but must be 0 or more", self.tolerance));
        }
        let module = self.module_name();
        let is_a_name = module.starts_with(|first: char| first.is_alphabetic())
            && module.chars().all(|c| c.is_alphanumeric() || c == '_');
        if !is_a_name {
            return Err(format!("the module is {module:?}, but must be a name such as \"main\""));
        }
        if cases.is_empty() {
            return Err("there are no cases, and so nothing to pass".into());
        }
        let is_python = solution.program.code.language == Language::Python;
        for (index, case) in cases.iter().enumerate() {
            if !is_python && !matches!(case.question, Question::Script) {
                return Err(format!("cases[{index}] needs Python, and the solution is a command"));
            } else if let Some(why) = self.flaw_of(case) {
                return Err(format!("cases[{index}] {why}"));
            }
        }
        Ok(())
    }

    fn flaw_of(&self, case: &Case) -> Option<&'static str> {
        let Case { question, stdout, result, raises, .. } = case;
        let expects_nothing = stdout.is_none() && result.is_none() && raises.is_none();
        Some(match question {
            Question::Test(code) if code.trim().is_empty() => "has an empty test",
            Question::Test(_) if expects_nothing => return None,
            Question::Test(_) => "has a test, which must do all the checking",
            Question::Script if result.is_some() => "has a result, but no call",
            Question::Script if raises.is_some() => "has `raises`, but no call",
            _ if result.is_some() && raises.is_some() => "expects both a result and an exception",
            _ if self.checker.is_some() => return None,
            _ if expects_nothing => "has neither stdout nor result to expect",
            _ if result.as_ref().is_some_and(values::has_opaque) => {
                "expects a value that cannot be compared outside the sandbox"
            }
            _ => return None,
        })
    }

    #[doc(hidden)]
    pub fn verdict(&self, index: usize, case: &Case, outcome: Outcome) -> CaseReport {
        let (verdict, difference) = match self.assess(index, case, &outcome) {
            Some(Ok(())) => (Verdict::Accepted, None),
            Some(Err(difference)) => (Verdict::WrongAnswer, Some(difference)),
            None => (Verdict::Failed(outcome.status), likely_cause(case, &outcome)),
        };
        let Outcome { status, exit_code, error, usage, stdout, stderr, .. } = outcome;
        let error = error.map(|error| Failure {
            type_name: start_of(&error.type_name, LONGEST_TEXT),
            message: start_of(&error.message, LONGEST_TEXT),
            traceback: end_of(&error.traceback, LONGEST_TEXT),
            ..error
        });
        CaseReport {
            verdict,
            status,
            exit_code,
            difference: difference.map(|text| start_of(&text, LONGEST_TEXT)),
            error,
            stdout: start_of(&stdout, LONGEST_TEXT),
            stderr: end_of(&stderr, LONGEST_TEXT),
            usage,
        }
    }

    /// `None` if the run has failed in a way that the case does not ask about.
    fn assess(&self, index: usize, case: &Case, outcome: &Outcome) -> Option<Result<(), String>> {
        match (&case.question, &case.raises) {
            (Question::Test(_), _) => assess_test(outcome),
            (_, Some(expected)) => {
                let raised = assess_exception(expected, outcome)?;
                Some(raised.and_then(|()| self.compare_output(case, outcome)))
            }
            (Question::Script, _) if outcome.exit_code == Some(0) => {
                Some(self.compare(index, case, outcome))
            }
            _ => outcome.ok().then(|| self.compare(index, case, outcome)),
        }
    }

    fn compare(&self, index: usize, case: &Case, outcome: &Outcome) -> Result<(), String> {
        if matches!(case.question, Question::Script) {
            require_whole_output(outcome)?;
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
        self.compare_output(case, outcome)
    }

    fn compare_output(&self, case: &Case, outcome: &Outcome) -> Result<(), String> {
        let Some(expected) = &case.stdout else { return Ok(()) };
        require_whole_output(outcome)?;
        output::compare(expected, &outcome.stdout, self)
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

fn require_whole_output(outcome: &Outcome) -> Result<(), String> {
    match outcome.cut.stdout {
        true => {
            Err("the output was cut; limits.output in the policy, or --output, raises it".into())
        }
        false => Ok(()),
    }
}

/// The outcome is that of the test's own instance, unless the solution's has ended first.
fn assess_test(outcome: &Outcome) -> Option<Result<(), String>> {
    if outcome.ok() && outcome.result == Some(Value::Bool(true)) {
        return Some(Ok(()));
    }
    let error = outcome.error.as_ref().filter(|_| outcome.status == Status::Exception)?;
    let is_a_verdict = ["AssertionError", "HandleError"].contains(&&*error.type_name);
    let last_frame = error.traceback.rfind("  File ").unwrap_or(0);
    is_a_verdict.then(|| Err(error.traceback[last_frame..].trim().into()))
}

fn assess_exception(expected: &str, outcome: &Outcome) -> Option<Result<(), String>> {
    if outcome.ok() {
        let got = outcome.result.as_ref().unwrap_or(&Value::None).preview(200);
        return Some(Err(format!("expected it to raise {expected}, but it gave {got}")));
    }
    let error = outcome.error.as_ref().filter(|_| outcome.status == Status::Exception)?;
    let classes = outcome.warnings.iter().find_map(|warning| warning.strip_prefix(RAISED))?;
    let name = expected.rsplit('.').next();
    Some(match classes.split(' ').any(|class| Some(class) == name) {
        true => Ok(()),
        false => Err(format!("expected it to raise {expected}, but it raised {}", error.type_name)),
    })
}

/// For a call that has failed on a list, which may once have been a tuple.
fn likely_cause(case: &Case, outcome: &Outcome) -> Option<String> {
    let (Question::Call(call), Some(error)) = (&case.question, &outcome.error) else { return None };
    let is_about_a_list =
        ["unhashable type: 'list'", "concatenate list", "(not \"list\") to tuple"];
    let has_a_list = call.args.iter().any(|argument| matches!(argument, Value::List(_)));
    let is_likely = has_a_list && is_about_a_list.iter().any(|text| error.message.contains(text));
    is_likely.then(|| format!("an argument may have been a tuple. {WRITE_A_TEST}"))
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
