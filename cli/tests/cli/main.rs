//! Tests that drive the real binary.

mod batch;
mod cache;
mod containment;
mod run;
mod support;
