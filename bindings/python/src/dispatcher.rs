//! The dispatcher. Calls and results cross as JSON text.
//!
//! - Assumes: the Python side has encoded the call.
//! - Does not trust: the call, which the library reads.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use wardian::dispatch::{Answer, Tool, ToolCall};

use crate::drive::drive;
use crate::functions::{self, Calls};
use crate::package::host_error;
use crate::request::Cancel;
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::task::Task;

#[pyclass(frozen, module = "wardian._native")]
pub struct Dispatcher(wardian::dispatch::Dispatcher);

/// A function, its schemas for arguments and for output, its version and its toolset.
type Listed = (functions::Listed, String, Option<String>, String, String);

/// Gives the answer to a call that has its place in line.
#[pyclass(frozen, module = "wardian._native")]
pub struct Started(Task<Answer>);

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(py: Python<'_>, sandbox: &Sandbox, tools: Vec<Listed>) -> PyResult<Self> {
        let parse = |text: String| {
            serde_json::from_str(&text).map_err(|why| PyValueError::new_err(why.to_string()))
        };
        let tool = |(function, schema, output, version, toolset): Listed| {
            let tool = Tool::new(functions::function(function, "call_tool"), parse(schema)?)
                .version(version)
                .toolset(toolset);
            Ok(match output {
                Some(schema) => tool.output_schema(parse(schema)?),
                None => tool,
            })
        };
        let tools = tools.into_iter().map(tool).collect::<PyResult<Vec<_>>>()?;
        let sandbox = sandbox.0.clone();
        let dispatcher = py.detach(|| wardian::dispatch::Dispatcher::with_tools(sandbox, tools));
        dispatcher.map(Self).map_err(|error| host_error(py, error))
    }

    fn definitions(&self, py: Python<'_>, format: &str, in_conversation: bool) -> PyResult<String> {
        let format = format.parse().map_err(PyValueError::new_err::<String>)?;
        let all = match in_conversation {
            true => {
                drive(py, async { Ok(self.0.conversation_definitions(format).await) }, || Ok(()))?
            }
            false => py.detach(|| self.0.definitions(format)),
        };
        Ok(serde_json::Value::from(all).to_string())
    }

    fn session(&self, py: Python<'_>, caller: Option<&str>, name: &str) -> Option<Session> {
        py.detach(|| self.0.session(caller, name)).map(Session)
    }

    fn open_session(&self, py: Python<'_>, caller: Option<&str>, name: &str) -> PyResult<Session> {
        py.detach(|| self.0.open_session(caller, name))
            .map(Session)
            .map_err(|why| host_error(py, why))
    }

    fn dispatch<'py>(&self, py: Python<'py>, call: Given<'_>) -> PyResult<Answered<'py>> {
        let call = call.into();
        answered(py, &drive(py, async { Ok(self.0.dispatch(call).await) }, || Ok(()))?)
    }

    /// As `dispatch`, but it only takes its place in line, and goes on by itself.
    fn start(&self, call: Given<'_>, on_end: Bound<'_, PyAny>) -> PyResult<Started> {
        let call = call.into();
        let arrive = || {
            let answer = self.0.dispatch(call);
            async { Ok(answer.await) }
        };
        Task::start(on_end, None, arrive).map(Started)
    }
}

/// As `wardian._dispatcher._Given`.
#[derive(FromPyObject)]
struct Given<'py> {
    json: Bound<'py, PyBytes>,
    caller: Option<String>,
    /// Its name, and that of the one that it goes on from.
    conversation: Option<(String, Option<String>)>,
    name_if_suspended: Option<String>,
    approvals: Vec<(String, bool)>,
    calls: Py<PyAny>,
    cancel: Bound<'py, Cancel>,
}

impl From<Given<'_>> for ToolCall {
    fn from(given: Given<'_>) -> Self {
        let mut call = Self::parse(given.json.as_bytes())
            .named_if_suspended(given.name_if_suspended)
            .approving(given.approvals)
            .context(Calls(given.calls))
            .cancel_with(&given.cancel.get().0);
        if let Some(caller) = given.caller {
            call = call.caller(caller);
        }
        if let Some((name, earlier)) = given.conversation {
            call = call.conversation(name);
            if let Some(earlier) = earlier {
                call = call.continuing(earlier);
            }
        }
        call
    }
}

/// Its JSON, and the path and the content of each file.
type Answered<'py> = (String, Vec<(String, Bound<'py, PyBytes>)>);

fn answered<'py>(py: Python<'py>, answer: &Answer) -> PyResult<Answered<'py>> {
    if let Some(error) = answer.host_error() {
        return Err(host_error(py, error));
    }
    let files = answer.files().iter().map(|it| (it.path.clone(), PyBytes::new(py, &it.content)));
    Ok((answer.to_json(), files.collect()))
}

#[pymethods]
impl Started {
    fn finish<'py>(&self, py: Python<'py>) -> PyResult<Answered<'py>> {
        answered(py, &self.0.result(py)?)
    }
}
