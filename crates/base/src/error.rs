//! Failures of the host, and their kinds.
//!
//! - Assumes: what a guest does is an outcome, never one of these.
//! - Takes no untrusted input. A message may name the host's paths, so it must not reach a guest or
//!   a client.

use std::fmt::Display;
use std::io;

use super::units::format_size;

/// A failure of the host. Nothing that guest code does is one of these.
///
/// Its message is for a person, and its [kind](Self::kind) for a program.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// A result whose error is a failure of the host.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to act on. Later releases may add kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A policy or a setting cannot be used.
    Config,
    /// The microVM is not granted, is not in this build, or lacks the KVM that the policy requires.
    MicrovmUnavailable,
    /// The engine or the interpreter could not be set up.
    Engine,
    /// The process has a cap on its memory, and is at it.
    MemoryCap,
    /// A forked child cannot go on with something of its parent's.
    Forked,
    /// The session was closed, or ended with a call that could not be undone.
    SessionClosed,
    /// The session was idle, or open, for too long.
    SessionExpired,
    /// Too many sessions are open, or they hold too much memory. Closing some helps.
    SessionLimit,
    /// Checkpoints hold too much. Dropping some helps.
    CheckpointLimit,
    /// The checkpoint belongs to another sandbox.
    ForeignCheckpoint,
    /// A suspended call cannot go on with these answers.
    Resume,
    /// A saved session cannot be loaded here.
    Load,
    /// The session has no such file.
    FileNotFound,
    /// A file's name cannot be used, or the session cannot take a change now.
    FileRefused,
    /// A file does not fit the workspace's quotas.
    WorkspaceFull,
    /// A record cannot be written, so nothing runs.
    Audit,
    /// The operating system refused something else.
    Io,
}

impl ErrorKind {
    /// Its name in Python, such as `session_expired`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Config => "config",
            Self::MicrovmUnavailable => "microvm_unavailable",
            Self::Engine => "engine",
            Self::MemoryCap => "memory_cap",
            Self::Forked => "forked",
            Self::SessionClosed => "session_closed",
            Self::SessionExpired => "session_expired",
            Self::SessionLimit => "session_limit",
            Self::CheckpointLimit => "checkpoint_limit",
            Self::ForeignCheckpoint => "foreign_checkpoint",
            Self::Resume => "resume",
            Self::Load => "load",
            Self::FileNotFound => "file_not_found",
            Self::FileRefused => "file_refused",
            Self::WorkspaceFull => "workspace_full",
            Self::Audit => "audit",
            Self::Io => "io",
        }
    }

    /// Whether a request about a file was refused. The message then names nothing of the host's.
    pub fn is_about_a_file(self) -> bool {
        matches!(self, Self::FileNotFound | Self::FileRefused | Self::WorkspaceFull)
    }

    /// Whether a session is closed or at a limit. The message then names nothing of the host's.
    pub fn is_about_a_session(self) -> bool {
        matches!(
            self,
            Self::SessionClosed
                | Self::SessionExpired
                | Self::SessionLimit
                | Self::CheckpointLimit
                | Self::ForeignCheckpoint
        )
    }
}

impl Error {
    /// For a front end's own failures.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// A policy or a setting cannot be used. The message says where and why.
    pub fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    /// For `map_err`, when the operating system refuses `action`, such as `write an answer`.
    pub fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::new(ErrorKind::Io, format!("cannot {}: {cause}", action.into()))
    }

    #[doc(hidden)]
    pub fn load(why: impl Display) -> Self {
        Self::new(ErrorKind::Load, format!("cannot load the session: {why}"))
    }

    #[doc(hidden)]
    pub fn file_refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::FileRefused, message)
    }

    #[doc(hidden)]
    pub fn resume(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Resume, message)
    }

    /// Under a cap on memory, that is the likely cause.
    #[doc(hidden)]
    pub fn engine<E: Display>(action: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| {
            let message = format!("cannot {action}: {cause:#}");
            match memory_cap() {
                Some(cap) => Self::new(ErrorKind::MemoryCap, format!("{message}; {cap}")),
                None => Self::new(ErrorKind::Engine, message),
            }
        }
    }
}

pub fn address_space_cap() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

/// In words, if the process has one.
pub fn memory_cap() -> Option<String> {
    let data = || rustix::process::getrlimit(rustix::process::Resource::Data).current;
    let (what, cap, flag) = match address_space_cap() {
        Some(cap) => ("the address space", cap, "(ulimit -v)"),
        None => ("the process's data", data()?, "(ulimit -d)"),
    };
    Some(format!("{what} is capped at {} {flag}", format_size(cap)))
}
