//! Failures of the host, and their kinds.
//!
//! - Assumes: what a guest does is an outcome, never one of these.
//! - Takes no untrusted input. A message may name the host's paths, so it must not reach a guest or
//!   a client.

use std::io;

use super::units::format_size;

/// A failure of the host. Nothing that guest code does is one of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A policy or a setting cannot be used. The message says where and why.
    #[error("{0}")]
    Config(String),
    /// The WebAssembly engine or the interpreter could not be set up.
    #[error("{0}")]
    Engine(String),
    /// A session is closed, or a limit on sessions or checkpoints has been reached.
    #[error("{0}")]
    Session(String),
    /// A suspended call cannot go on with these answers. Nothing has changed.
    #[error("{0}")]
    Resume(String),
    /// A saved session is damaged, or needs what this sandbox does not grant.
    #[error("cannot load the session: {0}")]
    Load(String),
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was being done, such as `write the audit log`.
        action: String,
        /// The system's answer.
        cause: io::Error,
    },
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
    /// A record cannot be written, so nothing runs.
    Audit,
    /// The operating system refused something else.
    Io,
}

/// Programs match on the variants of [`Error`], which hold only text and cannot change. So each
/// finer kind has a phrase, which its messages start or end with.
pub(crate) mod phrase {
    pub const NO_MICROVM: &str = "the policy does not grant the microVM";
    pub const MICROVM_NOT_BUILT: &str = "this build has no microVM";
    pub const MICROVM_FEATURE: &str = "the microVM needs Linux and the Cargo feature `microvm`";
    pub const KVM_REQUIRED: &str = "the policy's microvm.require_kvm is on";
    pub const CONFINEMENT_REQUIRED: &str = "the policy's microvm.require_confinement is on";
    pub const FORKED: &str = "this forked process cannot run that";
    pub const EXPIRED: &str = "the session expired";
    pub const TOO_MANY_SESSIONS: &str = "raise sessions.max in the policy";
    pub const SESSIONS_FULL: &str = "raise sessions.memory in the policy";
    pub const DISK_FULL: &str = "raise sessions.disk in the policy";
    pub const CHECKPOINTS_FULL: &str = "raise sessions.checkpoints in the policy";
    pub const FOREIGN_CHECKPOINT: &str = "the checkpoint belongs to another sandbox";
    pub const WRITE_AUDIT_LOG: &str = "write the audit log";
    pub(super) const ADDRESS_SPACE_CAP: &str = "(ulimit -v)";
    pub(super) const DATA_CAP: &str = "(ulimit -d)";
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
            Self::Audit => "audit",
            Self::Io => "io",
        }
    }
}

impl Error {
    /// Finer than the variant.
    pub fn kind(&self) -> ErrorKind {
        use phrase::*;
        let message = self.to_string();
        let starts = |phrases: &[&str]| phrases.iter().any(|phrase| message.starts_with(phrase));
        let ends = |phrases: &[&str]| phrases.iter().any(|phrase| message.ends_with(phrase));
        match self {
            Self::Config(_) | Self::Engine(_)
                if starts(&[
                    NO_MICROVM,
                    MICROVM_NOT_BUILT,
                    MICROVM_FEATURE,
                    KVM_REQUIRED,
                    CONFINEMENT_REQUIRED,
                ]) =>
            {
                ErrorKind::MicrovmUnavailable
            }
            Self::Config(_) => ErrorKind::Config,
            Self::Session(_) if starts(&[EXPIRED]) => ErrorKind::SessionExpired,
            Self::Session(_) if ends(&[TOO_MANY_SESSIONS, SESSIONS_FULL, DISK_FULL]) => {
                ErrorKind::SessionLimit
            }
            Self::Session(_) if ends(&[CHECKPOINTS_FULL]) => ErrorKind::CheckpointLimit,
            Self::Session(_) if starts(&[FOREIGN_CHECKPOINT]) => ErrorKind::ForeignCheckpoint,
            Self::Session(_) => ErrorKind::SessionClosed,
            Self::Resume(_) => ErrorKind::Resume,
            Self::Load(_) => ErrorKind::Load,
            Self::Io { action, .. } if action.starts_with(WRITE_AUDIT_LOG) => ErrorKind::Audit,
            _ if ends(&[ADDRESS_SPACE_CAP, DATA_CAP]) => ErrorKind::MemoryCap,
            Self::Engine(_) if starts(&[FORKED]) => ErrorKind::Forked,
            Self::Engine(_) => ErrorKind::Engine,
            Self::Io { .. } => ErrorKind::Io,
        }
    }

    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }

    pub(crate) fn engine<E: std::fmt::Display>(action: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| {
            let cap = memory_cap().map(|cap| format!("; {cap}"));
            Self::Engine(format!("cannot {action}: {cause:#}{}", cap.unwrap_or_default()))
        }
    }
}

pub(crate) fn address_space_cap() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

/// In words, if the process has one.
pub(crate) fn memory_cap() -> Option<String> {
    let data = || rustix::process::getrlimit(rustix::process::Resource::Data).current;
    let (what, cap, flag) = match address_space_cap() {
        Some(cap) => ("the address space", cap, phrase::ADDRESS_SPACE_CAP),
        None => ("the process's data", data()?, phrase::DATA_CAP),
    };
    Some(format!("{what} is capped at {} {flag}", format_size(cap)))
}
