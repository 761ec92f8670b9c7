//! The application's own tools.
//!
//! - Assumes: they come from the application.
//! - Does not trust: that their names and schemas are valid.

use super::application::Application;
use super::catalog::{Body, Entry, Hints, compile};
use serde_json::Value as Json;
use wardian_base::{Error, Result};
use wardian_run::functions::Function;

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

    pub(super) fn into_entry(self) -> Result<Entry> {
        let Function { name, description, changes_state, .. } = self.function.clone();
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        if !(1..=64).contains(&name.len()) || !name.chars().all(is_name) {
            return Err(Error::config(format!(
                "{name:?} cannot name a tool; use up to 64 letters, digits, _ and -"
            )));
        }
        let output =
            self.output_schema.as_ref().map(|schema| compile(&name, schema)).transpose()?;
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
