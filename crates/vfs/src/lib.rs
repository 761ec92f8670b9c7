//! The files that a guest sees, its descriptors, and its quotas.
//!
//! - Assumes: one run uses a tree at a time. A session copies it for each call.
//! - Does not trust: every path, offset, size and descriptor's number.

#![allow(missing_docs, reason = "users see only what `wardian` exports")]
#![forbid(unsafe_code)]

mod attachments;
mod bin_folder;
mod by_path;
mod descriptors;
mod fault;
mod lookup;
mod metadata;
mod pack;
mod parents;
mod pipe;
mod programs;
mod tree;
pub mod workspace;

pub use attachments::{SavedParts, damaged};
pub use by_path::{FileInfo, FileReader, Listing, NewFile, in_working_directory};
pub use descriptors::{
    CURRENT_DIRECTORY, Descriptors, FIRST_PID, Lock, OpenFile, OwnLimits, Pid, RangeLock,
    SavedDescriptors,
};
pub use fault::{Errno, Fault};
pub use lookup::{LastLink, Location};
pub use metadata::{FileType, Permission};
pub use pack::SharedBytes;
pub use programs::{Mark, Programs};
pub use tree::{Device, Node, Packs, Tree, identity};
pub use workspace::Workspace;
