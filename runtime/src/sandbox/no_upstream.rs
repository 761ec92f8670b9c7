//! Stands for `wardian_upstream` when the feature `upstream` is off, and no sandbox can have a server.
//!
//! - Assumes: nothing.
//! - Takes no untrusted input.

#[derive(Clone)]
pub(crate) enum ServerListing {}

impl ServerListing {
    pub fn is_empty(&self) -> bool {
        match *self {}
    }

    pub async fn wait_for_start(&self) {}

    pub fn describe(&self) -> String {
        match *self {}
    }

    pub async fn search(&self, _: &str, _: usize) -> String {
        match *self {}
    }
}
