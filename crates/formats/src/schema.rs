//! Schemas as calls are coerced and validated against them.
//!
//! - Assumes: nothing.
//! - Does not trust: that references in a schema resolve, or end, or that it is small once they are
//!   written out.

use serde_json::{Map, Value as Json, json};

/// Enough for any real schema.
const MOST_REFERENCES: usize = 200;
const MOST_DEPTH: usize = 64;
/// Of the text that references bring in.
const MOST_BYTES: usize = 1 << 20;

const REMARKS: [&str; 5] = ["description", "title", "default", "examples", "$comment"];
/// Keywords whose schemas only test a value, and do not say which members it has.
const TESTS: [&str; 9] = [
    "not",
    "if",
    "then",
    "else",
    "contains",
    "propertyNames",
    "additionalItems",
    "unevaluatedItems",
    "unevaluatedProperties",
];

pub fn branches(schema: &Json) -> Option<&Vec<Json>> {
    schema.get("anyOf").or(schema.get("oneOf"))?.as_array()
}

pub fn is_required(schema: &Json, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

/// The types that it names itself, or that its values have.
pub fn types(schema: &Json) -> Vec<&str> {
    let mut all: Vec<_> = match &schema["type"] {
        Json::Array(kinds) => kinds.iter().filter_map(Json::as_str).collect(),
        Json::String(kind) => vec![kind],
        _ if let Some(values) = choices(schema) => values.iter().map(type_of).collect(),
        _ if schema.get("properties").is_some() => vec!["object"],
        _ if schema.get("items").is_some() => vec!["array"],
        _ => Vec::new(),
    };
    let mut seen = std::collections::HashSet::new();
    all.retain(|kind| seen.insert(*kind));
    all
}

pub fn choices(schema: &Json) -> Option<&[Json]> {
    schema.get("const").map(std::slice::from_ref).or_else(|| Some(schema["enum"].as_array()?))
}

pub fn type_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(number) if number.is_f64() => "number",
        Json::Number(_) => "integer",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}

/// Writes out each `$ref` and `allOf`, and makes objects that list their properties refuse others.
/// The root lists all that its branches have.
pub fn normalize(root: &Json) -> Result<Json, String> {
    let (schema, problem) = normalize_loosely(root);
    problem.map_or(Ok(schema), Err)
}

/// The same, but a part that cannot be written out allows anything. Also says why.
pub fn normalize_loosely(root: &Json) -> (Json, Option<String>) {
    let (mut schema, problem) = expanded(root);
    close(&mut schema, true);
    (schema, problem)
}

/// Only writes it out, and leaves its objects as open as they were.
pub fn written_out(root: &Json) -> Json {
    let (mut schema, _) = expanded(root);
    if schema["properties"].is_object() {
        list_properties_of_branches(&mut schema);
    }
    schema
}

fn expanded(root: &Json) -> (Json, Option<String>) {
    let mut expansion = Expansion { root, open: Vec::new(), count: 0, bytes: 0, problem: None };
    let mut schema = root.clone();
    expansion.expand(&mut schema, 0);
    let are_objects = |all: &Vec<Json>| all.iter().all(|one| types(one) == ["object"]);
    if schema.get("type").is_none() && branches(&schema).is_some_and(are_objects) {
        schema["type"] = "object".into();
    }
    if let Some(fields) = schema.as_object_mut() {
        fields.entry("properties").or_insert(json!({}));
    }
    (schema, expansion.problem)
}

struct Expansion<'a> {
    root: &'a Json,
    /// The references that are being written out.
    open: Vec<String>,
    count: usize,
    bytes: usize,
    problem: Option<String>,
}

