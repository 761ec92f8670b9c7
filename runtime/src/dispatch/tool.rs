//! The catalog's entries, and the application's own tools.

use std::time::Instant;

use jsonschema::Validator;
use serde_json::{Value as Json, json};

use super::answer::{Content, json_text};
use super::builtin::Builtin;
use super::{Shared, ToolCall, arguments, portable, render};
use crate::function::{Verdict, Worker};
use crate::python::{Stop, Watch};
use crate::sandbox::Attempt;
use crate::{Call, Error, Function, Outcome, Result, Status, Value};

/// One of the application's tools. It runs on the host, so treat its arguments as untrusted.
///
/// ```
/// use serde_json::json;
/// use wardian::{Function, dispatch::Tool};
///
/// let stock = Function::new("stock", |call| Ok((call.arg(0, "item")?.as_str() == Some("tea")).into()));
/// let schema = json!({"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]});
/// let tool = Tool::new(stock.description("Whether an item is in stock"), schema).toolset("shop");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tool {
    function: Function,
    schema: Json,
    output_schema: Option<Json>,
    version: String,
    toolset: String,
}

impl Tool {
    /// The function gives the name and the description, and gets the arguments by keyword, after
    /// they have passed `schema`. If it changes state, each call needs the sandbox's approval.
    pub fn new(function: Function, schema: Json) -> Self {
        Self {
            function,
            schema,
            output_schema: None,
            version: "1".into(),
            toolset: "application".into(),
        }
    }

    /// Shown in MCP's catalog and in audit records. The default is `1`.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = version.into();
        self
    }

    /// The name by which a policy can turn it off. The default is `application`.
    pub fn toolset(mut self, toolset: impl Into<String>) -> Self {
        self.toolset = toolset.into();
        self
    }

    /// A result that does not match this never reaches the model.
    pub fn output_schema(mut self, schema: Json) -> Self {
        self.output_schema = Some(schema);
        self
    }

    pub(super) fn into_entry(mut self) -> Result<Entry> {
        let Function { name, description, changes_state, .. } = self.function.clone();
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        if !(1..=64).contains(&name.len()) || !name.chars().all(is_name) {
            return Err(Error::Config(format!(
                "{name:?} cannot name a tool; use up to 64 letters, digits, _ and -"
            )));
        }
        let output =
            self.output_schema.as_ref().map(|schema| compile(&name, schema)).transpose()?;
        if let Some(fields) =
            self.schema.as_object_mut().filter(|fields| !fields.contains_key("$ref"))
        {
            fields.entry("properties").or_insert(json!({}));
        }
        let body = Body::Application(Box::new(Application {
            function: self.function.with_own_threads(),
            output,
        }));
        Ok(Entry {
            version: self.version,
            output_schema: self.output_schema,
            hints: Hints {
                is_read_only: !changes_state,
                is_destructive: changes_state,
                reaches_outside: true,
            },
            ..Entry::new(name, description, &self.toolset, &self.schema, body)?
        })
    }
}

fn compile(tool: &str, schema: &Json) -> Result<Validator> {
    jsonschema::validator_for(schema).map_err(|why| bad_schema(tool, &why.to_string()))
}

fn bad_schema(tool: &str, why: &str) -> Error {
    Error::Config(format!("cannot use the schema of the tool {tool:?}: {why}"))
}

pub(super) struct Entry {
    pub name: String,
    pub version: String,
    pub description: String,
    pub toolset: String,
    pub schema: Json,
    pub output_schema: Option<Json>,
    pub hints: Hints,
    pub body: Body,
    validator: Validator,
}

#[derive(Default)]
pub(super) struct Hints {
    pub is_read_only: bool,
    pub is_destructive: bool,
    pub reaches_outside: bool,
}

pub(super) enum Body {
    Builtin(Builtin),
    Application(Box<Application>),
}

impl Entry {
    pub fn new(
        name: String,
        description: String,
        toolset: &str,
        schema: &Json,
        body: Body,
    ) -> Result<Self> {
        let schema = portable::normalize(schema).map_err(|why| bad_schema(&name, &why))?;
        if schema["type"] != "object" {
            return Err(bad_schema(&name, "its type must be \"object\""));
        }
        let (validator, version, toolset) = (compile(&name, &schema)?, "1".into(), toolset.into());
        Ok(Self {
            name,
            version,
            description,
            toolset,
            schema,
            output_schema: None,
            hints: Hints::default(),
            body,
            validator,
        })
    }

