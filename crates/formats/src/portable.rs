//! Schemas as the vendors accept them, in strict mode too, and in words.
//!
//! - Assumes: the schema has been normalized, and calls are validated against that one.
//! - Takes no untrusted input.

use serde_json::{Value as Json, json};

use super::schema::{branches, choices, is_required, type_of, types};

/// What strict mode refuses, with the words that say the same in a description.
const BOUNDS: [(&str, &str); 13] = [
    ("minimum", "at least {}"),
    ("exclusiveMinimum", "more than {}"),
    ("maximum", "at most {}"),
    ("exclusiveMaximum", "less than {}"),
    ("multipleOf", "a multiple of {}"),
    ("minLength", "at least {} characters"),
    ("maxLength", "at most {} characters"),
    ("pattern", "matching {}"),
    ("format", "in the format {}"),
    ("minItems", "at least {} items"),
    ("maxItems", "at most {} items"),
    ("uniqueItems", "unique items: {}"),
    ("default", "by default {}"),
];

/// OpenAI wants every property required, so there the optional ones become nullable.
pub fn export(schema: &Json, requires_all: bool) -> Json {
    union(alternatives(schema, &[], requires_all))
}

/// Gemini takes no list of types, and nothing beside an `anyOf`.
fn union(mut all: Vec<Json>) -> Json {
    if all.len() == 1 { all.remove(0) } else { json!({"anyOf": all}) }
}

/// Each has one type, and the first has the description. A branch may leave its types to its parent.
fn alternatives(schema: &Json, inherited: &[&str], requires_all: bool) -> Vec<Json> {
    let mut kinds = types(schema);
    let mut all = Vec::new();
    if kinds.is_empty() {
        kinds = inherited.into();
    }
    let has_parts = schema.get("properties").or(schema.get("items")).is_some();
    match branches(schema).filter(|_| !has_parts) {
        Some(branches) => {
            for one in branches.iter().flat_map(|it| alternatives(it, &kinds, requires_all)) {
                all.extend((!all.contains(&one)).then_some(one));
            }
        }
        None => all.extend(kinds.iter().filter_map(|kind| of_type(schema, kind, requires_all))),
    }
    if all.is_empty() {
        all.extend(["string", "number", "boolean"].map(|kind| json!({"type": kind})));
    }
    let notes = bounds(schema).into_iter().chain(combinations(schema)).collect::<Vec<_>>();
    let notes = (!notes.is_empty()).then(|| format!("({})", notes.join(", ")));
    let parts = [schema["description"].as_str(), notes.as_deref(), all[0]["description"].as_str()];
    let description = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    if !description.is_empty() {
        all[0]["description"] = description.into();
    }
    all
}

fn of_type(schema: &Json, kind: &str, requires_all: bool) -> Option<Json> {
    Some(match (kind, schema["properties"].as_object()) {
        ("object", Some(properties)) => {
            let property = |(name, property): (&String, &Json)| {
                let mut all = alternatives(property, &[], requires_all);
                let is_nullable = all.iter().any(|one| one["type"] == "null");
                if requires_all && !is_required(schema, name) && !is_nullable {
                    all.push(json!({"type": "null"}));
                }
                (name.clone(), union(all))
            };
            let required = properties.keys().filter(|it| requires_all || is_required(schema, it));
            json!({
                "type": kind,
                "properties": properties.iter().map(property).collect::<Json>(),
                "required": required.collect::<Vec<_>>(),
                "additionalProperties": false,
            })
        }
        // Strict mode has no maps, and coercion takes an object out of a string.
        ("object", None) => {
            json!({"type": "string", "description": "(a JSON object, written as a string)"})
        }
        ("array", _) => json!({"type": kind, "items": export(&schema["items"], requires_all)}),
        _ if let Some(values) = choices(schema).filter(|_| kind != "null") => {
            let fits = |it: &&Json| type_of(it) == kind || (kind == "number" && it.is_number());
            let values: Vec<_> = values.iter().filter(fits).collect();
            (!values.is_empty()).then(|| json!({"type": kind, "enum": values}))?
        }
        _ => json!({"type": kind}),
    })
}

/// In words, which properties go together in an object that has branches.
pub fn combinations(schema: &Json) -> Option<String> {
    let needs = |branch: &Json| {
        let names = branch["required"].as_array().into_iter().flatten().filter_map(Json::as_str);
        let named = |name: &str| match choices(&branch["properties"][name]) {
            Some([only]) => format!("{name} = {only}"),
            _ => name.into(),
        };
        Some(names.map(named).collect::<Vec<_>>().join(" and ")).filter(|it| !it.is_empty())
    };
    let all = schema.get("properties").and(branches(schema))?.iter().map(needs);
    Some(format!("give {}", all.collect::<Option<Vec<_>>>()?.join("; or ")))
}

pub fn bounds(schema: &Json) -> Vec<String> {
    let said = BOUNDS
        .iter()
        .filter_map(|(key, words)| Some(words.replace("{}", &schema.get(key)?.to_string())));
    said.collect()
}

/// What a value must be, in words.
pub fn form(schema: &Json) -> String {
    let kind = |kind: &Json| match kind.as_str().unwrap_or_default() {
        "array" if schema.get("items").is_some() => {
            format!("an array, each item {}", form(&schema["items"]))
        }
        "object" if let Some(properties) = schema["properties"].as_object() => {
            format!("an object with {}", properties.keys().cloned().collect::<Vec<_>>().join(", "))
        }
        "null" => "null".into(),
        vowel @ ("array" | "integer" | "object") => format!("an {vowel}"),
        other => format!("a {other}"),
    };
    let choices: Vec<_> = match (&schema["type"], branches(schema)) {
        _ if let Some(choices) = schema["enum"].as_array() => {
            choices.iter().map(Json::to_string).collect()
        }
        _ if let Some(only) = schema.get("const") => vec![only.to_string()],
        _ if let Some(words) = combinations(schema) => vec![format!("an object; {words}")],
        (_, Some(branches)) => branches.iter().map(form).collect(),
        (Json::Array(kinds), _) => kinds.iter().map(kind).collect(),
        (Json::Null, _) => vec!["a value that its schema allows".into()],
        (named, _) => vec![kind(named)],
    };
    match bounds(schema) {
        bounds if bounds.is_empty() => choices.join(" or "),
        bounds => format!("{} ({})", choices.join(" or "), bounds.join(", ")),
    }
}
