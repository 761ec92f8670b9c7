//! All that differs from one operating system to another, but for the microVM, which is Linux's.
//!
//! - Assumes: a caller has a slower way for whatever a system lacks.
//! - Takes no untrusted input.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("Wardian needs Linux or macOS");
