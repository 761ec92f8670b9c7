//! The catalog's entries: what each checks, and how it is shown to a model.
//!
//! - Assumes: schemas come from the application.
//! - Does not trust: that they are valid, and any arguments.

use jsonschema::Validator;
use serde_json::{Value as Json, json};

use super::application::Application;
use super::builtin::{ALL, Builtin, has_sessions};
use super::format::Format;
use super::{describe, render, schemas};
use crate::sandbox::Sandbox;
use wardian_base::{Error, Result};
use wardian_data::Value;
use wardian_formats::arguments::Absent;
use wardian_formats::{arguments, portable};

pub(super) fn compile(tool: &str, schema: &Json) -> Result<Validator> {
    jsonschema::validator_for(schema).map_err(|why| bad_schema(tool, &why.to_string()))
}

fn bad_schema(tool: &str, why: &str) -> Error {
    Error::config(format!("cannot use the schema of the tool {tool:?}: {why}"))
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
    pub validator: Validator,
}

#[derive(Default)]
pub(super) struct Hints {
    pub is_read_only: bool,
    pub is_destructive: bool,
    pub reaches_outside: bool,
}

pub(super) enum Body {
    Builtin(Builtin),
    Search,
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
        let schema =
            wardian_formats::schema::normalize(schema).map_err(|why| bad_schema(&name, &why))?;
        if schema["type"] != "object" {
            return Err(bad_schema(&name, "its type must be \"object\""));
        }
        let validator = compile(&name, &schema)?;
        let version = "1".into();
        let toolset = toolset.into();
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

    pub fn is_listed(&self) -> bool {
        !matches!(self.body, Body::Builtin(tool) if tool.is_a_vendors())
    }

    pub fn check(&self, given: Value) -> Result<Value, String> {
        self.check_as(given, &self.schema)
    }

    /// `shown` is the schema that the model has seen, and so words the error.
    pub fn check_as(&self, given: Value, shown: &Json) -> Result<Value, String> {
        let mut given = arguments::into_object(given)?;
        if let Body::Builtin(builtin) = self.body {
            builtin.tidy(&mut given)?;
        }
        arguments::coerce(&mut given, &self.schema, Absent::IfEmpty);
        let any_text_in = matches!(self.body, Body::Builtin(_)).then_some("inputs");
        arguments::validate(&given, &self.validator, shown, any_text_in).map(|_| given)
    }
}

impl Builtin {
    /// Those that the policy's grants allow.
    pub fn entries(sandbox: &Sandbox) -> Result<Vec<Entry>> {
        let policy = sandbox.policy();
        let functions = &sandbox.0.functions.functions;
        let is_granted = |tool: Self| match tool {
            Self::RunPython => true,
            Self::RunShell | Self::Bash | Self::Shell => {
                policy.processes.has_unix()
                    || (policy.microvm.enabled && crate::sandbox::microvm::IS_BUILT)
            }
            Self::CloseSession => has_sessions(policy),
            _ => has_sessions(policy) && policy.workspace.enabled,
        };
        let entry = |&(tool, name, toolset): &(Self, &str, &str)| {
            let description = describe::description(tool, sandbox);
            let schema = schemas::of(tool, policy);
            let mut entry =
                Entry::new(name.into(), description, toolset, &schema, Body::Builtin(tool))?;
            let reaches_outside = tool == Self::RunPython && !functions.is_empty();
            let is_destructive = tool == Self::CloseSession
                || reaches_outside && functions.iter().any(|function| function.changes_state);
            entry.hints = Hints {
                is_read_only: matches!(tool, Self::ReadFile | Self::ListFiles),
                is_destructive,
                reaches_outside,
            };
            entry.output_schema = tool.runs_code().then(render::outcome_schema);
            Ok(entry)
        };
        ALL.iter().filter(|(tool, ..)| is_granted(*tool)).map(entry).collect()
    }
}

impl Format {
    pub(super) fn definition(self, entry: &Entry, description: &str, schema: &Json) -> Json {
        let name = &entry.name;
        let schema = portable::export(schema, matches!(self, Self::OpenAi | Self::Responses));
        match self {
            Self::OpenAi => json!({
                "type": "function",
                "function": {"name": name, "description": description, "parameters": schema, "strict": true},
            }),
            Self::Responses => json!({
                "type": "function", "name": name, "description": description, "parameters": schema, "strict": true,
            }),
            Self::Anthropic => {
                json!({"name": name, "description": description, "input_schema": schema})
            }
            Self::Mcp => {
                let mut tool = json!({
                    "name": name, "description": description, "inputSchema": schema,
                    "annotations": {
                        "readOnlyHint": entry.hints.is_read_only,
                        "destructiveHint": entry.hints.is_destructive,
                        "openWorldHint": entry.hints.reaches_outside,
                    },
                    "_meta": {"wardian/version": entry.version, "wardian/toolset": entry.toolset},
                });
                if let Some(output) =
                    entry.output_schema.as_ref().filter(|schema| schema["type"] == "object")
                {
                    tool["outputSchema"] = output.clone();
                }
                tool
            }
        }
    }
}
