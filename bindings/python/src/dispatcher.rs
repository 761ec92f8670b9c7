//! The dispatcher. Calls and results cross as JSON text.
//!
//! - Assumes: the Python side has encoded the call.
//! - Does not trust: the call, which the library reads.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use wardian::dispatch::{Tool, ToolCall};

use crate::callbacks::{self, Calls};
use crate::drive::{Pending, drive};
use crate::package::host_error;
use crate::request::Cancel;
use crate::sandbox::Sandbox;
use crate::session::Session;

#[pyclass(frozen, module = "wardian._native")]
pub struct Dispatcher(wardian::dispatch::Dispatcher);

/// A function, its schemas for arguments and for output, its version and its toolset.
type Listed = (callbacks::Listed, String, Option<String>, String, String);

/// Gives the answer to a call that has its place in line.
#[pyclass(frozen, module = "wardian._native")]
pub struct Started(Pending<wardian::dispatch::Answer>);

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(py: Python<'_>, sandbox: &Sandbox, tools: Vec<Listed>) -> PyResult<Self> {
        let parse = |text: String| {
            serde_json::from_str(&text).map_err(|why| PyValueError::new_err(why.to_string()))
        };
        let tool = |(function, schema, output, version, toolset): Listed| {
            let tool = Tool::new(callbacks::function(function, "call_tool"), parse(schema)?)
                .version(version)
                .toolset(toolset);
            Ok(output.map(parse).transpose()?.into_iter().fold(tool, Tool::output_schema))
        };
        let tools = tools.into_iter().map(tool).collect::<PyResult<Vec<_>>>()?;
        let dispatcher = wardian::dispatch::Dispatcher::with_tools(sandbox.0.clone(), tools);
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

    fn session(&self, caller: Option<&str>, name: &str) -> Option<Session> {
        self.0.session(caller, name).map(Session)
    }

    fn start(
        &self,
        py: Python<'_>,
        call: &[u8],
        caller: Option<String>,
        conversation: Option<String>,
        calls: Py<PyAny>,
        cancel: &Cancel,
    ) -> Started {
        let call = ToolCall::parse(call).context(Calls(calls)).cancel_with(&cancel.0);
        let call = caller.into_iter().fold(call, ToolCall::caller);
        let call = conversation.into_iter().fold(call, ToolCall::conversation);
        Started(Pending::new(py, || self.0.dispatch(call)))
    }
}

#[pymethods]
impl Started {
    fn finish(&self, py: Python<'_>) -> PyResult<String> {
        let answer = self.0.take()?;
        let answer = drive(py, async { Ok(answer.await) }, || Ok(()))?;
        match answer.host_error() {
            Some(error) => Err(host_error(py, error)),
            None => Ok(answer.to_json()),
        }
    }
}
