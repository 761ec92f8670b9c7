//! Tests that drive the real binary.

mod agent;
mod batch;
mod cache;
mod containment;
mod mcp;
mod misbehaving_clients;
mod packages;
mod repl;
mod run;
mod serve;
mod server;
mod shell;
mod support;
mod tools;
