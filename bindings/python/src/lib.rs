//! `wardian._native`. It only translates; the package's public classes are in `../wardian/`.
//!
//! - Assumes: only the package's own Python code calls it.
//! - Does not trust: what a guest returns.

mod callbacks;
mod dispatcher;
mod drive;
mod from_python;
mod functions;
mod judge;
mod map;
mod messages;
mod package;
mod request;
mod sandbox;
mod session;
mod task;
mod thread_state;
mod to_python;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::dispatcher::{Dispatcher, Started};
    #[pymodule_export]
    use crate::functions::Nesting;
    #[pymodule_export]
    use crate::judge::judge;
    #[pymodule_export]
    use crate::map::Mapper;
    #[pymodule_export]
    use crate::messages::finish_messages;
    #[pymodule_export]
    use crate::request::{Cancel, Compiled, GivenAnswers};
    #[pymodule_export]
    use crate::sandbox::{Sandbox, StartedRun, resolve_policy};
    #[pymodule_export]
    use crate::session::{Checkpoint, Session};

    #[pyfunction]
    fn option_names() -> Vec<&'static str> {
        wardian::named::ALL.iter().map(|option| option.name).collect()
    }

    #[pyfunction]
    fn register_guests(folder: PathBuf) {
        wardian::packaging::register_guests(folder);
    }

    #[pyfunction]
    fn register_shipped(package: PathBuf, library: PathBuf) {
        wardian::packaging::register_shipped(&package, &library);
    }

    #[pyfunction]
    fn main(py: Python<'_>, args: Vec<OsString>) -> u8 {
        py.detach(|| wardian_cli::main(args))
    }
}
