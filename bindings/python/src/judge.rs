//! `Sandbox.judge`.
//!
//! - Assumes: the cases and the checker are the application's.
//! - Does not trust: what a solution returned, which the checker is given.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use wardian::Outcome;
use wardian::judging::{Case, Rules};
use wardian_base::lock::lock;

use crate::callbacks::Relay;
use crate::drive::drive;
use crate::package::bridge;
use crate::sandbox::Sandbox;
use crate::{from_python, request, to_python};

/// Gives a report's fields. `checker` takes an index and an outcome, and gives a
/// difference or `None`.
#[pyfunction]
pub fn judge<'py>(
    sandbox: &Sandbox,
    code: &Bound<'py, PyAny>,
    request: (Bound<'py, PyDict>, Bound<'py, PyDict>),
    cases: Vec<Bound<'py, PyAny>>,
    settings: Bound<'py, PyDict>,
    checker: Option<Py<PyAny>>,
) -> PyResult<(bool, Vec<Bound<'py, PyAny>>, Vec<String>)> {
    let py = code.py();
    let (inputs, options) = request;
    let (solution, relay) = request::build(code, Some(&inputs), Some(&options))?;
    let read = |(index, case): (usize, &Bound<'_, PyAny>)| {
        let place = format!("cases[{index}]");
        let case = from_python::value(case).map_err(|error| request::naming(&place, &error, py))?;
        Case::from_value(case).map_err(|why| PyValueError::new_err(format!("{place}: {why}")))
    };
    let cases = cases.iter().enumerate().map(read).collect::<PyResult<Vec<_>>>()?;
    let mut rules = Rules::default();
    for (name, value) in settings {
        let set = rules.with_option(&name.to_string(), from_python::value(&value)?);
        rules = set.map_err(PyTypeError::new_err)?;
    }
    let raised = Arc::<Mutex<Option<PyErr>>>::default();
    if let Some(checker) = checker {
        let raised = raised.clone();
        rules = rules.checker(move |index, outcome| {
            if lock(&raised).is_none() {
                match Python::try_attach(|py| check(checker.bind(py), index, outcome.clone())) {
                    Some(Ok(difference)) => return difference.map_or(Ok(()), Err),
                    failed => *lock(&raised) = failed.and_then(Result::err),
                }
            }
            Err("the checker raised".into())
        });
    }
    let between_polls = || {
        relay.as_ref().map_or(Ok(()), Relay::deliver)?;
        lock(&raised).take().map_or(Ok(()), Err)
    };
    let report = drive(py, sandbox.0.judge(solution, &cases, &rules), between_polls)?;
    let cases = report.cases.iter().map(|case| {
        let verdict = case.verdict.as_str();
        let status = case.status.as_str();
        let usage = case.usage;
        let fields = (verdict, status, case.exit_code, usage.fuel, usage.wall_us, &case.difference);
        let error = case.error.as_ref().map(to_python::failure);
        bridge!(py, "make_case_report").call1((fields, error, &case.stdout, &case.stderr))
    });
    Ok((report.passed, cases.collect::<PyResult<_>>()?, report.warnings))
}

fn check(
    checker: &Bound<'_, PyAny>,
    index: usize,
    mut outcome: Outcome,
) -> PyResult<Option<String>> {
    let warnings = outcome.warnings.len();
    let result = to_python::result(checker.py(), &mut outcome)?;
    // Python cannot hold the result.
    if let Some(why) = outcome.warnings.get(warnings) {
        return Ok(Some(why.clone()));
    }
    checker.call1((index, to_python::outcome(checker.py(), &outcome, result)?))?.extract()
}