impl Expansion<'_> {
    fn expand(&mut self, schema: &mut Json, depth: usize) {
        if depth > MOST_DEPTH {
            self.problem = Some(format!("it nests over {MOST_DEPTH} deep"));
            *schema = json!({});
        }
        let Some(fields) = schema.as_object_mut() else { return };
        fields.retain(|key, _| !["$defs", "definitions", "$id"].contains(&key.as_str()));
        // With no properties, an object inside the arguments is one of any form.
        let is_closed = fields.get("additionalProperties") == Some(&Json::Bool(false));
        if depth > 0 && !is_closed && fields.get("properties") == Some(&json!({})) {
            fields.remove("properties");
            fields.entry("type").or_insert("object".into());
        }
        for (key, value) in fields.iter_mut() {
            parts(key, value).into_iter().for_each(|part| self.expand(part, depth + 1));
        }
        let mut others = match fields.remove("allOf") {
            Some(Json::Array(all)) => all,
            _ => Vec::new(),
        };
        if let Some(reference) = fields.remove("$ref") {
            match self.target(reference.as_str().unwrap_or_default(), depth) {
                Ok(target) => others.insert(0, target),
                Err(why) => self.problem = Some(why),
            }
        }
        others.into_iter().for_each(|other| merge(schema, other));
    }

    fn target(&mut self, reference: &str, depth: usize) -> Result<Json, String> {
        let target = reference.strip_prefix('#').and_then(|path| self.root.pointer(path));
        let target =
            target.ok_or_else(|| format!("the $ref {reference:?} is not in the schema itself"))?;
        if self.open.iter().any(|open| open == reference) {
            return Err("it refers to itself, which strict mode does not allow".into());
        } else if self.count >= MOST_REFERENCES || self.bytes > MOST_BYTES {
            return Err("it is too large once its references are written out".into());
        }
        self.count += 1;
        self.bytes += target.to_string().len();
        let mut target = target.clone();
        self.open.push(reference.into());
        self.expand(&mut target, depth + 1);
        self.open.pop();
        Ok(target)
    }
}

/// The schemas that a keyword's value holds.
fn parts<'a>(key: &str, value: &'a mut Json) -> Vec<&'a mut Json> {
    let is_one = matches!(key, "items" | "additionalProperties") || TESTS.contains(&key);
    let are_named =
        matches!(key, "properties" | "patternProperties" | "dependentSchemas" | "dependencies");
    if is_one && !value.is_array() {
        return vec![value];
    }
    match value {
        Json::Object(all) if are_named => all.values_mut().collect(),
        Json::Array(all)
            if matches!(key, "anyOf" | "oneOf" | "allOf" | "prefixItems" | "items") =>
        {
            all.iter_mut().collect()
        }
        _ => Vec::new(),
    }
}

/// Makes `schema` ask for what `other` does too. What cannot be joined stays under `allOf`.
fn merge(schema: &mut Json, other: Json) {
    let (fields, theirs) = match (schema, other) {
        (Json::Object(fields), Json::Object(theirs)) => (fields, theirs),
        (Json::Bool(false), _) | (_, Json::Bool(true)) => return,
        (schema, other) => return *schema = other,
    };
    let mut left = Map::new();
    for (key, value) in theirs {
        match (key.as_str(), fields.get_mut(&key), value) {
            (_, None, value) => _ = fields.insert(key, value),
            ("properties", Some(Json::Object(ours)), Json::Object(theirs)) => {
                for (name, property) in theirs {
                    merge(ours.entry(name).or_insert(json!({})), property);
                }
            }
            ("required" | "allOf", Some(Json::Array(ours)), Json::Array(mut theirs)) => {
                theirs.retain(|one| !ours.contains(one));
                ours.extend(theirs);
            }
            (name, Some(ours), value) if *ours == value || REMARKS.contains(&name) => {}
            (_, _, value) => _ = left.insert(key, value),
        }
    }
    if let (false, Json::Array(all)) = (left.is_empty(), fields.entry("allOf").or_insert(json!([])))
    {
        all.push(left.into());
    }
    fields.retain(|key, value| key != "allOf" || *value != json!([]));
}

/// A branch of an object that has properties of its own must let those pass, and so stays open.
fn close(schema: &mut Json, may_close: bool) {
    let has_properties = schema["properties"].is_object();
    if has_properties {
        list_properties_of_branches(schema);
    }
    let Some(fields) = schema.as_object_mut() else { return };
    if has_properties && may_close {
        fields.entry("additionalProperties").or_insert(false.into());
    }
    for (key, value) in fields {
        let may_close = match key.as_str() {
            "anyOf" | "oneOf" => may_close && !has_properties,
            "properties" | "items" | "prefixItems" | "additionalProperties" => true,
            _ => continue,
        };
        parts(key, value).into_iter().for_each(|part| close(part, may_close));
    }
}

fn list_properties_of_branches(schema: &mut Json) {
    let mut found: std::collections::BTreeMap<String, Vec<Json>> = Default::default();
    let listed =
        branches(schema).into_iter().flatten().filter_map(|it| it["properties"].as_object());
    for (name, form) in listed.flatten() {
        let forms = found.entry(name.clone()).or_default();
        if forms.last() != Some(form) {
            forms.push(form.clone());
        }
    }
    for (name, mut forms) in found {
        if schema["properties"].get(&name).is_none() {
            schema["properties"][name] =
                if forms.len() == 1 { forms.remove(0) } else { json!({"anyOf": forms}) };
        }
    }
}
