//! What came of judging a solution.
//!
//! - Assumes: every text in it has been shortened.
//! - Does not trust: those texts.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Rules;
use crate::outcome::{Failure, Outcome, Status, Usage};
use crate::value::Value;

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
    /// The start of what it printed, and then of what its test did.
    pub stdout: String,
    /// The end of what they wrote there.
    pub stderr: String,
    /// What the run used.
    pub usage: Usage,
}

/// Whether a case passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It ended well, with the right answer.
    Accepted,
    /// It ended well, with another answer or one that was cut. Or its test has failed an assertion.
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
        map.serialize_entry("stdout", &self.stdout)?;
        map.serialize_entry("stderr", &self.stderr)?;
        map.end()
    }
}

impl Report {
    /// Adds the next case, and says whether any more are wanted.
    pub fn add(&mut self, case: CaseReport, rules: &Rules) -> bool {
        self.passed &= case.verdict == Verdict::Accepted;
        let is_cancelled = case.status == Status::Cancelled;
        self.cases.push(case);
        !is_cancelled && (self.passed || !rules.stops_at_failure)
    }

    /// Before any case has run.
    #[doc(hidden)]
    pub fn begun(id: Option<Value>, warnings: Vec<String>) -> Self {
        Self { id, passed: true, cases: Vec::new(), error: None, warnings }
    }
}
