use std::io;

use crate::units::format_size;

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

impl Error {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }

    pub(crate) fn engine(action: &'static str) -> impl FnOnce(wasmtime::Error) -> Self {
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
        Some(cap) => ("the address space", cap, 'v'),
        None => ("the process's data", data()?, 'd'),
    };
    Some(format!("{what} is capped at {} (ulimit -{flag})", format_size(cap)))
}
