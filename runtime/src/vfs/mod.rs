//! The files that a guest sees, its descriptors, and its quotas.
//!
//! - Assumes: one run uses a tree at a time. A session copies it for each call.
//! - Does not trust: every path, offset, size and descriptor's number.

mod attachments;
mod descriptors;
mod fault;
mod lookup;
mod metadata;
mod pack;
mod pipe;
mod tree;
pub(crate) mod workspace;

pub(crate) use attachments::{SavedParts, damaged};
pub(crate) use descriptors::{Descriptors, Lock, OpenFile, OwnLimits, SavedDescriptors};
pub(crate) use fault::{Errno, Fault};
pub(crate) use lookup::{LastLink, Location};
pub(crate) use metadata::{FileType, Permission};
pub(crate) use tree::{Device, Node, Packs, SharedBytes, Tree, identity};
pub(crate) use workspace::Workspace;
