//! Cases as dictionaries, and a submission as `wardian judge` takes it.
//!
//! - Assumes: the caller has bounded the text's size.
//! - Does not trust: every byte.

use super::{Call, Case, Question, Rules};
use crate::request::{Fields, InvalidRequest, Request, files_of, with_limits};
use crate::value::Value;

/// A case's arguments are this deep in `cases`.
const LEVELS_AROUND_A_VALUE: usize = 3;

/// A solution and its cases.
#[derive(Debug)]
#[non_exhaustive]
pub struct Submission {
    /// The code, and all that every case shares.
    pub request: Request,
    /// What it is judged by.
    pub cases: Vec<Case>,
    /// How.
    pub rules: Rules,
}

impl Submission {
    /// Reads a request in JSON that also has `cases`, and perhaps options of the judge.
    pub fn from_json(json: &[u8]) -> Result<Self, InvalidRequest> {
        Self::from_json_with(json, &Rules::default())
    }

    /// The same, and [checked](Self::checked). `usual` holds for the options that it does not have.
    pub fn checked_from_json(json: &[u8], usual: &Rules) -> Result<Self, InvalidRequest> {
        let submission = Self::from_json_with(json, usual)?;
        let rules = submission.rules.clone();
        submission.checked(&rules)
    }

    fn from_json_with(json: &[u8], usual: &Rules) -> Result<Self, InvalidRequest> {
        let example = r#"{"code": "print(3)", "cases": [{"stdin": "", "stdout": "3"}]}"#;
        let read_more = |fields: &mut Fields<'_>| {
            let Some(Value::List(cases)) = fields.take_value("cases", LEVELS_AROUND_A_VALUE)?
            else {
                return Err(format!("cases must be a list, as in {example}"));
            };
            let mut rules = usual.clone();
            for name in Rules::OPTIONS {
                if let Some(value) = fields.take_value(name, 0)? {
                    rules = rules.with_option(name, value)?;
                }
            }
            Ok((Case::from_values(cases)?, rules))
        };
        let (request, (cases, rules)) = Request::from_json_with(json, example, read_more)?;
        Ok(Self { request, cases, rules })
    }

    /// Refuses one that has no cases, or a case that expects nothing.
    pub fn checked(self, rules: &Rules) -> Result<Self, InvalidRequest> {
        match rules.check(&self.request, &self.cases) {
            Ok(()) => Ok(self),
            Err(message) => Err(InvalidRequest { id: self.request.id, caller: None, message }),
        }
    }
}

impl Rules {
    /// The names that [`with_option`](Self::with_option) knows.
    #[doc(hidden)]
    pub const OPTIONS: [&str; 7] = [
        "exact",
        "by_lines",
        "tolerance",
        "tuples_as_lists",
        "stop_at_first_failure",
        "prelude",
        "module",
    ];

    /// For the front ends, which set options by name.
    #[doc(hidden)]
    pub fn with_option(self, name: &str, value: Value) -> Result<Self, String> {
        Ok(match (name, value) {
            (_, Value::None) => self,
            ("exact", Value::Bool(flag)) => self.exact(flag),
            ("by_lines", Value::Bool(flag)) => self.by_lines(flag),
            ("tuples_as_lists", Value::Bool(flag)) => self.tuples_as_lists(flag),
            ("stop_at_first_failure", Value::Bool(flag)) => self.stop_at_first_failure(flag),
            ("prelude", Value::Str(code)) => self.prelude(code),
            ("module", Value::Str(name)) => self.module(name),
            ("prelude" | "module", _) => return Err(format!("{name} must be text")),
            ("tolerance", value) => {
                self.tolerance(value.as_f64().ok_or("tolerance must be a number")?)
            }
            _ => return Err(format!("{name} must be true or false")),
        })
    }
}

impl Case {
    /// The keys of [`from_value`](Self::from_value).
    #[doc(hidden)]
    pub const KEYS: [&str; 10] = [
        "stdin", "stdout", "call", "args", "kwargs", "result", "raises", "test", "files", "limits",
    ];

    #[doc(hidden)]
    pub fn from_values(cases: Vec<Value>) -> Result<Vec<Self>, String> {
        let read =
            |(index, case)| Self::from_value(case).map_err(|why| format!("cases[{index}]: {why}"));
        cases.into_iter().enumerate().map(read).collect()
    }

    /// Reads a dictionary with `stdin` and `stdout`; with `call`, `args`, `kwargs`, and `result` or
    /// `raises`; or with `test`. It may have `files`, `limits`, and an `id` or a `name`. Any other
    /// key is refused, since it may be a misspelling.
    pub fn from_value(case: Value) -> Result<Self, String> {
        let Value::Dict(pairs) = case else {
            return Err("a case is like {\"stdin\": \"1 2\", \"stdout\": \"3\"}".into());
        };
        let mut case = Self::new(Question::Script);
        let mut expression = None;
        let mut args = None;
        let mut kwargs = None;
        for (key, value) in pairs {
            match (key.as_str().unwrap_or_default(), value) {
                ("result", value) => case.result = Some(value),
                ("id" | "name", _) => {}
                (key, Value::None) if Self::KEYS.contains(&key) => {}
                ("stdin", Value::Str(text)) => case.stdin = Some(text.into()),
                ("stdin", Value::Bytes(bytes)) => case.stdin = Some(bytes),
                ("stdout", Value::Str(text)) => case.stdout = Some(text),
                ("raises", Value::Str(name)) => case.raises = Some(name),
                ("test", Value::Str(code)) => case.question = Self::test(code).question,
                ("call", Value::Str(text)) => expression = Some(text),
                ("args", Value::List(all) | Value::Tuple(all)) => args = Some(all),
                ("kwargs", Value::Dict(all)) => {
                    let named = |(name, value): (Value, _)| Some((name.as_str()?.into(), value));
                    let named: Option<_> = all.into_iter().map(named).collect();
                    kwargs = Some(named.ok_or("the keys of kwargs must be strings")?);
                }
                ("files", files) => case.files = files_of(files)?,
                ("limits", limits) => {
                    let limited = with_limits(Request::new(""), limits);
                    case.limits = limited.map_err(|why| format!("limits: {why}"))?.options.limits;
                }
                (key @ ("stdin" | "stdout" | "call" | "raises" | "test"), _) => {
                    return Err(format!("{key} must be text, with no lone surrogate"));
                }
                ("args", _) => return Err("args must be a list".into()),
                ("kwargs", _) => return Err("kwargs must be a dictionary".into()),
                _ => {
                    let key = key.preview(40);
                    let known = Self::KEYS.join(", ");
                    return Err(format!("unknown key {key}; a case's keys are {known}"));
                }
            }
        }
        // A table of several kinds of case has a null here.
        if expression.is_none() || case.raises.is_some() {
            case.result.take_if(|result| *result == Value::None);
        }
        match (expression, &case.question) {
            (Some(_), Question::Test(_)) => return Err("it has both a call and a test".into()),
            (Some(expression), _) => {
                let args = args.unwrap_or_default();
                let kwargs = kwargs.unwrap_or_default();
                case.question = Question::Call(Call { expression, args, kwargs });
            }
            (None, _) if args.is_some() || kwargs.is_some() => {
                return Err("it has arguments, but no call".into());
            }
            (None, _) => {}
        }
        Ok(case)
    }
}
