//! The dispatcher as an MCP server, for either transport.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use wardian::Cancel;
use wardian::dispatch::{Format, ToolCall};

use super::Caller;

#[derive(Clone)]
pub struct Mcp(pub Arc<Caller>);

fn internal(error: serde_json::Error) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

impl ServerHandler for Mcp {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("wardian", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = serde_json::from_value(self.0.dispatcher.definitions(Format::Mcp).into());
        tools.map(ListToolsResult::with_all_items).map_err(internal)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self.0.admit(1) {
            Ok(_admitted) => {
                let (raw, cancel) = (
                    json!({"id": context.id, "name": request.name, "arguments": request.arguments}),
                    Cancel::new(),
                );
                let call =
                    ToolCall::parse(raw.to_string()).caller(&self.0.name).cancel_with(&cancel);
                let mut answer = std::pin::pin!(self.0.dispatcher.dispatch(call));
                let answer = tokio::select! {
                    answer = &mut answer => answer,
                    () = context.ct.cancelled() => {
                        cancel.cancel();
                        answer.await
                    }
                };
                self.0.metrics.note_answer(&answer);
                if answer.is_unknown_tool() {
                    return Err(ErrorData::invalid_params(answer.text().to_owned(), None));
                }
                without_rounding(&answer.to_json())
            }
            Err(busy) => Ok(
                json!({"content": [{"type": "text", "text": format!("Error: {}", busy.message)}], "isError": true}),
            ),
        };
        let parsed: CallToolResult = result.and_then(serde_json::from_value).map_err(internal)?;
        let mut result = CallToolResult::success(parsed.content);
        (result.structured_content, result.is_error) = (parsed.structured_content, parsed.is_error);
        Ok(result.into())
    }
}

/// rmcp would turn a big integer into a float, so such a result goes as text.
fn without_rounding(answer: &str) -> serde_json::Result<serde_json::Value> {
    use wardian::Value;
    fn has_big_integer(value: &Value) -> bool {
        match value {
            Value::BigInt(_) => true,
            Value::List(items) => items.iter().any(has_big_integer),
            Value::Dict(pairs) => pairs.iter().any(|(_, value)| has_big_integer(value)),
            _ => false,
        }
    }
    let mut answer: Value = serde_json::from_str(answer)?;
    if let Value::Dict(fields) = &mut answer
        && let Some((_, Value::Dict(outcome))) =
            fields.iter_mut().find(|(key, _)| key.as_str() == Some("structuredContent"))
        && let Some((key, result)) = outcome.iter_mut().find(|(_, value)| has_big_integer(value))
    {
        let text = serde_json::to_string(&result.as_json())?;
        (*key, *result) = ("result_repr".into(), text.into());
    }
    serde_json::to_value(answer.as_json())
}
