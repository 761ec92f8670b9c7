//! Tests that drive the real binary.

mod batch;
mod cache;
mod containment;
mod packages;
mod run;
mod support;
