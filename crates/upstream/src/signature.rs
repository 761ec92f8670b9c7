//! A tool's schemas as a typed Python signature.
//!
//! - Assumes: the schemas have been normalized, which bounds their depth.
//! - Does not trust: their names, values and size.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::names::python_names;
use super::tools::{Tool, properties};
use wardian_formats::portable;
use wardian_formats::schema::{branches, choices, is_required, types};

/// How deep a type is spelt out, from the most to the least that is tried.
const DEPTHS: [usize; 4] = [6, 3, 1, 0];
const MOST_CHOICES: usize = 40;
const LONGEST_LITERAL: usize = 80;

/// Such as `find(*, name: str, limit: int = 10) -> str`, in one line of at most `room` bytes beyond
/// its name.
pub fn signature(tool: &Tool, room: usize) -> String {
    let input = tool.input_schema();
    let output = tool.output_schema();
    let write = |depth| {
        let result = if output.is_null() { "str".into() } else { annotation(&output, depth) };
        format!("({}) -> {result}", parameters(&input, depth))
    };
    let fitting = DEPTHS.into_iter().map(write).find(|text| text.len() <= room);
    format!("{}{}", tool.python_name, fitting.as_deref().unwrap_or("(**kwargs)"))
}

/// What the signature leaves out: each parameter's description and bounds.
pub(super) fn remarks(tool: &Tool) -> Vec<String> {
    let schema = tool.input_schema();
    let remark = |(name, property): (String, &Json)| {
        let said = property["description"].as_str().map(String::from);
        let parts: Vec<_> = said.into_iter().chain(portable::bounds(property)).collect();
        (!parts.is_empty()).then(|| format!("{name}: {}", parts.join("; ")))
    };
    let named = named_properties(&schema).map(|(name, _, property)| (name, property));
    named.filter_map(remark).chain(portable::combinations(&schema)).collect()
}

/// Each with its name in Python, and whether it is required.
fn named_properties(schema: &Json) -> impl Iterator<Item = (String, bool, &Json)> {
    let names = python_names(properties(schema).map(|(name, _)| name.as_str()));
    let both = names.into_iter().zip(properties(schema));
    both.map(|(name, (own, property))| (name, is_required(schema, own), property))
}

fn parameters(schema: &Json, depth: usize) -> String {
    let mut all: Vec<_> = named_properties(schema).collect();
    all.sort_by_key(|(_, is_required, _)| !is_required);
    let parameter = |(name, is_required, property): (String, bool, &Json)| {
        let default = property.get("default").and_then(literal).unwrap_or_else(|| "...".into());
        let default = if is_required { String::new() } else { format!(" = {default}") };
        format!("{name}: {}{default}", annotation(property, depth))
    };
    let star = (!all.is_empty()).then(|| "*".into());
    let others = (schema["additionalProperties"] != false).then(|| "**_others".to_owned());
    let others = others.filter(|_| all.iter().all(|(name, ..)| name != "_others"));
    star.into_iter()
        .chain(all.into_iter().map(parameter))
        .chain(others)
        .collect::<Vec<_>>()
        .join(", ")
}

fn annotation(schema: &Json, depth: usize) -> String {
    let literals =
        choices(schema).filter(|all| depth > 0 && (1..=MOST_CHOICES).contains(&all.len()));
    if let Some(all) = literals.and_then(|all| all.iter().map(literal).collect::<Option<Vec<_>>>())
    {
        return format!("Literal[{}]", all.join(", "));
    }
    let mut all: Vec<_> = match (types(schema), branches(schema)) {
        (kinds, Some(branches)) if kinds.is_empty() => {
            branches.iter().take(MOST_CHOICES + 1).map(|branch| annotation(branch, depth)).collect()
        }
        (kinds, _) => kinds.into_iter().map(|kind| of_type(schema, kind, depth)).collect(),
    };
    let mut seen = HashSet::new();
    let is_vague = all.is_empty() || all.len() > MOST_CHOICES || all.iter().any(|it| it == "Any");
    all.retain(|one| seen.insert(one.clone()));
    if is_vague { "Any".into() } else { all.join(" | ") }
}

fn of_type(schema: &Json, kind: &str, depth: usize) -> String {
    let inner = |schema| annotation(schema, depth - 1);
    match kind {
        "string" => "str".into(),
        "integer" => "int".into(),
        "number" => "float".into(),
        "boolean" => "bool".into(),
        "null" => "None".into(),
        "array" if depth > 0 && schema["items"].is_object() => {
            format!("list[{}]", inner(&schema["items"]))
        }
        "array" => "list".into(),
        "object" if depth > 0 && properties(schema).next().is_some() => {
            let field = |(name, property): (&String, &'_ Json)| {
                let key = Json::from(name.as_str());
                let kind = annotation(property, depth - 1);
                match is_required(schema, name) {
                    true => format!("{key}: {kind}"),
                    false => format!("{key}: NotRequired[{kind}]"),
                }
            };
            format!("{{{}}}", properties(schema).map(field).collect::<Vec<_>>().join(", "))
        }
        "object" if depth > 0 && schema["additionalProperties"].is_object() => {
            format!("dict[str, {}]", inner(&schema["additionalProperties"]))
        }
        "object" => "dict".into(),
        _ => "Any".into(),
    }
}

/// JSON's strings and numbers are Python's too.
fn literal(value: &Json) -> Option<String> {
    match value {
        Json::Null => Some("None".into()),
        Json::Bool(flag) => Some(if *flag { "True" } else { "False" }.into()),
        Json::Number(_) | Json::String(_) => {
            Some(value.to_string()).filter(|text| text.len() <= LONGEST_LITERAL)
        }
        _ => None,
    }
}
