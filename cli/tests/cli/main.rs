//! Tests that drive the real binary.

mod batch;
mod cache;
mod run;
mod support;
