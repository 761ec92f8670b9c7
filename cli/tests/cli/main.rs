//! Tests that drive the real binary.

mod batch;
mod cache;
mod containment;
mod packages;
mod repl;
mod run;
mod support;
