//! MCP over standard input and output.
//!
//! rmcp gives each request a task of its own, and tasks start in any order. So a call is admitted,
//! and takes its place in line, as it is read.

use std::io;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};
use tokio::sync::watch;
use wardian::Cancel;

use super::caller::{Busy, Caller, Reserved};
use super::mcp::Arrival;

/// What an answer that waits to be written takes beyond its text: its task, and its parsed form.
const OVERHEAD: u64 = 4096;

pub struct McpOverStdio {
    caller: Arc<Caller>,
    lines: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    /// Bytes of the answers that the client has not read. Too many, and its requests are not read.
    unread: watch::Sender<u64>,
}

impl McpOverStdio {
    pub fn new(caller: Arc<Caller>) -> Self {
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
