//! The dispatcher as an MCP server, for either transport.
//!
//! - Assumes: the transport has admitted each tool call.
//! - Does not trust: the call's name and arguments.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    InputRequiredResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::mpsc;
use wardian::Cancel;
use wardian::dispatch::{Format, ToolCall};
use wardian_base::line::Place;
use wardian_base::lock::lock;

use crate::caller::{Admitted, Busy, Caller, Reserved, Running, off_the_executor};
use crate::questions::{self, Elicit, Round};

#[derive(Clone)]
pub struct Mcp(pub Arc<Caller>);

/// A tool call as its transport has admitted it. The request that rmcp gets has no arguments.
pub struct Arrival {
    /// In the caller's line of arrivals.
    pub place: Place,
    pub admitted: Admitted,
    pub arguments: Bytes,
    pub cancel: Cancel,
    /// The transport's own way to ask the client, if it has one.
    pub elicit: Option<Elicit>,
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
        let capabilities = ServerCapabilities::builder().enable_tools().enable_resources().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("wardian", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools =
            serde_json::from_value(self.0.dispatcher.definitions_async(Format::Mcp).await.into());
        tools.map(ListToolsResult::with_all_items).map_err(internal)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let busy = |busy: Busy| ErrorData::internal_error(busy.message, None);
        let opened = self.0.resources.open(&request.uri, |name| self.0.session(name)).await;
        let opened = opened.map_err(|why| ErrorData::resource_not_found(why, None))?;
        // From here on, the transport accounts for it.
        let mut reserved = Reserved::default();
        self.0.reserve(&mut reserved, 3 * opened.size).map_err(busy)?;
        let contents = off_the_executor(true, || opened.into_contents(request.uri)).await;
        let contents =
            contents.map_err(|_| ErrorData::internal_error("the file cannot be read", None))?;
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    /// Files are reached by the links in results.
    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(Vec::new()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some(busy) = context.extensions.get::<Busy>() {
            let text = format!("Error: {}", busy.message);
            let refusal = json!({"content": [{"type": "text", "text": text}], "isError": true});
            return result(Ok(refusal), Vec::new());
        }
        let Some(mut arrival) = Arrival::of(&context) else {
            return Err(ErrorData::invalid_params("the call names a field twice", None));
        };
        let can_ask = questions::are_offered(&json!(context.client_capabilities()));
        let asks_in_answers = context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28);
        let elicit = arrival.elicit.take().or_else(|| can_ask.then(|| through_rmcp(&context)));
        let mut running = match &request.request_state {
            None => self.start(&request, &context, arrival, elicit.is_some()),
            Some(name) => {
                drop(arrival);
                let gone =
                    || ErrorData::invalid_params("no call is waiting for these answers", None);
                let (running, round) = self.0.parked.take(name).ok_or_else(gone)?;
                round.answer(|key| request.input_responses.as_ref()?.get(key));
                running
            }
        };
        let (mut answer, _admitted) = loop {
            let asking = async {
                while let Some(round) = running.rounds.recv().await {
                    match &elicit {
                        _ if round.keyed().next().is_none() => round.answer(|_| None),
                        Some(elicit) if !asks_in_answers => round.ask(elicit).await,
                        _ => return round,
                    }
                }
                std::future::pending().await
            };
            tokio::select! {
                biased;
                () = context.ct.cancelled(), if !running.cancel.is_cancelled() => running.cancel.cancel(),
                answered = &mut running.answering => break answered,
                round = asking => return self.park(running, round),
            }
        };
        self.0.metrics.note_answer(&answer);
        if answer.is_unknown_tool() {
            return Err(ErrorData::invalid_params(answer.text().to_owned(), None));
        }
        // Earlier clients would refuse a result that has a link.
        let takes_links = context.protocol_version() >= Some(ProtocolVersion::V_2025_06_18);
        let links = if takes_links { self.0.resources.links_for(&mut answer) } else { Vec::new() };
        off_the_executor(true, move || result(serde_json::from_str(&answer.to_json()), links)).await
    }
}

impl Mcp {
    fn start(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        Arrival { place, admitted, arguments, cancel, .. }: Arrival,
        can_ask: bool,
    ) -> Running {
        let caller = self.0.clone();
        let stop = cancel.clone();
        let (sender, rounds) = mpsc::channel(1);
        let head =
            format!(r#"{{"id":{},"name":{},"arguments":"#, json!(context.id), json!(request.name));
        let start = move |arguments: &[u8]| {
            let call = ToolCall::parse([head.as_bytes(), arguments, b"}"].concat());
            let call = call.caller(&caller.name).cancel_with(&stop).keep_turn(&admitted.turn);
            let call = if can_ask { call.ask_with(questions::asker(sender)) } else { call };
            (caller.dispatcher.dispatch(call), admitted)
        };
        let caller = self.0.clone();
        let answering = Box::pin(async move {
            let (answer, admitted) = caller.take_in(Some(place), arguments, start).await;
            (answer.await, admitted)
        });
        Running { answering, rounds, cancel }
    }

    fn park(&self, running: Running, round: Round) -> Result<CallToolResponse, ErrorData> {
        let request =
            |(key, params)| (key, json!({"method": "elicitation/create", "params": params}));
        let requests =
            serde_json::from_value(round.keyed().map(request).collect()).map_err(internal)?;
        Ok(InputRequiredResult::new(Some(requests), Some(self.0.parked.park((running, round))))
            .into())
    }
}

fn through_rmcp(context: &RequestContext<RoleServer>) -> Elicit {
    let peer = context.peer.clone();
    Arc::new(move |params| {
        let peer = peer.clone();
        let request = json!({"method": "elicitation/create", "params": params});
        Box::pin(async move {
            Some(json!(peer.send_request(serde_json::from_value(request).ok()?).await.ok()?))
        })
    })
}

fn result(
    json: serde_json::Result<serde_json::Value>,
    links: Vec<Resource>,
) -> Result<CallToolResponse, ErrorData> {
    let parsed: CallToolResult = json.and_then(serde_json::from_value).map_err(internal)?;
    let mut result = CallToolResult::success(parsed.content);
    result.content.extend(links.into_iter().map(ContentBlock::resource_link));
    result.structured_content = parsed.structured_content;
    result.is_error = parsed.is_error;
    Ok(result.into())
}
