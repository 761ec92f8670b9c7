//! What the routes share.
//!
//! - Assumes: nothing in it changes once the server listens.
//! - Takes no untrusted input.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crate::caller::Caller;
use crate::cores::Cores;
use crate::mcp_http::McpOverHttp;
use crate::metrics::Metrics;

/// What holds for all callers. `docs/server.md` describes each under its flag.
pub struct Settings {
    /// Port 0 picks a free one.
    pub listen: SocketAddr,
    /// If not, there is one caller, and it is anyone.
    pub has_tokens: bool,
    /// Names by which clients reach the server.
    pub allow_hosts: Vec<String>,
    /// `Origin` headers to accept.
    pub allow_origins: Vec<String>,
    /// In bytes.
    pub max_body: u64,
    /// Open at once.
    pub max_connections: u64,
    /// For a client's headers, for its body, and for each read of an answer.
    pub client_timeout: Duration,
    /// Whether `/run_code` is on.
    pub speaks_sandbox_fusion: bool,
}

pub struct Server {
    pub settings: Settings,
    pub metrics: Arc<Metrics>,
    pub cores: Cores,
    /// By the hash of the token, which is `None` if the server has no tokens.
    pub callers_by_token: HashMap<Option<String>, Arc<HttpCaller>>,
}

/// A caller, with its MCP connections.
pub struct HttpCaller {
    pub caller: Arc<Caller>,
    pub mcp: McpOverHttp,
}
