//! How a file operation fails.
//!
//! - Assumes: callers keep the two kinds apart.
//! - Takes no untrusted input.

use std::io;

/// An error that the guest can handle, with WASI's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errno {
    TooLong = 1,
    Access = 2,
    Again = 6,
    BadDescriptor = 8,
    Busy = 10,
    NoChild = 12,
    Deadlock = 16,
    Exists = 20,
    BadAddress = 21,
    FileTooLarge = 22,
    NotUtf8 = 25,
    Invalid = 28,
    Io = 29,
    IsFolder = 31,
    Loop = 32,
    TooManyOpen = 33,
    NameTooLong = 37,
    NotFound = 44,
    NotExecutable = 45,
    NoLocks = 46,
    NoMemory = 48,
    NoSpace = 51,
    NotFolder = 54,
    NotEmpty = 55,
    NotSupported = 58,
    Overflow = 61,
    NotPermitted = 63,
    BrokenPipe = 64,
    TooSmall = 68,
    ReadOnly = 69,
    NotSeekable = 70,
    NoProcess = 71,
    OtherDevice = 75,
    /// No guest sees this. The host lists the microVM's programs, and then asks again.
    Unlisted = 255,
}

#[derive(Debug)]
pub enum Fault {
    Guest(Errno),
    /// The host's own disk failed. The guest must not take that for its quota and carry on.
    Host(io::Error),
}

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Guest(errno)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Host(error)
    }
}

/// For the host's own use of a workspace.
impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Host(error) => error,
            Fault::Guest(errno) => Self::other(format!("{errno:?}")),
        }
    }
}
