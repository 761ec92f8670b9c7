//! What tool calls and their results are made of: schemas, arguments, images and cut text.
//!
//! - Assumes: nothing of sandboxes.
//! - Does not trust: a model's arguments, a server's schemas, and a guest's images.

#![allow(missing_docs, reason = "users see only what `wardian` exports")]
#![forbid(unsafe_code)]

pub mod arguments;
pub mod editing;
pub mod file_names;
pub mod images;
pub mod lines;
pub mod portable;
pub mod sandbox_fusion;
pub mod schema;
pub mod text;
