//! The dispatcher as an MCP server, for either transport.
//!
//! - Assumes: the transport has admitted each tool call.
//! - Does not trust: the call's name and arguments.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use wardian::Cancel;
use wardian::dispatch::{Format, ToolCall};
use wardian::internal::{Place, lock};

use crate::caller::{Admitted, Busy, Caller, off_the_executor};

#[derive(Clone)]
pub struct Mcp(pub Arc<Caller>);

/// A tool call as its transport has admitted it. The request that rmcp gets has no arguments.
pub struct Arrival {
    /// In the caller's line of arrivals.
    pub place: Place,
    pub admitted: Admitted,
    pub arguments: Bytes,
    pub cancel: Cancel,
}

/// How it travels through rmcp, among a request's extensions.
#[derive(Clone)]
pub struct Attached(Arc<Mutex<Option<Arrival>>>);

impl Arrival {
    pub fn attached(self) -> Attached {
        Attached(Arc::new(Mutex::new(Some(self))))
    }

    fn of(context: &RequestContext<RoleServer>) -> Option<Self> {
        let over_http = || context.extensions.get::<Parts>()?.extensions.get();
        let Attached(arrival) = context.extensions.get().or_else(over_http)?;
        lock(arrival).take()
    }
}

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
        if let Some(busy) = context.extensions.get::<Busy>() {
            let text = format!("Error: {}", busy.message);
            return result(Ok(
                json!({"content": [{"type": "text", "text": text}], "isError": true}),
            ));
        }
        let Some(Arrival { place, admitted, arguments, cancel }) = Arrival::of(&context) else {
            return Err(ErrorData::invalid_params("the call names a field twice", None));
        };
        let (caller, stop) = (self.0.clone(), cancel.clone());
        let head =
            format!(r#"{{"id":{},"name":{},"arguments":"#, json!(context.id), json!(request.name));
        let start = move |arguments: &[u8]| {
            let call = ToolCall::parse([head.as_bytes(), arguments, b"}"].concat());
            let call = call.caller(&caller.name).cancel_with(&stop).keep_turn(&admitted.turn);
            (caller.dispatcher.dispatch(call), admitted)
        };
        let mut answering = std::pin::pin!(async {
            let (answer, admitted) = self.0.take_in(Some(place), arguments, start).await;
            (answer.await, admitted)
        });
        let (answer, _admitted) = tokio::select! {
            biased;
            () = context.ct.cancelled() => {
                cancel.cancel();
                answering.await
            }
            answered = &mut answering => answered,
        };
        self.0.metrics.note_answer(&answer);
        if answer.is_unknown_tool() {
            return Err(ErrorData::invalid_params(answer.text().to_owned(), None));
        }
        off_the_executor(true, move || result(without_rounding(&answer.to_json()))).await
    }
}

fn result(json: serde_json::Result<serde_json::Value>) -> Result<CallToolResponse, ErrorData> {
    let parsed: CallToolResult = json.and_then(serde_json::from_value).map_err(internal)?;
    let mut result = CallToolResult::success(parsed.content);
    (result.structured_content, result.is_error) = (parsed.structured_content, parsed.is_error);
    Ok(result.into())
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
