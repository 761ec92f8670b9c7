//! Stands for the microVM backend in a build without the feature `microvm`.

use std::path::PathBuf;

use crate::python::{Job, World};
use crate::{Error, Health, Isolation, Outcome, Policy, Result};

const ABSENT: &str = "the microVM needs the Cargo feature `microvm`";

pub(crate) struct Microvm;

impl Microvm {
    pub fn new(_: &Policy, _: usize) -> Self {
        Self
    }

    pub fn prepare(&self, _: &dyn Fn(&str)) -> Result<PathBuf> {
        Err(Error::Config(ABSENT.into()))
    }

    pub fn isolation(&self) -> Isolation {
        Isolation::Microvm
    }

    pub async fn python_modules(&self) -> Result<&str> {
        Ok("")
    }

    pub async fn run(&self, _: &mut Job, _: &mut World) -> Result<(Outcome, bool)> {
        Err(Error::Config(ABSENT.into()))
    }
}

pub(crate) fn diagnose() -> (Health, String) {
    (Health::Limited, ABSENT.into())
}