    pub fn check(&self, given: Value) -> Result<Value, String> {
        let mut given = arguments::into_object(given)?;
        if let Body::Builtin(builtin) = self.body {
            builtin.tidy(&mut given)?;
        }
        arguments::coerce(&mut given, &self.schema);
        arguments::validate(&given, &self.validator, &self.schema).map(|()| given)
    }
}

pub(super) struct Application {
    function: Function,
    output: Option<Validator>,
}

impl Application {
    pub async fn run(
        &self,
        shared: &Shared,
        call: &ToolCall,
        attempt: Attempt,
        arguments: Value,
    ) -> Result<Content> {
        let (worker, policy) = (Worker::new(None), shared.sandbox.policy());
        let Value::Dict(pairs) = arguments else {
            unreachable!("arguments are checked to be an object")
        };
        let kwargs = pairs
            .into_iter()
            .map(|(name, value)| (name.as_str().unwrap_or_default().into(), value))
            .collect();
        let (name, caller, context) =
            (self.function.name.clone(), call.caller.clone(), call.context.clone());
        let asked =
            Call { name, args: Vec::new(), kwargs, caller, context, nesting: worker.nesting() };

        let started = *attempt.progress.facts().started.insert(Instant::now());
        let watch = Watch::new(started, policy.limits.timeout, call.cancel.clone());
        let invoking = shared.sandbox.0.functions.invoke(&worker, &self.function, asked);
        let limit = policy.tools.output as usize;
        let verdict = watch.wait(invoking).await.and_then(|verdict| verdict);
        // An async function can keep the thread past the deadline.
        let ended = match verdict.and_then(|verdict| watch.check().map(|_| verdict)) {
            Ok(Verdict::Returned(value)) => self
                .present(value, limit)
                .map_err(|why| Outcome::failed(Status::Exception, "InvalidOutput", why)),
            Ok(Verdict::Raised(error)) => {
                Err(Outcome::failed(Status::Exception, &error.type_name, error.message))
            }
            Ok(Verdict::Refused(error)) => Err(Outcome::forbidden(error.message)),
            Err(Stop::Host(error)) => {
                return attempt.finish(Err(error)).map(|_| Content::default());
            }
            Err(Stop::Timeout) => Err(Outcome::timed_out(policy.limits.timeout)),
            Err(Stop::Cancelled) => Err(Outcome::cancelled()),
            Err(other) => {
                Err(Outcome::failed(Status::Crashed, "HostFunctionPanic", other.to_string()))
            }
        };
        let outcome = ended.as_ref().err().cloned().unwrap_or_else(|| Outcome::new(Status::Ok));
        let usage = attempt.progress.facts().usage_so_far();
        attempt.finish(Ok(Outcome { usage, ..outcome }))?;
        Ok(ended.unwrap_or_else(|failed| {
            Content::error(render::cut(
                &failed.error.map(|e| e.to_string()).unwrap_or_default(),
                limit,
            ))
        }))
    }

    fn present(&self, value: Value, limit: usize) -> Result<Content, &'static str> {
        let value = with_lists_for_tuples(value);
        let json = value.as_json().and_then(|json| serde_json::to_value(json).ok());
        let json = json.ok_or("the tool's result is not something that JSON can hold")?;
        if self.output.as_ref().is_some_and(|schema| !schema.is_valid(&json)) {
            return Err("the tool's result does not match its output schema");
        }
        let text = value.as_str().map_or_else(|| json_text(&value), String::from);
        match value {
            Value::Dict(_) if text.len() <= limit => Ok(Content::object(value)),
            _ if text.len() > limit && self.output.is_some() => {
                Err("the tool's result is larger than the policy's tools.output")
            }
            _ => Ok(Content { text: render::cut(&text, limit), ..Content::default() }),
        }
    }
}

/// A model reads the result, and to it the rows of a query are arrays.
fn with_lists_for_tuples(value: Value) -> Value {
    match value {
        Value::List(items) | Value::Tuple(items) => {
            Value::List(items.into_iter().map(with_lists_for_tuples).collect())
        }
        Value::Dict(pairs) => {
            pairs.into_iter().map(|(key, value)| (key, with_lists_for_tuples(value))).collect()
        }
        other => other,
    }
}
