//! Reads a model's arguments generously where only one reading exists, and strictly otherwise.
//!
//! - Assumes: the schema has been normalized.
//! - Does not trust: the arguments.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value as Json;

use super::portable;
use super::schema::{branches, is_required, types};
use super::text::{brief, json_text};
use wardian_data::Value;

const MOST_PROBLEMS: usize = 5;

pub fn hash(arguments: &Value) -> Option<String> {
    Some(wardian_base::hash::sha256_hex(serde_json::to_vec(&arguments.as_json()?).ok()?))
}

/// OpenAI sends the object as text, which some models then quote once more.
pub fn into_object(mut arguments: Value) -> Result<Value, String> {
    for _ in 0..2 {
        arguments.escape_surrogates();
        if let Value::Str(text) = &arguments {
            let text = if text.trim().is_empty() { "{}" } else { text };
            arguments = serde_json::from_str(text).map_err(|why| {
                format!("the arguments are not valid JSON ({why}); send one JSON object")
            })?;
        }
    }
    match arguments {
        Value::None => Ok(Value::Dict(Vec::new())),
        Value::Dict(_) => Ok(arguments),
        other => {
            Err(format!("the arguments must be a JSON object, not {}", brief(&json_text(&other))))
        }
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "boolean",
        Value::Int(_) | Value::BigInt(_) => "integer",
        Value::Float(_) => "number",
        Value::Str(_) => "string",
        Value::List(_) => "array",
        Value::Dict(_) => "object",
        _ => "null",
    }
}

fn allows(schema: &Json, kind: &str) -> bool {
    match (&types(schema)[..], branches(schema)) {
        ([], Some(branches)) => branches.iter().any(|branch| allows(branch, kind)),
        ([], None) => true,
        (kinds, _) => kinds.contains(&kind) || (kind == "integer" && kinds.contains(&"number")),
    }
}

/// When an optional argument counts as left out.
#[derive(Clone, Copy)]
pub enum Absent {
    /// A strict schema makes a model write every argument, as null or as an empty string.
    IfEmpty,
    /// Code can leave one out, so its `None` stays wherever the schema has a meaning for it.
    IfNullIsRefused,
}

impl Absent {
    fn covers(self, value: &Value, schema: &Json) -> bool {
        match (self, value) {
            (Self::IfEmpty, Value::Str(text)) => {
                matches!(text.trim(), "" | "null") && !allows(schema, "string")
            }
            (Self::IfEmpty, Value::None) => true,
            (Self::IfNullIsRefused, Value::None) => !allows(schema, "null"),
            _ => false,
        }
    }
}

pub fn coerce(value: &mut Value, schema: &Json, absent: Absent) {
    if let Value::Str(text) = value
        && !allows(schema, "string")
    {
        let is_flag =
            ["true", "false"].into_iter().find(|flag| text.trim().eq_ignore_ascii_case(flag));
        let inside = serde_json::from_str::<Value>(is_flag.unwrap_or(text)).ok();
        let fits = |inside: &Value| {
            allows(schema, type_of(inside))
                || matches!(inside, Value::Float(_)) && allows(schema, "integer")
        };
        if let Some(inside) = inside.filter(fits) {
            *value = inside;
        }
    }
    let kind = type_of(value);
    // An object with properties of its own lists those of its branches too.
    let choices = branches(schema).filter(|_| schema.get("properties").is_none());
    let mut fitting = choices.into_iter().flatten().filter(|branch| allows(branch, kind));
    let schema = match (fitting.next(), fitting.next()) {
        (Some(only), None) => only,
        _ => schema,
    };
    match value {
        // Below 2**53, a whole float is exactly one integer.
        Value::Float(number)
            if !allows(schema, "number") && number.fract() == 0.0 && number.abs() < 9e15 =>
        {
            *value = Value::Int(*number as i64);
        }
        Value::List(items) => {
            items.iter_mut().for_each(|item| coerce(item, &schema["items"], absent))
        }
        Value::Dict(pairs) => pairs.retain_mut(|(key, value)| {
            let key = key.as_str().unwrap_or_default();
            let Some(property) = schema["properties"].get(key) else {
                coerce(value, &schema["additionalProperties"], absent);
                return true;
            };
            coerce(value, property, absent);
            !absent.covers(value, property) || is_required(schema, key)
        }),
        _ => {}
    }
}

