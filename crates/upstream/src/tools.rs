//! A server's tools, and the check of a call's arguments.
//!
//! - Assumes: the transport has bounded the size of a page of the list.
//! - Does not trust: the list, its schemas, or the arguments.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::names::python_names;
use super::secrets::Secrets;
use wardian_data::Value;
use wardian_formats::arguments::{self, Absent};
use wardian_formats::schema::{normalize_loosely, written_out};

const MOST_TOOLS: usize = 10_000;
const MOST_BYTES: usize = 16 << 20;
const LARGEST_SCHEMA: usize = 256 << 10;
/// As the protocol has it.
const LONGEST_NAME: usize = 128;

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub python_name: String,
    pub description: String,
    pub is_read_only: bool,
    /// As text, which takes a fraction of the memory.
    input_schema: String,
    output_schema: Option<String>,
}

#[derive(Default)]
pub struct Tools {
    pub all: Vec<Arc<Tool>>,
    /// How many entries of the list could not be read.
    pub unreadable: usize,
    /// The server's, without the words that its own names have.
    pub secrets: Secrets,
    bytes: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed<'a> {
    name: String,
    description: Option<String>,
    #[serde(borrow)]
    input_schema: Option<&'a RawValue>,
    #[serde(borrow)]
    output_schema: Option<&'a RawValue>,
    annotations: Option<Hints>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hints {
    read_only_hint: Option<bool>,
}

impl Tools {
    /// `entry` is one tool's JSON.
    pub fn add(&mut self, entry: &str, is_offered: impl Fn(&str) -> bool) -> Result<(), String> {
        self.bytes += entry.len();
        if self.all.len() + self.unreadable == MOST_TOOLS || self.bytes > MOST_BYTES {
            return Err(format!("has over {MOST_TOOLS} tools or {MOST_BYTES} bytes"));
        }
        // Any other name could not be shown to whoever approves a call.
        let has_a_fit_name = |Listed { name, .. }: &Listed<'_>| {
            (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control)
        };
        match serde_json::from_str(entry).ok().filter(has_a_fit_name) {
            Some(listed) if is_offered(&listed.name) => self.all.push(Tool::new(listed).into()),
            Some(_) => {}
            None => self.unreadable += 1,
        }
        Ok(())
    }

    /// Once all are there. Of two with one name, the first stays.
    pub fn named(mut self, secrets: &Secrets) -> Self {
        let mut seen = std::collections::HashSet::new();
        self.all.retain(|tool| seen.insert(tool.name.clone()));
        let names = python_names(self.all.iter().map(|tool| tool.name.as_str()));
        self.secrets = secrets.clone();
        for (tool, name) in self.all.iter_mut().zip(names) {
            Arc::make_mut(tool).python_name = name;
            let schema = parse(&tool.input_schema);
            let parameters = properties(&schema).map(|(name, _)| name.as_str());
            self.secrets.spare_words_in(parameters.chain([&*tool.name]));
        }
        self
    }

    pub fn find(&self, name: &str) -> Option<Arc<Tool>> {
        self.all.iter().find(|tool| tool.name == name || tool.python_name == name).cloned()
    }
}

/// One that cannot be read allows anything.
fn parse(schema: &str) -> Json {
    let readable = Some(schema).filter(|text| text.len() <= LARGEST_SCHEMA);
    let parsed = readable.and_then(|text| serde_json::from_str(text).ok());
    parsed.filter(Json::is_object).unwrap_or_else(|| json!({"additionalProperties": true}))
}

impl Tool {
    fn new(listed: Listed<'_>) -> Self {
        Self {
            name: listed.name,
            python_name: String::new(),
            description: listed.description.unwrap_or_default(),
            is_read_only: listed.annotations.and_then(|it| it.read_only_hint).unwrap_or(false),
            input_schema: listed.input_schema.map_or("", RawValue::get).into(),
            output_schema: listed.output_schema.map(|schema| schema.get().into()),
        }
    }

    /// The same, to be shown to a model.
    pub fn without(&self, secrets: &Secrets) -> Self {
        let mut tool = self.clone();
        let texts = [&mut tool.description, &mut tool.input_schema];
        for text in texts.into_iter().chain(&mut tool.output_schema) {
            secrets.hide_credentials(text);
        }
        tool
    }

    /// As a model is shown it.
    pub fn input_schema(&self) -> Json {
        normalize_loosely(&parse(&self.input_schema)).0
    }

    /// Null if it has none.
    pub fn output_schema(&self) -> Json {
        self.output_schema.as_ref().map(|text| normalize_loosely(&parse(text)).0).into()
    }

    /// Gives them under their own names, as they will be sent. What the server's own schema allows
    /// is left as it is.
    pub fn check(
        &self,
        args: &[Value],
        kwargs: Vec<(String, Value)>,
    ) -> Result<Vec<(String, Value)>, String> {
        if !args.is_empty() {
            return Err("it takes its arguments by keyword".into());
        }
        let own_schema = parse(&self.input_schema);
        let schema = written_out(&own_schema);
        let known: Vec<_> = properties(&schema).map(|(name, _)| name.as_str()).collect();
        let aliases = python_names(known.iter().copied());
        let own_name = |(name, value): (String, Value)| {
            let place = aliases.iter().position(|alias| *alias == name);
            (place.map_or(name, |place| known[place].into()), value)
        };
        let mut given = kwargs.into_iter().map(own_name).collect::<Value>().with_lists_for_tuples();
        // The server is the judge of formats, and of a schema that we cannot use.
        let validator = jsonschema::options().should_validate_formats(false).build(&own_schema);
        let validator = validator.or_else(|_| jsonschema::validator_for(&json!({})));
        let validator = validator.map_err(|why| why.to_string())?;
        if arguments::validate(&given, &validator, &schema, None).is_err() {
            arguments::coerce(&mut given, &schema, Absent::IfNullIsRefused);
            arguments::validate(&given, &validator, &schema, None)?;
        }
        let Value::Dict(pairs) = given else { unreachable!("coercion keeps an object") };
        let named = |(key, value): (Value, _)| (key.as_str().unwrap_or_default().into(), value);
        Ok(pairs.into_iter().map(named).collect())
    }
}

pub(super) fn properties(schema: &Json) -> impl Iterator<Item = (&String, &Json)> + Clone {
    schema["properties"].as_object().into_iter().flatten()
}
