//! MCP over streamable HTTP.
//!
//! rmcp serves each request on its own, so it keeps no answers and a client that leaves stops its
//! call. A connection of the revisions before 2026-07-28 is only a name, within which a request can
//! be cancelled.
//!
//! - Assumes: the gate has checked Host, Origin, the token and the body's size.
//! - Does not trust: the message, and the name of its connection.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use rmcp::model::RequestId;
use rmcp::transport::common::server_side_http::session_id;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use wardian::Cancel;
use wardian::dispatch::McpMessage;
use wardian_base::lock::lock;

use crate::caller::{Admitted, Caller, Reserved, SMALL, off_the_executor};
use crate::mcp::{Arrival, Mcp};
use crate::problem::Problem;
use crate::questions;
use crate::questions_over_http::OpenQuestions;
use crate::spool::Spool;

const CONNECTION: HeaderName = HeaderName::from_static("mcp-session-id");
/// Beyond this, the one that has been unused the longest ends.
const MOST_CONNECTIONS: usize = 4096;
/// Of a message without a tool call's arguments. rmcp takes many times a message's size to parse it.
const LARGEST_ENVELOPE: usize = 64 << 10;

/// Each caller has one, so that none can use another's connection.
pub struct McpOverHttp {
    caller: Arc<Caller>,
    service: StreamableHttpService<Mcp, NeverSessionManager>,
    connections: Mutex<HashMap<HeaderValue, Connection>>,
    questions: OpenQuestions,
}

struct Connection {
    last_used: Instant,
    can_be_asked: bool,
    calls: Vec<Weak<(RequestId, Cancel)>>,
}

/// A message, with a tool call's arguments taken out.
struct Split {
    method: String,
    /// Of the request, or of the one that it cancels.
    id: Option<RequestId>,
    arguments: Bytes,
    rest: Bytes,
}

fn split(message: &Bytes) -> Result<Split, Problem> {
    let read = McpMessage::read(message);
    if message.len() - read.arguments.as_ref().map_or(0, Range::len) > LARGEST_ENVELOPE {
        let why = "only a tool call's arguments may be over 64KiB, and they must be a JSON object";
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why));
    }
    Ok(Split {
        id: read.id.and_then(|id| serde_json::from_str(id).ok()),
        arguments: read.arguments.clone().map_or_else(|| "{}".into(), |at| message.slice(at)),
        rest: read.rest().into(),
        method: read.method,
    })
}