/// The error names each argument that is wrong, and its accepted form. Only the argument
/// `any_text_in` may hold lone surrogates.
pub fn validate(
    value: &Value,
    validator: &Validator,
    schema: &Json,
    any_text_in: Option<&str>,
) -> Result<Json, String> {
    let json = to_json(value, any_text_in, false)?;
    if validator.is_valid(&json) {
        return Ok(json);
    }
    let problems = validator
        .iter_errors(&json)
        .take(MOST_PROBLEMS)
        .map(|error| explain(&error, &json, schema));
    let mut problems: Vec<_> = problems.collect();
    problems.dedup();
    Err(problems.join(". "))
}

/// A big integer becomes approximate.
fn to_json(value: &Value, any_text_in: Option<&str>, takes_any_text: bool) -> Result<Json, String> {
    Ok(match value {
        Value::BigInt(digits) => {
            let approximate =
                || digits.parse().unwrap_or(f64::MAX).clamp(f64::MIN, f64::MAX).into();
            digits.parse::<u64>().map_or_else(|_| approximate(), Json::from)
        }
        Value::Opaque { repr, .. } if takes_any_text => repr.as_str().into(),
        Value::Opaque { type_name, repr } if type_name == "str" => {
            return Err(format!("{} has a lone surrogate, which UTF-8 cannot hold", brief(repr)));
        }
        Value::List(items) => items
            .iter()
            .map(|item| to_json(item, None, takes_any_text))
            .collect::<Result<_, _>>()?,
        Value::Dict(pairs) => {
            let mut object = serde_json::Map::new();
            for (key, value) in pairs {
                let key = key.as_str().ok_or("JSON needs keys that are strings")?;
                // The validator would see one of the two, and the tool might use the other.
                let value = to_json(value, None, takes_any_text || any_text_in == Some(key))?;
                if object.insert(key.into(), value).is_some() {
                    return Err(format!("`{}` is given twice", brief(key)));
                }
            }
            object.into()
        }
        other => {
            serde_json::to_value(other.as_json().ok_or("a value is outside what JSON can hold")?)
                .unwrap_or_default()
        }
    })
}

fn explain(error: &ValidationError<'_>, root: &Json, root_schema: &Json) -> String {
    let pointer = error.instance_path().as_str();
    let mut name = String::new();
    let mut schema = root_schema;
    for step in pointer.split('/').skip(1) {
        (name, schema) = match schema.get("items") {
            Some(items) => (format!("{name}[{step}]"), items),
            None => (
                member(&name, step),
                schema["properties"].get(step).unwrap_or(&schema["additionalProperties"]),
            ),
        };
    }
    match error.kind() {
        ValidationErrorKind::Required { property } => {
            let property = property.as_str().unwrap_or_default();
            format!(
                "`{}` is missing; it must be {}",
                member(&name, property),
                portable::form(&schema["properties"][property])
            )
        }
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            let known: Vec<_> = schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|all| all.keys())
                .cloned()
                .collect();
            let first = unexpected.first().map_or("", String::as_str);
            format!(
                "`{}` is not known; the accepted names are: {}",
                member(&name, first),
                known.join(", ")
            )
        }
        _ if name.is_empty() => {
            portable::combinations(schema).unwrap_or_else(|| error.masked().to_string())
        }
        _ => {
            let given = root.pointer(pointer).map(Json::to_string).unwrap_or_default();
            format!("`{name}` must be {}, not {}", portable::form(schema), brief(&given))
        }
    }
}

fn member(parent: &str, name: &str) -> String {
    if parent.is_empty() { brief(name) } else { format!("{parent}.{}", brief(name)) }
}

/// Takes code out of one Markdown fence that surrounds all of it.
pub fn unfenced(text: &str) -> Result<&str, &'static str> {
    let Some(opened) = text.trim().strip_prefix("```") else { return Ok(text) };
    let fence_length = 3 + opened.len() - opened.trim_start_matches('`').len();
    let fence = &text.trim()[..fence_length];
    let inside = opened.split_once('\n').and_then(|(_language, rest)| rest.strip_suffix(fence));
    inside
        .filter(|inside| !inside.lines().any(|line| line.starts_with(fence)))
        .ok_or("has Markdown around it that is not one whole fence; send only the code")
}
