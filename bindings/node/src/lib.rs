//! The native part of the Node package. It only translates; the public classes are in `../lib/`.
//!
//! Each function returns at once, and tells a listener what comes of it.
//!
//! - Assumes: only the package's own code calls it.
//! - Does not trust: what a guest returns.

// napi registers no function in a build for tests, which has no Node to load it.
#![cfg_attr(test, allow(dead_code))]

mod callbacks;
mod channel;
mod dispatcher;
mod files;
mod from_js;
mod many;
mod request;
mod sandbox;
mod session;
mod to_js;
