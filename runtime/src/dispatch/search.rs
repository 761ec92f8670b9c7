//! The tool by which a model finds the upstream servers' tools.
//!
//! - Assumes: the arguments have passed its schema.
//! - Does not trust: the query.

use serde_json::json;

use super::catalog::{Body, Entry, Hints};
use super::content::Content;
use crate::sandbox::ServerListing;
use crate::sandbox::{Attempt, Sandbox};
use wardian_base::Result;
use wardian_data::{Outcome, Status, Value};

pub(super) const NAME: &str = "search_tools";

pub(super) fn entry() -> Result<Entry> {
    let about = "Finds tools that run_python's code can await, and gives their signatures and documentation.";
    let query =
        "Words to look for, a full name like server.tool, or a server's name to list its tools.";
    let schema = json!({
        "type": "object",
        "properties": {"query": {"type": "string", "description": query}},
        "required": ["query"],
    });
    let entry = Entry::new(NAME.into(), about.into(), "python", &schema, Body::Search)?;
    Ok(Entry { hints: Hints { is_read_only: true, ..Hints::default() }, ..entry })
}

pub(super) async fn run(
    sandbox: &Sandbox,
    listing: &ServerListing,
    attempt: Attempt,
    arguments: &Value,
) -> Result<Content> {
    let query = arguments.get("query").and_then(Value::as_str).unwrap_or_default();
    let text = listing.search(query, sandbox.policy().tools.output as usize).await;
    attempt.finish(Ok(Outcome::new(Status::Ok))).map(|_| Content { text, ..Content::default() })
}