impl McpOverHttp {
    pub fn new(caller: Arc<Caller>) -> Self {
        // The gate has checked Host and Origin already.
        let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
        let config = config.with_legacy_session_mode(false);
        let handler = Mcp(caller.clone());
        let service =
            StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config);
        Self { caller, service, connections: Mutex::default(), questions: OpenQuestions::default() }
    }

    /// Only new work is refused when the caller is busy. A cancellation must always get through.
    pub async fn handle(
        &self,
        mut head: Parts,
        message: Bytes,
        reserved: Reserved,
    ) -> Result<Response, Problem> {
        let place = self.caller.arrivals.join();
        let name = head.headers.get(CONNECTION).cloned();
        let is_large = message.len() > SMALL;
        let splitting = move || split(&message).map(|split| (split, reserved));
        let (Split { method, id, arguments, rest }, reserved) =
            off_the_executor(is_large, splitting).await?;
        let name = name.filter(|_| method != "initialize");
        let mut call = None;
        let mut can_be_asked = false;
        self.with_connection(name.as_ref(), |it| can_be_asked = it.can_be_asked)?;
        match method.as_str() {
            _ if let Some(name) = name.as_ref().filter(|_| head.method == Method::DELETE) => {
                lock(&self.connections)
                    .remove(name)
                    .iter()
                    .for_each(|ended| ended.cancel(|_| true));
                return Ok(StatusCode::ACCEPTED.into_response());
            }
            "" if self.questions.settle(&rest) => return Ok(StatusCode::ACCEPTED.into_response()),
            "initialize" => {
                drop(place);
                let message: serde_json::Value = serde_json::from_slice(&rest).unwrap_or_default();
                can_be_asked = questions::are_offered(&message["params"]["capabilities"]);
            }
            "notifications/cancelled" => {
                place.wait().await;
                drop(place);
                self.with_connection(name.as_ref(), |it| {
                    it.cancel(|one| Some(one) == id.as_ref())
                })?;
            }
            "tools/call" => {
                let admitted = self.caller.admit(reserved)?;
                let cancel = Cancel::new();
                let known = id.map(|id| Arc::new((id, cancel.clone())));
                self.with_connection(name.as_ref(), |connection| {
                    connection.calls.retain(|call| call.strong_count() > 0);
                    connection.calls.extend(known.as_ref().map(Arc::downgrade));
                })?;
                let (elicit, questions) = self.questions.channel();
                call = Some((admitted.clone(), known, questions));
                let elicit = can_be_asked.then_some(elicit);
                head.extensions
                    .insert(Arrival { place, admitted, arguments, cancel, elicit }.attached());
            }
            "resources/read" => {
                drop(place);
                call = Some((self.caller.admit(reserved)?, None, self.questions.channel().1));
            }
            _ => drop(place),
        }
        let mut response = self.service.handle(Request::from_parts(head, Body::from(rest))).await;
        if method == "initialize" && response.status().is_success() {
            response
                .headers_mut()
                .extend(self.connect(can_be_asked).map(|name| (CONNECTION, name)));
        }
        Ok(match call {
            Some((admitted, known, questions)) => response.map(|body| {
                let events = self.spooled(Body::new(body), admitted, known).into_data_stream();
                Body::from_stream(stream::select(events, questions.map(Ok)))
            }),
            None => response.into_response(),
        })
    }

    /// Passes on the comments that keep the stream alive, and spools the answer.
    fn spooled(&self, events: Body, admitted: Admitted, kept: impl Send + 'static) -> Body {
        let mut call = Some((admitted, kept));
        let budget = self.caller.buffered.clone();
        let spool = move |event: Result<Bytes, _>| {
            let event = event.unwrap_or_default();
            let budget = budget.clone();
            let call = call.take_if(|_| !event.starts_with(b":")).filter(|_| event.len() > SMALL);
            off_the_executor(call.is_some(), move || {
                let write = |to: &mut dyn std::io::Write| to.write_all(&event);
                let spool = call.and_then(|(call, _)| Spool::new(&budget, &call, write).ok());
                stream::iter(spool.unwrap_or_else(|| Spool::from(event)))
            })
        };
        Body::from_stream(events.into_data_stream().then(spool).flatten())
    }

    fn connect(&self, can_be_asked: bool) -> Option<HeaderValue> {
        let name = HeaderValue::try_from(&*session_id()).ok()?;
        let mut all = lock(&self.connections);
        if all.len() >= MOST_CONNECTIONS {
            let oldest = all.iter().min_by_key(|(_, connection)| connection.last_used)?.0.clone();
            all.remove(&oldest);
        }
        all.insert(
            name.clone(),
            Connection { last_used: Instant::now(), can_be_asked, calls: Vec::new() },
        );
        Some(name)
    }

    /// Does nothing for a request that names none.
    fn with_connection(
        &self,
        name: Option<&HeaderValue>,
        act: impl FnOnce(&mut Connection),
    ) -> Result<(), Problem> {
        let (Some(name), mut all) = (name, lock(&self.connections)) else { return Ok(()) };
        let ended = || Problem::new(StatusCode::NOT_FOUND, "you have no such MCP session here");
        let connection = all.get_mut(name).ok_or_else(ended)?;
        connection.last_used = Instant::now();
        act(connection);
        Ok(())
    }
}

impl Connection {
    fn cancel(&self, is_meant: impl Fn(&RequestId) -> bool) {
        let calls = self.calls.iter().filter_map(Weak::upgrade);
        calls.filter(|call| is_meant(&call.0)).for_each(|call| call.1.cancel());
    }
}
