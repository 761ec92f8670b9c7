//! MCP over standard input and output.
//!
//! rmcp gives each request a task of its own, and tasks start in any order. So a call is admitted,
//! and takes its place in line, as it is read.
//!
//! - Assumes: the client started this process, so it needs no token.
//! - Does not trust: its messages, and that it reads the answers.

use std::io;
use std::sync::Arc;

use axum::body::Bytes;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServiceExt};
use tokio::io::{Empty, Stdout};
use tokio::sync::{mpsc, watch};
use wardian::dispatch::{McpMessage, OutFolder};
use wardian::{Cancel, SandboxBuilder};

use crate::caller::{Busy, Caller, Quota, Reserved};
use crate::mcp::{Arrival, Mcp};
use crate::metrics::{Log, Metrics};
use crate::stdin_lines::{self, Line};

/// What an answer that waits to be written takes beyond its text: its task, and its parsed form.
const OVERHEAD: u64 = 4096;

/// Serves one client, on this process's standard input and output.
pub struct StdioServer(Arc<Caller>);

impl StdioServer {
    /// Blocks while the sandbox is built. `caller` names the client in audit records.
    pub fn new(
        caller: &str,
        sandbox: SandboxBuilder,
        out: Option<OutFolder>,
        log: Log,
    ) -> wardian::Result<Self> {
        let caller = Caller::new(caller, sandbox, Quota::default(), Metrics::new(log).into(), out)?;
        Ok(Self(caller.into()))
    }

    /// Ends when the client closes the input.
    pub async fn serve(self) -> io::Result<()> {
        match Mcp(self.0.clone()).serve(McpOverStdio::new(self.0)?).await {
            Ok(service) => Ok(service.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(other) => Err(io::Error::other(other)),
        }
    }
}

struct McpOverStdio {
    caller: Arc<Caller>,
    /// rmcp's own reader rounds big integers, and drops a line with a lone surrogate unanswered.
    input: mpsc::Receiver<Line>,
    output: AsyncRwTransport<RoleServer, Empty, Stdout>,
    /// Bytes of the answers that the client has not read. Too many, and its requests are not read.
    unread: watch::Sender<u64>,
}

impl McpOverStdio {
    fn new(caller: Arc<Caller>) -> io::Result<Self> {
        let output = AsyncRwTransport::new(tokio::io::empty(), tokio::io::stdout());
        Ok(Self { caller, input: stdin_lines::start()?, output, unread: watch::Sender::new(0) })
    }

    /// The error has the id of a request that cannot be read, and why.
    fn parse(&self, line: Line) -> Result<ClientJsonRpcMessage, (Option<RequestId>, String)> {
        let line = match line {
            Line::Whole(line) => Bytes::from(line),
            Line::TooLong(id) => {
                return Err((id, format!("a message may have {} bytes", stdin_lines::LONGEST)));
            }
        };
        let line = line.slice_ref(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line));
        let read = McpMessage::read(&line);
        let mut message = serde_json::from_slice(&read.rest()).map_err(|why| {
            let is_request = !read.method.is_empty() && !read.method.starts_with("notifications/");
            let id = read.id.filter(|_| is_request).and_then(|id| serde_json::from_str(id).ok());
            (id, format!("the message cannot be read: {why}"))
        })?;
        if let ClientJsonRpcMessage::Request(request) = &mut message
            && let ClientRequest::CallToolRequest(call) = &mut request.request
        {
            match self.admit(read.arguments.map_or_else(|| "{}".into(), |at| line.slice(at))) {
                Ok(arrival) => _ = call.extensions.insert(arrival.attached()),
                Err(busy) => _ = call.extensions.insert(busy),
            }
        }
        Ok(message)
    }

    fn admit(&self, arguments: Bytes) -> Result<Arrival, Busy> {
        let mut reserved = Reserved::default();
        self.caller.reserve_for_waiting(&mut reserved, &arguments)?;
        let admitted = self.caller.admit(reserved)?;
        let place = self.caller.arrivals.join();
        Ok(Arrival { place, admitted, arguments, cancel: Cancel::new(), elicit: None })
    }
}

fn is_a_file(message: &ServerJsonRpcMessage) -> bool {
    let ServerJsonRpcMessage::Response(response) = message else { return false };
    matches!(response.result, ServerResult::ReadResourceResult(_))
}

impl Transport<RoleServer> for McpOverStdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let bytes = OVERHEAD + serde_json::to_vec(&message).map_or(0, |json| json.len() as u64);
        // So that no more files are read while the client leaves these unread.
        let share = is_a_file(&message).then(|| self.caller.buffered.overdraw(bytes));
        let sending = self.output.send(message);
        let unread = self.unread.clone();
        unread.send_modify(|unread| *unread += bytes);
        async move {
            let sent = sending.await;
            drop(share);
            unread.send_modify(|unread| *unread -= bytes);
            sent
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let most = self.caller.buffered.limit() / 2;
        loop {
            self.unread.subscribe().wait_for(|unread| *unread < most).await.map(drop).ok()?;
            let line = self.input.recv().await?;
            match self.parse(line) {
                Ok(message) => return Some(message),
                Err((None, _)) => {}
                Err((id, why)) => {
                    let error = ErrorData::invalid_request(why, None);
                    tokio::spawn(self.send(ServerJsonRpcMessage::error(error, id)));
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}
