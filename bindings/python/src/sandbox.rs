//! The library's handles.
//!
//! - Assumes: anything that may wait is done without the GIL.
//! - Does not trust: what a guest returns.

use std::path::PathBuf;

use pyo3::prelude::*;
use wardian::audit::AuditFile;
use wardian::dispatch::{ServerList, UpstreamSetup};
use wardian::named::{self, BadValue};
use wardian::policy::Overrides;
use wardian::{Outcome, Policy, Value};

use crate::callbacks::{self, PythonSink, Relay};
use crate::drive::drive;
use crate::functions::{self, Listed};
use crate::package::{bridge, host_error};
use crate::request::{self, Compiled, GivenAnswers, Options};
use crate::session::Session;
use crate::task::Task;
use crate::{from_python, to_python};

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
    let overrides = Overrides {
        timeout: read(timeout, named::duration)?,
        fuel,
        memory: read(memory, named::size)?,
        output: read(output, named::size)?,
    };
    let policy = overrides.apply(policy);
    let policy = policy.map_err(|error| host_error(py, error))?;
    let text = policy.to_toml();
    Ok((policy.name, text.map_err(|error| host_error(py, error))?))
}

fn read<T>(
    given: Option<Bound<'_, PyAny>>,
    form: fn(Value) -> Result<T, BadValue>,
) -> PyResult<Option<T>> {
    let Some(given) = given else { return Ok(None) };
    form(from_python::value(&given)?).map(Some).map_err(request::refused)
}

/// As `_upstream.resolve` gives them.
type Servers = (bool, String, Vec<String>, Vec<String>);

fn upstream_setup((is_file, source, allow, trust_read_only): Servers) -> UpstreamSetup {
    let servers = if is_file { ServerList::File(source.into()) } else { ServerList::Json(source) };
    UpstreamSetup { servers, allow, trust_read_only }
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
        if let Some(folder) = state {
            builder = builder.state(folder);
        }
        if let Some(servers) = upstream {
            builder = builder.upstream(&upstream_setup(servers).load().map_err(failed)?);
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
        let outcome = if let (Some(session), Ok(given)) = (session, code.cast::<GivenAnswers>()) {
            let (answers, relay) = request::answers(given, options)?;
            drive(py, async { session.0.resume(answers).await }, || deliver(&relay))?
        } else {
            let (request, relay) = request::build(code, inputs, options)?;
            match session {
                Some(session) => drive(py, session.0.run(request), || deliver(&relay))?,
                None => drive(py, self.0.run(request), || deliver(&relay))?,
            }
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
        let task = if let (Some(session), Ok(given)) = (session, code.cast::<GivenAnswers>()) {
            let (answers, relay) = request::answers(given, options)?;
            Task::start(on_end, relay, || session.0.resume(answers))
        } else {
            let (request, relay) = request::build(code, inputs, options)?;
            match session {
                Some(session) => Task::start(on_end, relay, || session.0.start(request)),
                None => Task::start(on_end, relay, || self.0.start(request)),
            }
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

fn deliver(relay: &Option<Relay>) -> PyResult<()> {
    relay.as_ref().map_or(Ok(()), Relay::deliver)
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
