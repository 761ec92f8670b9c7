//! A server's messages over streamable HTTP. rmcp keeps the session, and this does the requests.
//!
//! - Assumes: the address and the headers are the operator's.
//! - Does not trust: a response's size, its status, or that it ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::stream::{BoxStream, StreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::Value as Json;
use sse_stream::{Sse, SseStream};

use super::screen::{self, LARGEST_MESSAGE, Screen};

const SESSION: &str = "mcp-session-id";
const EVENTS: &str = "text/event-stream";
const JSON: &str = "application/json";
const LARGEST_ERROR: usize = 64 << 10;

type Failure = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

#[derive(Clone)]
pub(super) struct Web {
    pub client: Client,
    pub screen: Arc<Screen>,
}

/// Counts a reply as sent, however its request ends.
struct Reply<'a>(&'a Screen);

impl Drop for Reply<'_> {
    fn drop(&mut self) {
        self.0.note_reply();
    }
}

impl StreamableHttpClient for Web {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let _reply = screen::is_reply(&message).then(|| Reply(&self.screen));
        let id = match &message {
            JsonRpcMessage::Request(request) => Some(serde_json::to_value(&request.id)?),
            _ => None,
        };
        let mut request = self.client.post(&*url).body(screen::outgoing(&message)?);
        drop(message);
        request = request.header(ACCEPT, format!("{EVENTS}, {JSON}")).header(CONTENT_TYPE, JSON);
        request = request.headers(headers.into_iter().collect());
        if let Some(session) = &session {
            request = request.header(SESSION, &**session);
        }
        let response = request.send().await?;
        if !response.status().is_success() {
            return self.refusal(response, session.is_some()).await;
        }
        let Some(id) = id else { return Ok(StreamableHttpPostResponse::Accepted) };
        let session = header(&response, SESSION).map(String::from);
        if response.status() == StatusCode::ACCEPTED {
            return Ok(StreamableHttpPostResponse::Accepted);
        } else if header(&response, CONTENT_TYPE.as_str()).is_some_and(|it| it.starts_with(EVENTS))
        {
            return Ok(StreamableHttpPostResponse::Sse(self.events(response, id), session));
        }
        let answer = match body_within(response, LARGEST_MESSAGE).await? {
            Some(body) => self.screen.incoming(&body),
            None => screen::failure(id, &screen::too_large()),
        };
        let answer = answer.ok_or_else(|| unexpected("its answer is not MCP's".into()))?;
        Ok(StreamableHttpPostResponse::Json(answer, session))
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.client.delete_session(url, session, token, headers).await
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Failure> {
        let events = self.client.get_stream(url, session, last_event, token, headers).await?;
        let screen = self.screen.clone();
        Ok(events.then(move |event| screened(event, screen.clone())).boxed())
    }
}

impl Web {
    async fn refusal(
        &self,
        response: Response,
        had_a_session: bool,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let status = response.status();
        let body = body_within(response, LARGEST_ERROR).await?.unwrap_or_default();
        // The protocol asks for a 404, but its own reference server answers 400 after a restart.
        let is_about_the_session = match status {
            StatusCode::NOT_FOUND => true,
            StatusCode::BAD_REQUEST => {
                let text = String::from_utf8_lossy(&body).to_lowercase();
                let names_a_call = text.parse::<Json>().is_ok_and(|it| !it["id"].is_null());
                text.contains("session") || text.contains("not initialized") || !names_a_call
            }
            _ => false,
        };
        if had_a_session && is_about_the_session {
            return Err(StreamableHttpError::SessionExpired);
        }
        let is_about_access = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        match self.screen.incoming(&body) {
            Some(error @ JsonRpcMessage::Error(_)) if !is_about_access => {
                Ok(StreamableHttpPostResponse::Json(error, None))
            }
            _ => Err(unexpected(format!("HTTP {status}"))),
        }
    }

    /// An event that is too large ends them, and fails the call with this `id`.
    fn events(&self, response: Response, id: Json) -> Events {
        let unparsed = Arc::new(AtomicUsize::new(0));
        let counted = unparsed.clone();
        let bytes = response.bytes_stream().take_while(move |bytes| {
            let length = bytes.as_ref().map_or(0, |bytes| bytes.len());
            std::future::ready(counted.fetch_add(length, Relaxed) + length <= LARGEST_MESSAGE)
        });
        let screen = self.screen.clone();
        let reset = unparsed.clone();
        let events = SseStream::from_bytes_stream(bytes).then(move |event| {
            reset.store(0, Relaxed);
            screened(event, screen.clone())
        });
        let failure = futures_util::stream::iter([id]).filter_map(move |id| {
            let was_cut = unparsed.load(Relaxed) > LARGEST_MESSAGE;
            let failure = screen::failure(id, &screen::too_large()).filter(|_| was_cut);
            let data = failure.and_then(|failure| serde_json::to_string(&failure).ok());
            std::future::ready(data.map(|data| Ok(Sse::default().data(data))))
        });
        events.chain(failure).boxed()
    }
}

/// An event that rmcp is not to get keeps its id, from which a stream is resumed.
async fn screened(
    event: Result<Sse, sse_stream::Error>,
    screen: Arc<Screen>,
) -> Result<Sse, sse_stream::Error> {
    // A flood of events must leave the thread to other servers.
    tokio::task::coop::consume_budget().await;
    let mut event = event?;
    let message = event.data.take().and_then(|data| screen.incoming(data.as_bytes()));
    event.data = message.and_then(|message| serde_json::to_string(&message).ok());
    Ok(event)
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn unexpected(what: String) -> Failure {
    StreamableHttpError::UnexpectedServerResponse(what.into())
}

/// `None` if it is larger.
async fn body_within(mut response: Response, most: usize) -> Result<Option<Vec<u8>>, Failure> {
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await? {
        if body.len() + bytes.len() > most {
            return Ok(None);
        }
        body.extend_from_slice(&bytes);
    }
    Ok(Some(body))
}
