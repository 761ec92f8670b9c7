//! Schemas as calls are validated against them, and as the vendors' strict modes accept them.
//!
//! - Assumes: calls are validated against the full schema, not the exported one.
//! - Does not trust: that references in a schema resolve, or end.

use serde_json::{Map, Value as Json, json};

/// Deep enough for any real schema, and so a bound on those that refer to themselves.
const MOST_REFERENCES: usize = 200;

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

pub(super) fn branches(schema: &Json) -> Option<&Vec<Json>> {
    schema.get("anyOf").or(schema.get("oneOf"))?.as_array()
}

pub(super) fn is_required(schema: &Json, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

/// Writes out each `$ref`, and makes objects that list their properties refuse others.
pub(super) fn normalize(root: &Json) -> Result<Json, String> {
    let mut schema = root.clone();
    expand(&mut schema, root, &mut 0)?;
    Ok(schema)
}

fn expand(schema: &mut Json, root: &Json, references: &mut usize) -> Result<(), String> {
    let Some(fields) = schema.as_object_mut() else { return Ok(()) };
    while let Some(reference) = fields.remove("$ref") {
        *references += 1;
        let target =
            reference.as_str().and_then(|text| root.pointer(text.strip_prefix('#')?)?.as_object());
        let target =
            target.ok_or_else(|| format!("the $ref {reference} is not in the schema itself"))?;
        if *references > MOST_REFERENCES {
            return Err("it refers to itself, which strict mode does not allow".into());
        }
        target
            .iter()
            .for_each(|(key, value)| _ = fields.entry(key).or_insert_with(|| value.clone()));
    }
    fields.retain(|key, _| key != "$defs" && key != "definitions");
    if fields.contains_key("properties") {
        fields.entry("additionalProperties").or_insert(false.into());
    }
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("properties", Json::Object(all)) => {
                all.values_mut().try_for_each(|one| expand(one, root, references))?
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Json::Array(all)) => {
                all.iter_mut().try_for_each(|one| expand(one, root, references))?
            }
            ("items" | "additionalProperties", one) => expand(one, root, references)?,
            _ => {}
        }
    }
    Ok(())
}

/// A normalized schema in the subset that all vendors take. OpenAI also wants every property
/// required, so there the optional ones become nullable.
pub(super) fn export(schema: &Json, requires_all: bool) -> Json {
    let mut notes = bounds(schema);
    let mut out: Map<_, _> = ["type", "enum", "const"]
        .into_iter()
        .filter_map(|key| Some((key.into(), schema.get(key)?.clone())))
        .collect();
    let is = |kind: &str| {
        schema["type"] == kind
            || schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|k| k == kind))
    };
    if let Some(branches) = branches(schema) {
        out.insert(
            "anyOf".into(),
            branches.iter().map(|branch| export(branch, requires_all)).collect(),
        );
    } else if let Some(properties) = schema["properties"].as_object() {
        let property = |(name, property): (&String, &Json)| {
            let exported = export(property, requires_all);
            (
                name.clone(),
                if requires_all && !is_required(schema, name) {
                    nullable(exported)
                } else {
                    exported
                },
            )
        };
        let required = properties.keys().filter(|name| requires_all || is_required(schema, name));
        out.insert("required".into(), required.cloned().collect());
        out.insert("properties".into(), properties.iter().map(property).collect());
        out.insert("additionalProperties".into(), false.into());
        out.entry("type").or_insert("object".into());
    } else if is("object") {
        // Strict mode has no maps, and coercion takes an object out of a string.
        out.insert("type".into(), "string".into());
        notes.insert(0, "a JSON object, written as a string".into());
    } else if is("array") {
        out.insert("items".into(), export(&schema["items"], requires_all));
    } else if out.is_empty() {
        out.insert("type".into(), json!(["string", "number", "boolean"]));
    }
    let notes = (!notes.is_empty()).then(|| format!("({})", notes.join(", ")));
    let description: Vec<_> =
        schema["description"].as_str().into_iter().chain(notes.as_deref()).collect();
    if !description.is_empty() {
        out.insert("description".into(), description.join(" ").into());
    }
    out.into()
}

fn nullable(mut schema: Json) -> Json {
    let null = json!({"type": "null"});
    if let Some(branches) = schema.get_mut("anyOf").and_then(Json::as_array_mut) {
        branches.extend((!branches.contains(&null)).then_some(null));
    } else if schema["type"].is_string() && schema.get("enum").or(schema.get("const")).is_none() {
        schema["type"] = json!([schema["type"], "null"]);
    } else {
        schema = json!({"anyOf": [schema, null]});
    }
    schema
}

fn bounds(schema: &Json) -> Vec<String> {
    let said = BOUNDS
        .iter()
        .filter_map(|(key, words)| Some(words.replace("{}", &schema.get(key)?.to_string())));
    said.collect()
}

/// What a value must be, in words.
pub(super) fn form(schema: &Json) -> String {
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
