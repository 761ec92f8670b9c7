//! A server's tools, and the check of a call's arguments.
//!
//! - Assumes: nothing.
//! - Does not trust: the list, its schemas, or the arguments.

use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::names::python_names;
use crate::data::Value;
use crate::dispatch::arguments::{self, Absent};
use crate::dispatch::render::brief;
use crate::dispatch::schema::normalize_loosely;
use crate::run::functions::FunctionError;

const MOST_TOOLS: usize = 10_000;
const MOST_BYTES: usize = 16 << 20;
const LARGEST_SCHEMA: usize = 256 << 10;
/// As the protocol has it.
const LONGEST_NAME: usize = 128;

#[derive(Clone)]
pub(crate) struct Tool {
    pub name: String,
    pub python_name: String,
    pub description: String,
    pub is_read_only: bool,
    /// As text, which takes a fraction of the memory.
    schemas: [String; 2],
}

#[derive(Default)]
pub(crate) struct Tools {
    pub all: Vec<Arc<Tool>>,
    bytes: usize,
}

impl Tools {
    pub fn add(&mut self, listed: &Json) -> Result<(), String> {
        let text = |key: &str| listed[key].as_str().unwrap_or_default().to_owned();
        let (name, description) = (text("name"), text("description"));
        let schemas = ["inputSchema", "outputSchema"].map(|key| listed[key].to_string());
        self.bytes += name.len() + description.len() + schemas[0].len() + schemas[1].len();
        if self.all.len() == MOST_TOOLS || self.bytes > MOST_BYTES {
            return Err(format!("has over {MOST_TOOLS} tools or {MOST_BYTES} bytes"));
        }
        // Such a name could not be shown to whoever approves a call.
        if (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control) {
            let is_read_only = listed["annotations"]["readOnlyHint"] == true;
            let python_name = String::new();
            self.all.push(Tool { name, python_name, description, is_read_only, schemas }.into());
        }
        Ok(())
    }

    /// Once all are there. Of two with one name, the first stays.
    pub fn named(mut self) -> Self {
        let mut seen = std::collections::HashSet::new();
        self.all.retain(|tool| seen.insert(tool.name.clone()));
        let names = python_names(self.all.iter().map(|tool| tool.name.as_str()));
        for (tool, name) in self.all.iter_mut().zip(names) {
            Arc::make_mut(tool).python_name = name;
        }
        self
    }

    pub fn find(&self, name: &str) -> Option<Arc<Tool>> {
        self.all.iter().find(|tool| tool.name == name || tool.python_name == name).cloned()
    }
}

impl Tool {
    pub fn input_schema(&self) -> Json {
        self.schema(0)
    }

    /// Null if it has none.
    pub fn output_schema(&self) -> Json {
        self.schema(1)
    }

    fn schema(&self, which: usize) -> Json {
        match &self.schemas[which] {
            text if text.len() > LARGEST_SCHEMA => {
                serde_json::json!({"additionalProperties": true})
            }
            text => normalize_loosely(&serde_json::from_str(text).unwrap_or_default()).0,
        }
    }

    /// Gives them under their own names, as they will be sent.
    pub fn check(
        &self,
        args: &[Value],
        kwargs: Vec<(String, Value)>,
    ) -> Result<Vec<(String, Value)>, String> {
        if !args.is_empty() {
            return Err("it takes its arguments by keyword".into());
        }
        let schema = self.input_schema();
        let known: Vec<_> = properties(&schema).map(|(name, _)| name.as_str()).collect();
        let aliases = python_names(known.iter().copied());
        let own_name = |(name, value): (String, Value)| {
            let place = aliases.iter().position(|alias| *alias == name);
            (place.map_or(name, |place| known[place].into()), value)
        };
        let mut given = kwargs.into_iter().map(own_name).collect::<Value>().with_lists_for_tuples();
        arguments::coerce(&mut given, &schema, Absent::IfNullIsRefused);
        let validator = jsonschema::validator_for(&schema).map_err(|why| {
            format!("its server's schema is not valid: {}", brief(&why.to_string()))
        })?;
        arguments::validate(&given, &validator, &schema, None)?;
        let Value::Dict(pairs) = given else { unreachable!("coercion keeps an object") };
        let pairs =
            pairs.into_iter().map(|(key, it)| (key.as_str().unwrap_or_default().into(), it));
        let pairs: Vec<_> = pairs.collect();
        to_json(&pairs).map_err(|error| error.message).map(|_| pairs)
    }
}

pub(super) fn properties(schema: &Json) -> impl Iterator<Item = (&String, &Json)> + Clone {
    schema["properties"].as_object().into_iter().flatten()
}

pub(super) fn to_json(kwargs: &[(String, Value)]) -> Result<Map<String, Json>, FunctionError> {
    fn is_too_big(value: &Value) -> bool {
        match value {
            Value::BigInt(digits) => digits.parse::<u64>().is_err(),
            Value::List(items) => items.iter().any(is_too_big),
            Value::Dict(pairs) => pairs.iter().any(|(_, value)| is_too_big(value)),
            _ => false,
        }
    }
    let convert = |(name, value): &(String, Value)| {
        if is_too_big(value) {
            let why =
                format!("`{}` has an integer beyond 64 bits, which would be rounded", brief(name));
            return Err(FunctionError::new("TypeError", why));
        }
        Ok((name.clone(), serde_json::to_value(value.as_json())?))
    };
    kwargs.iter().map(convert).collect()
}
