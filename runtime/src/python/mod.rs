//! The Python backend: CPython on WASI, in a fresh Wasmtime instance for every call.

mod clock;
mod engine;
mod entropy;
mod guest;
mod image;
mod imports;
mod pack;
mod protocol;
mod run;
mod snapshot;
mod tree;
mod wasi;
mod watch;

pub(crate) use engine::{POOL_SIZE, Pool};
pub(crate) use guest::World;
pub(crate) use image::Image;
pub(crate) use protocol::Job;
