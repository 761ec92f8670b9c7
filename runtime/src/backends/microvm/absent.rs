//! Stands for the microVM backend where it is not built: without the feature `microvm`, and off Linux.
//!
//! - Assumes: a policy may still grant the microVM, and then gets an error.
//! - Takes no untrusted input.

use std::path::PathBuf;

use super::{Backend, Finished};
use crate::base::error::phrase::MICROVM_FEATURE;
use crate::base::notices::Notices;
use crate::base::{Error, Result};
use crate::data::{Health, Isolation, Policy};
use crate::run::{Job, OsState};

pub(crate) const IS_BUILT: bool = false;

pub(crate) struct MicrovmBackend;

impl MicrovmBackend {
    pub fn new(_: &Policy, _: usize) -> Self {
        Self
    }

    pub fn prepare(&self, _: Notices<'_>) -> Result<PathBuf> {
        Err(Error::Config(MICROVM_FEATURE.into()))
    }

    pub async fn python_modules(&self) -> Result<&str> {
        Ok("")
    }
}

impl Backend for MicrovmBackend {
    fn isolation(&self) -> Isolation {
        Isolation::Microvm
    }

    async fn run(&self, _: &mut Job, _: OsState) -> Result<Finished> {
        Err(Error::Config(MICROVM_FEATURE.into()))
    }
}

pub(crate) fn diagnose() -> (Health, String) {
    (Health::Limited, MICROVM_FEATURE.into())
}

pub(crate) fn weak_confinement() -> Result<Option<String>> {
    Ok(None)
}
