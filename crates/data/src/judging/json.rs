//! Cases as dictionaries, and a submission as `wardian judge` takes it.
//!
//! - Assumes: the caller has bounded the text's size.
//! - Does not trust: every byte.

use super::{Call, Case, Rules};
use crate::request::{Fields, InvalidRequest, Request};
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
}

impl Submission {
    /// Reads a request in JSON that also has `cases`.
    pub fn from_json(json: &[u8]) -> Result<Self, InvalidRequest> {
        let example = r#"{"code": "print(3)", "cases": [{"stdin": "", "stdout": "3"}]}"#;
        let read_cases = |fields: &mut Fields<'_>| {
            let Some(Value::List(cases)) = fields.take_value("cases", LEVELS_AROUND_A_VALUE)?
            else {
                return Err(format!("cases must be a list, as in {example}"));
            };
            let read = |(index, case)| {
                Case::from_value(case).map_err(|why| format!("cases[{index}]: {why}"))
            };
            cases.into_iter().enumerate().map(read).collect()
        };
        let (request, cases) = Request::from_json_with(json, example, read_cases)?;
        Ok(Self { request, cases })
    }

    /// Refuses one that has no cases, or a case that expects nothing.
    pub fn checked(self, rules: &Rules) -> Result<Self, InvalidRequest> {
        match rules.check(&self.cases) {
            Ok(()) => Ok(self),
            Err(message) => Err(InvalidRequest { id: self.request.id, caller: None, message }),
        }
    }
}

impl Case {
    /// The keys of [`from_value`](Self::from_value).
    #[doc(hidden)]
    pub const KEYS: [&str; 6] = ["stdin", "stdout", "call", "args", "kwargs", "result"];

    /// Reads a dictionary with `stdin` and `stdout`, or with `call`, `args`, `kwargs` and `result`.
    /// It may have an `id` or a `name`. Any other key is refused, since it may be a misspelling.
    pub fn from_value(case: Value) -> Result<Self, String> {
        let Value::Dict(pairs) = case else {
            return Err("a case is like {\"stdin\": \"1 2\", \"stdout\": \"3\"}".into());
        };
        let mut case = Self { stdin: None, call: None, stdout: None, result: None };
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
                ("call", Value::Str(text)) => expression = Some(text),
                ("args", Value::List(all) | Value::Tuple(all)) => args = Some(all),
                ("kwargs", Value::Dict(all)) => {
                    let named = |(name, value): (Value, _)| Some((name.as_str()?.into(), value));
                    let named: Option<_> = all.into_iter().map(named).collect();
                    kwargs = Some(named.ok_or("the keys of kwargs must be strings")?);
                }
                (key @ ("stdin" | "stdout" | "call"), _) => {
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
        match expression {
            Some(expression) => {
                let args = args.unwrap_or_default();
                let kwargs = kwargs.unwrap_or_default();
                case.call = Some(Call { expression, args, kwargs });
            }
            None if args.is_some() || kwargs.is_some() => {
                return Err("it has arguments, but no call".into());
            }
            // A table of both kinds of case has a null here.
            None => case.result.take_if(|result| *result == Value::None).map_or((), drop),
        }
        Ok(case)
    }
}
