//! MCP over standard input and output.
//!
//! rmcp gives each request a task of its own, and tasks start in any order. So a call is admitted,
//! and takes its place in line, as it is read.
//!
//! - Assumes: the client started this process, so it needs no token.
//! - Does not trust: its messages, and that it reads the answers.

use std::io;
use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{RoleServer, ServiceExt};
use tokio::io::{Stdin, Stdout};
use tokio::sync::watch;
use wardian::{Cancel, SandboxBuilder};

use crate::caller::{Busy, Caller, Quota, Reserved};
use crate::mcp::{Arrival, Mcp};
use crate::metrics::{Log, Metrics};

/// What an answer that waits to be written takes beyond its text: its task, and its parsed form.
const OVERHEAD: u64 = 4096;

/// Serves one client, on this process's standard input and output.
pub struct StdioServer(Arc<Caller>);

impl StdioServer {
    /// Blocks while the sandbox is built. `caller` names the client in audit records.
    pub fn new(caller: &str, sandbox: SandboxBuilder, log: Log) -> wardian::Result<Self> {
        let caller = Caller::new(caller, sandbox, Quota::default(), Metrics::new(log).into())?;
        Ok(Self(caller.into()))
    }

    /// Ends when the client closes the input.
    pub async fn serve(self) -> io::Result<()> {
        match Mcp(self.0.clone()).serve(McpOverStdio::new(self.0)).await {
            Ok(service) => Ok(service.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(other) => Err(io::Error::other(other)),
        }
    }
}

struct McpOverStdio {
    caller: Arc<Caller>,
    lines: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    /// Bytes of the answers that the client has not read. Too many, and its requests are not read.
    unread: watch::Sender<u64>,
}

impl McpOverStdio {
    fn new(caller: Arc<Caller>) -> Self {
        let lines = AsyncRwTransport::new(tokio::io::stdin(), tokio::io::stdout());
        Self { caller, lines, unread: watch::Sender::new(0) }
    }

    fn admit(&self, arguments: Vec<u8>) -> Result<Arrival, Busy> {
        let mut reserved = Reserved::default();
        self.caller.reserve_for_waiting(&mut reserved, &arguments)?;
        let (admitted, place) = (self.caller.admit(reserved)?, self.caller.arrivals.join());
        Ok(Arrival { place, admitted, arguments: arguments.into(), cancel: Cancel::new() })
    }
}

impl Transport<RoleServer> for McpOverStdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let bytes = OVERHEAD + serde_json::to_vec(&message).map_or(0, |json| json.len() as u64);
        let (sending, unread) = (self.lines.send(message), self.unread.clone());
        unread.send_modify(|unread| *unread += bytes);
        async move {
            let sent = sending.await;
            unread.send_modify(|unread| *unread -= bytes);
            sent
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let most = self.caller.buffered.limit() / 2;
        self.unread.subscribe().wait_for(|unread| *unread < most).await.map(drop).ok()?;
        let mut message = self.lines.receive().await?;
        if let ClientJsonRpcMessage::Request(request) = &mut message
            && let ClientRequest::CallToolRequest(call) = &mut request.request
        {
            let arguments = serde_json::to_vec(&call.params.arguments.take()).unwrap_or_default();
            match self.admit(arguments) {
                Ok(arrival) => _ = call.extensions.insert(arrival.attached()),
                Err(busy) => _ = call.extensions.insert(busy),
            }
        }
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}
