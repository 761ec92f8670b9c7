//! Tests that drive the real binary.

#![expect(clippy::disallowed_methods, reason = "tests lock as an application would")]

mod agent;
mod batch;
mod bundles;
mod cache;
mod coding;
mod containment;
mod durable;
mod files;
mod judge;
mod map;
mod mcp;
mod misbehaving_clients;
mod packages;
mod policy_add;
mod repl;
mod run;
mod serve;
mod server;
mod shell;
mod stored;
mod support;
mod tools;
mod trainers;
