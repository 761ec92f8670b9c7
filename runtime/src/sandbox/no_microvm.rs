//! Stands for the microVM backend where it is not built: without the feature `microvm`, and off Linux.
//!
//! - Assumes: a policy may still grant the microVM, and then gets an error.
//! - Takes no untrusted input.

use std::path::PathBuf;
use std::sync::Arc;

use wardian_base::budget::Budget;
use wardian_base::notices::Notices;
use wardian_base::{Error, ErrorKind, Result};
use wardian_data::{Health, Isolation, Outcome, Policy, Stdin};
use wardian_run::{Backend, Ended, Job, OsState, ProgramHost};

const ABSENT: &str = "the microVM needs Linux and the Cargo feature `microvm`";

pub(crate) const IS_BUILT: bool = false;

pub(crate) struct MicrovmBackend;

impl MicrovmBackend {
    pub fn new(_: &Policy, _: usize, _: Budget) -> Self {
        Self
    }

    pub fn why_emulated(&self) -> Option<String> {
        None
    }

    pub fn give_way_to_sessions(&self) {}

    pub fn prepare(&self, _: Notices<'_>) -> Result<PathBuf> {
        Err(Error::new(ErrorKind::MicrovmUnavailable, ABSENT))
    }

    pub fn for_programs(self: &Arc<Self>) -> Option<Arc<dyn ProgramHost>> {
        None
    }

    pub async fn run_moved(
        &self,
        job: &Job,
        os: OsState,
        stdin: Stdin,
        _: &str,
    ) -> Result<(Outcome, Ended)> {
        self.run(job, os, stdin).await
    }

    pub async fn python_modules(&self) -> Result<&str> {
        Ok("")
    }
}

impl Backend for MicrovmBackend {
    fn isolation(&self) -> Isolation {
        Isolation::Microvm
    }

    async fn run(&self, _: &Job, _: OsState, _: Stdin) -> Result<(Outcome, Ended)> {
        Err(Error::new(ErrorKind::MicrovmUnavailable, ABSENT))
    }
}

pub(crate) fn diagnose() -> (Health, String) {
    (Health::Limited, ABSENT.into())
}

pub(crate) fn weak_confinement() -> Result<Option<String>> {
    Ok(None)
}
