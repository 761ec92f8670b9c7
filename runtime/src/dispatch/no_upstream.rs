//! Stands for `upstream` when that feature is off, and no sandbox can have a server.
//!
//! - Assumes: nothing.
//! - Takes no untrusted input.

use crate::sandbox::Sandbox;

pub(super) enum Listing {}

impl Listing {
    pub fn of(_: &Sandbox) -> Option<Self> {
        None
    }

    pub async fn wait_for_start(&self) {}

    pub fn describe(&self) -> String {
        match *self {}
    }

    pub async fn search(&self, _: &str, _: usize) -> String {
        match *self {}
    }
}
