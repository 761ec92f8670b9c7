//! Tests of the public interface. They share one binary, since each binary embeds the guest.

#![expect(clippy::disallowed_methods, reason = "tests lock as an application would")]

mod asking;
mod audit;
mod awaiting;
#[cfg(feature = "dispatch")]
mod dispatch;
mod errors;
mod file_tools;
mod files;
mod fixtures;
mod freshness;
mod fuel;
mod functions;
mod judging;
mod judging_by_tests;
mod limits;
mod mapping;
#[cfg(all(feature = "dispatch", feature = "microvm"))]
mod microvm;
#[cfg(all(feature = "dispatch", feature = "microvm"))]
mod mixed;
#[cfg(all(feature = "dispatch", feature = "microvm"))]
mod notebook;
mod order;
mod policies;
mod printing;
mod processes;
mod saving;
mod scripts;
mod session_files;
mod session_model;
mod sessions;
#[cfg(all(feature = "dispatch", feature = "microvm"))]
mod shell_sessions;
mod small_threads;
mod support;
mod suspension;
mod tables;
mod truth;
mod unix;
mod values;
#[cfg(feature = "dispatch")]
mod vendors;
