//! Calls whose session the application chooses, as the adapters for agent frameworks do.
//!
//! - Assumes: the application names the conversation truly.
//! - Does not trust: a `session` that the model sends all the same. It may be another user's.

use serde_json::Value as Json;

use super::Format;
use super::builtin::Builtin;
use super::catalog::{Body, Entry};
use super::describe::NOTHING_LASTS;
use wardian_data::Value;
use wardian_formats::arguments;

const ALL_LASTS: &str = "All calls share one session, so variables and files last between them.";

impl Entry {
    fn takes_a_session(&self) -> bool {
        matches!(self.body, Body::Builtin(_)) && self.schema["properties"].get("session").is_some()
    }

    fn schema_without_session(&self) -> Json {
        let mut schema = self.schema.clone();
        if let Json::Object(properties) = &mut schema["properties"] {
            properties.remove("session");
        }
        if let Json::Array(required) = &mut schema["required"] {
            required.retain(|name| name != "session");
        }
        schema
    }

    /// `None` if the model has no use for the tool.
    pub(super) fn in_conversation(&self, format: Format, description: &str) -> Option<Json> {
        let schema = match self.body {
            Body::Builtin(Builtin::CloseSession) => return None,
            _ if self.takes_a_session() => &self.schema_without_session(),
            _ => &self.schema,
        };
        Some(format.definition(self, &description.replace(NOTHING_LASTS, ALL_LASTS), schema))
    }

    /// [`check`](Self::check), with `conversation` as the session.
    pub(super) fn check_in(&self, conversation: &str, given: Value) -> Result<Value, String> {
        if !self.takes_a_session() {
            return self.check(given);
        }
        // The schema's bounds are for names that a model chooses.
        let given = with_session(arguments::into_object(given)?, "any");
        Ok(with_session(self.check_as(given, &self.schema_without_session())?, conversation))
    }
}

fn with_session(mut arguments: Value, name: &str) -> Value {
    if let Value::Dict(pairs) = &mut arguments {
        pairs.retain(|(key, _)| key.as_str() != Some("session"));
        pairs.push(("session".into(), name.into()));
    }
    arguments
}
