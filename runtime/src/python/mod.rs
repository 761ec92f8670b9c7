//! The Python backend: CPython on WASI, in a fresh Wasmtime instance for every call.

mod bulk;
mod clock;
mod engine;
mod entropy;
mod guest;
#[cfg(test)]
mod hostile_tests;
mod image;
mod imports;
mod metering;
mod pack;
mod packages;
mod pages;
mod protocol;
mod residue;
mod run;
mod settings;
#[cfg(test)]
mod signal_tests;
mod snapshot;
#[cfg(any(test, fuzzing))]
pub(crate) mod stand_in;
mod tree;
mod wasi;
mod watch;

pub(crate) use engine::{POOL_SIZE, Pool};
pub(crate) use entropy::Entropy;
pub(crate) use guest::World;
pub(crate) use image::Image;
pub(crate) use pages::Pages;
pub(crate) use protocol::{Continuation, Job, Reply};
pub(crate) use settings::settings_for;
pub(crate) use watch::{Stop, Watch};
