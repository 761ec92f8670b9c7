//! Tests that drive the real binary.

mod agent;
mod batch;
mod cache;
mod containment;
mod packages;
mod repl;
mod run;
mod serve;
mod shell;
mod support;
mod tools;
