//! Wardian's HTTP and MCP servers. Only the `wardian` command should use this crate.
//!
//! - Assumes: TLS, if there is any, ends in front of it.
//! - Does not trust: every client, with a token or without.

#![forbid(unsafe_code)]

mod body;
mod caller;
pub mod callers_file;
mod connections;
mod cores;
mod cors;
mod file_routes;
mod gate;
mod http;
mod judge_route;
mod listener;
mod mcp;
mod mcp_http;
mod mcp_stdio;
mod metrics;
mod problem;
mod questions;
mod questions_over_http;
mod received;
mod resources;
mod routes;
mod run_code;
mod session_bodies;
mod spool;
mod state;
mod stdin_lines;

pub use caller::Quota;
pub use http::{HttpServer, Stopped};
pub use mcp_stdio::StdioServer;
pub use metrics::Log;
pub use state::Settings;
