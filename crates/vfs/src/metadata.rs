//! What `stat` says of a node, and what its mode allows.
//!
//! - Assumes: modes are a convenience for programs. No limit rests on them.
//! - Takes no untrusted input.

use serde::{Deserialize, Serialize};

use super::fault::Errno;

/// Nanoseconds since 1970.
pub type Timestamp = u64;

/// With WASI's numbers. It has none for a pipe.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileType {
    Pipe = 0,
    Device = 2,
    Folder = 3,
    File = 4,
    Link = 7,
}

#[derive(Clone, Copy)]
pub struct Metadata {
    pub file_type: FileType,
    pub size: u64,
    pub mode: u16,
    pub names: u32,
    /// Whether it belongs to the guest's user, and not to root.
    pub is_own: bool,
    pub accessed: Timestamp,
    pub modified: Timestamp,
}

/// The owner's bit of a mode.
#[derive(Clone, Copy)]
pub enum Permission {
    Read = 0o400,
    Write = 0o200,
    Search = 0o100,
}

impl FileType {
    pub fn usual_mode(self) -> u16 {
        match self {
            Self::Pipe => 0o600,
            Self::Device => 0o666,
            Self::Folder => 0o755,
            Self::File => 0o644,
            Self::Link => 0o777,
        }
    }
}

impl Metadata {
    /// For what is outside the workspace.
    pub fn fixed(file_type: FileType, size: u64, time: Timestamp) -> Self {
        let mode = file_type.usual_mode();
        let is_own = file_type == FileType::Pipe;
        Self { file_type, size, mode, names: 1, is_own, accessed: time, modified: time }
    }

    pub fn executable(self) -> Self {
        Self { mode: self.mode | 0o111, ..self }
    }

    pub fn require_to_enter(&self) -> Result<(), Errno> {
        if self.file_type != FileType::Folder {
            return Err(Errno::NotFolder);
        }
        self.require(Permission::Search)
    }

    pub fn require(&self, permission: Permission) -> Result<(), Errno> {
        if self.mode & permission as u16 == 0 { Err(Errno::Access) } else { Ok(()) }
    }
}
