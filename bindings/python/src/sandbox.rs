//! The library's handles.
//!
//! - Assumes: anything that may wait is done without the GIL.
//! - Does not trust: what a guest returns.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use wardian::audit::AuditFile;
use wardian::dispatch::Upstream;
use wardian::internal::Overrides;
use wardian::{Outcome, Policy};

use crate::callbacks::{self, PythonSink, Relay};
use crate::drive::drive;
use crate::functions::{self, Listed};
use crate::package::{bridge, host_error};
use crate::request::{self, Compiled};
use crate::session::{self, Session};
use crate::task::Task;
use crate::to_python;

type Options<'a, 'py> = Option<&'a Bound<'py, PyDict>>;

/// Gives the policy's name and its every setting, which is all that another process needs.
#[pyfunction]
pub fn resolve_policy(
    py: Python<'_>,
    name_or_path: PathBuf,
    timeout: Option<Bound<'_, PyAny>>,
    fuel: Option<u64>,
    memory: Option<Bound<'_, PyAny>>,
    output: Option<Bound<'_, PyAny>>,
) -> PyResult<(String, String)> {
    let policy = Policy::load(name_or_path).map_err(|error| host_error(py, error))?;
    let timeout = timeout.as_ref().map(request::duration).transpose()?;
    let memory = memory.as_ref().map(request::size).transpose()?;
    let output = output.as_ref().map(request::size).transpose()?;
    let policy = Overrides { timeout, fuel, memory, output }.apply(policy);
    let policy = policy.map_err(|error| host_error(py, error))?;
    let text = policy.to_toml();
    Ok((policy.name, text.map_err(|error| host_error(py, error))?))
}

/// As `_upstream.resolve` gives them.
type Servers = (bool, String, Vec<String>, Vec<String>);

fn read_upstream((is_file, source, allowed, trusted): Servers) -> wardian::Result<Upstream> {
    let upstream = if is_file { Upstream::load(source) } else { Upstream::from_json(&source) }?;
    let upstream = allowed.iter().try_fold(upstream, |all, pattern| all.allow(pattern))?;
    trusted.iter().try_fold(upstream, |all, server| all.trust_read_only(server))
}

#[pyclass(frozen, module = "wardian._native")]
pub struct Sandbox(pub wardian::Sandbox);

#[pyclass(frozen, module = "wardian._native")]
pub struct StartedRun(Task<Outcome>);

#[pymethods]
impl Sandbox {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "only `wardian.Sandbox` calls it")]
    fn new(
        py: Python<'_>,
        policy: (String, String),
        functions: Vec<Listed>,
        approver_is_async: Option<bool>,
        audit: Option<Bound<'_, PyAny>>,
        counts: (usize, usize),
        state: Option<PathBuf>,
        upstream: Option<Servers>,
    ) -> PyResult<Self> {
        let failed = |error| host_error(py, error);
        let mut settings = Policy::from_toml(&policy.1).map_err(failed)?;
        settings.name = policy.0;
        let mut builder = wardian::Sandbox::builder(settings)
            .on_warning(callbacks::warn)
            .concurrency(counts.0)
            .warm_microvms(counts.1);
        builder = state.into_iter().fold(builder, wardian::SandboxBuilder::state);
        if let Some(servers) = upstream {
            builder = builder.upstream(&read_upstream(servers).map_err(failed)?);
        }
        for listed in functions {
            builder = builder.function(functions::function(listed, "call"));
        }
        if let Some(beginning) = approver_is_async.map(functions::beginning) {
            builder = builder.approve_on_a_thread(beginning, functions::approve);
        }
        builder = match audit {
            Some(sink) if sink.is_callable() => builder.audit(PythonSink(sink.unbind())),
            Some(path) => {
                builder.audit(AuditFile::open(path.extract::<PathBuf>()?).map_err(failed)?)
            }
            None => builder,
        };
        py.detach(|| builder.build()).map(Self).map_err(failed)
    }

    /// With `value_only`, gives the result or raises `SandboxError`.
    fn run<'py>(
        &self,
        code: &Bound<'py, PyAny>,
        inputs: Options<'_, 'py>,
        options: Options<'_, 'py>,
        session: Option<&Session>,
        value_only: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = code.py();
        let (request, relay) = request::build(code, inputs, options)?;
        let deliver = || relay.as_ref().map_or(Ok(()), Relay::deliver);
        let outcome = match (session, answers_in(options)?) {
            (Some(session), Some(given)) => {
                let answers = session::answers(&given, request)?;
                drive(py, async { session.0.resume(answers).await }, deliver)?
            }
            (Some(session), None) => drive(py, session.0.run(request), deliver)?,
            (None, _) => drive(py, self.0.run(request), deliver)?,
        };
        present(py, outcome, value_only)
    }

    /// As `run`, but it only takes its place in line, and goes on by itself.
    fn start<'py>(
        &self,
        code: &Bound<'py, PyAny>,
        inputs: Options<'_, 'py>,
        options: Options<'_, 'py>,
        session: Option<&Session>,
        on_end: Bound<'py, PyAny>,
    ) -> PyResult<StartedRun> {
        let (request, relay) = request::build(code, inputs, options)?;
        let task = match (session, answers_in(options)?) {
            (Some(session), Some(given)) => {
                let answers = session::answers(&given, request)?;
                Task::start(on_end, relay, || session.0.resume(answers))
            }
            (Some(session), None) => Task::start(on_end, relay, || session.0.start(request)),
            (None, _) => Task::start(on_end, relay, || self.0.start(request)),
        };
        task.map(StartedRun)
    }

    fn compile(&self, py: Python<'_>, code: String) -> PyResult<Compiled> {
        let compiled = drive(py, self.0.compile(code), || Ok(()))?;
        match compiled.failure() {
            Some(outcome) => raise(py, outcome, py.None().into_bound(py)),
            None => Ok(Compiled(compiled)),
        }
    }

    fn session(&self, py: Python<'_>) -> PyResult<Session> {
        py.detach(|| self.0.session()).map(Session).map_err(|error| host_error(py, error))
    }

    fn load(&self, py: Python<'_>, blob: &[u8]) -> PyResult<Session> {
        py.detach(|| self.0.load(blob)).map(Session).map_err(|error| host_error(py, error))
    }
}

/// With these, a session's call is resumed, and there is no code.
fn answers_in<'py>(options: Options<'_, 'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
    options.map_or(Ok(None), |options| options.get_item(pyo3::intern!(options.py(), "_answers")))
}

#[pymethods]
impl StartedRun {
    fn finish<'py>(&self, py: Python<'py>, value_only: bool) -> PyResult<Bound<'py, PyAny>> {
        present(py, self.0.result(py)?, value_only)
    }
}

fn present(py: Python<'_>, mut outcome: Outcome, value_only: bool) -> PyResult<Bound<'_, PyAny>> {
    let result = to_python::result(py, &mut outcome)?;
    match value_only {
        false => to_python::outcome(py, &outcome, result),
        true if outcome.ok() && !is_summary(&outcome, &result)? => Ok(result),
        true => raise(py, &outcome, result),
    }
}

/// `eval` has no warnings to return, so it must not pass a summary off as the value.
fn is_summary(outcome: &Outcome, result: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(outcome.truncated
        && !outcome.warnings.is_empty()
        && result.is_instance(bridge!(result.py(), "Opaque"))?)
}

fn raise<'py, T>(py: Python<'py>, outcome: &Outcome, result: Bound<'py, PyAny>) -> PyResult<T> {
    let error = bridge!(py, "SandboxError").call1((to_python::outcome(py, outcome, result)?,))?;
    Err(PyErr::from_value(error))
}
