//! Taking the arguments out of an MCP message changes nothing else, and builds nothing large.

use arbitrary::Result;
use serde_json::{Value as Json, json};

use super::generate::{damage, json, object, pick};
use super::{Input, allocation};
use wardian::dispatch::McpMessage;

pub fn mcp_messages(input: &mut Input<'_>) -> Result<()> {
    let keys = ["arguments", "params", "method", "id", "requestId"];
    let method = pick(input, &["tools/call", "tools/call", "notifications/cancelled", ""])?;
    let (id, arguments) = (json(input, &keys, 1)?, object(input, &keys, 4)?);
    let text = format!(r#"{{"id":{id},"params":{{"arguments":{arguments}}},"method":"{method}"}}"#);
    let text = damage(input, text)?;
    let message = allocation::within(8 * text.len() + 4096, || McpMessage::read(&text));

    let Some(range) = message.arguments.clone() else {
        assert_eq!(message.rest(), text);
        return Ok(());
    };
    let parse = |json: &[u8]| serde_json::from_slice::<Json>(json).ok();
    // serde also takes an array for a struct, which the MCP library then refuses.
    if let Some(mut whole) = parse(&text).filter(|whole| whole["params"].is_object()) {
        assert_eq!(whole["method"], "tools/call");
        let taken = std::mem::replace(&mut whole["params"]["arguments"], json!({}));
        assert_eq!((parse(&text[range]), parse(&message.rest())), (Some(taken), Some(whole)));
    }
    Ok(())
}
