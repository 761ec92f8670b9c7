//! The bodies that start a session and that resume one.
//!
//! - Assumes: the gate has bounded their size.
//! - Does not trust: them.

use serde::Deserialize;
use wardian::{Answers, FunctionError, Value};

const LONGEST_DECLARATIONS: usize = 256 << 10;
const MOST_FUNCTIONS: usize = 1000;
const FORM: &str =
    r#"{"value": 41}, {"error": {"type": "KeyError", "message": "..."}} or {"approved": true}"#;

#[derive(Deserialize)]
struct Opening {
    functions: Option<Vec<Declared>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a name")]
struct Declared {
    name: String,
    description: Option<String>,
    #[serde(default)]
    awaitable: bool,
}

/// Each has a name, a description, and whether it is awaitable.
pub fn functions(body: &[u8]) -> Result<Vec<(String, String, bool)>, String> {
    // A body of any other kind means nothing, and clients may send one.
    if !String::from_utf8_lossy(body).contains("functions") {
        return Ok(Vec::new());
    } else if body.len() > LONGEST_DECLARATIONS {
        return Err(format!("the functions may take {LONGEST_DECLARATIONS} bytes"));
    }
    let opening =
        serde_json::from_slice::<Opening>(without_bom(body)).map_err(|why| why.to_string())?;
    let functions = opening.functions.unwrap_or_default();
    if functions.len() > MOST_FUNCTIONS {
        return Err(format!("a session may have {MOST_FUNCTIONS} functions"));
    }
    Ok(functions
        .into_iter()
        .map(|it| (it.name, it.description.unwrap_or_default(), it.awaitable))
        .collect())
}

pub fn answers(body: &[u8], mut answers: Answers) -> Result<Answers, String> {
    let given = serde_json::from_slice(without_bom(body))
        .map_err(|why| format!("the body is not JSON: {why}"))?;
    let Some(("results", Value::Dict(results))) = only_field(given).as_mut().map(taken) else {
        return Err(r#"the body must be like {"results": {"CALL_ID": {"value": 41}}}"#.into());
    };
    for (id, answer) in results {
        let id = id.as_str().unwrap_or_default();
        answers = match only_field(answer).as_mut().map(taken) {
            Some(("value", value)) => answers.value(id, value),
            Some(("approved", Value::Bool(is_approved))) => answers.approval(id, is_approved),
            Some(("error", fields)) if let Some(error) = error(&fields) => answers.error(id, error),
            _ => return Err(format!("each result must be one of {FORM}")),
        };
    }
    Ok(answers)
}

fn without_bom(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

fn only_field(object: Value) -> Option<(Value, Value)> {
    let Value::Dict(mut pairs) = object else { return None };
    pairs.pop().filter(|_| pairs.is_empty())
}

fn taken((name, value): &mut (Value, Value)) -> (&str, Value) {
    (name.as_str().unwrap_or_default(), std::mem::replace(value, Value::None))
}

fn error(fields: &Value) -> Option<FunctionError> {
    let type_name = fields.get("type").map_or(Some("HostError"), Value::as_str)?;
    let message = fields.get("message").map_or(Some(""), Value::as_str)?;
    matches!(fields, Value::Dict(_)).then(|| FunctionError::new(type_name, message))
}
