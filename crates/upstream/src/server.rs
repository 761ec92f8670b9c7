//! A server as one sandbox has it: takes a guest's call to a tool, and its result back.
//!
//! - Assumes: the caller counts, approves and records the call.
//! - Does not trust: the tool's name, or that the server answers.

use std::future::Future;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResponse, RequestMetaObject};

use super::connection::Connection;
use super::grants::Grants;
use super::secrets::Secrets;
use super::tools::Tool;
use super::{results, screen};
use crate::http::root_cause;
use wardian_base::executor::{race, sleep_until};
use wardian_base::workers::sized_step;
use wardian_data::Value;
use wardian_formats::text::json_text;
use wardian_formats::text::{brief, cut};
use wardian_run::functions::{BoxFuture, Call, Function, FunctionError, Group, Member, Warn};

/// The part of a run's remaining time that a server may take. The code has the rest to go on
/// without it.
const SHARE_OF_THE_TIME: f64 = 0.9;
const LONGEST_ERROR: usize = 4000;
const LONGEST_HEADER: usize = 16 << 10;

#[derive(Clone)]
pub(super) struct Server {
    pub connection: Arc<Connection>,
    pub grants: Grants,
}

impl Group for Server {
    fn start(&self, warn: Option<Warn>) {
        self.connection.start(warn);
    }

    fn member(
        &self,
        name: String,
        time_left: Duration,
    ) -> BoxFuture<Result<Member, FunctionError>> {
        let server = self.clone();
        Box::pin(async move {
            let tool = server.within(time_left, "is not ready", server.find(&name)).await?;
            Ok(server.member_for(tool))
        })
    }
}

impl Server {
    pub fn name(&self) -> &str {
        &self.connection.config.name
    }

    async fn find(&self, name: &str) -> Result<Arc<Tool>, FunctionError> {
        let mut known = Arc::default();
        for since in [None, Some(Instant::now())] {
            known = self.connection.ready(since).await.map_err(|why| self.unreachable(&why))?.tools;
            if let Some(tool) = known.find(name) {
                return Ok(tool);
            }
        }
        let name = brief(name);
        let mut others: Vec<_> = known.all.iter().map(|tool| tool.python_name.as_str()).collect();
        others.sort_by_cached_key(|other| strsim::levenshtein(other, &name));
        others.truncate(5);
        let why = format!("{} has no tool {name:?}; the closest are {others:?}", self.name());
        Err(FunctionError::new("AttributeError", why))
    }

    fn member_for(self, tool: Arc<Tool>) -> Member {
        let name = format!("{}.{}", self.name(), tool.name);
        let shown = format!("{}.{}", self.name(), tool.python_name);
        let refusal = (!self.grants.cover(&tool)).then(|| {
            format!(
                "{shown}() is not allowed, and there is nobody to approve it; the operator can allow \
                 it with --allow-tool '{shown}'"
            )
        });
        let checked = tool.clone();
        let body = move |call| self.clone().call(tool.clone(), call);
        Member {
            function: Function::new_async(name, body).needing_approval(refusal),
            check: Box::new(move |args, kwargs| {
                let refused = |why| FunctionError::new("TypeError", format!("{shown}(): {why}"));
                checked.check(args, kwargs).map_err(refused)
            }),
        }
    }

    async fn call(self, tool: Arc<Tool>, call: Call) -> Result<Value, FunctionError> {
        let shown = format!("{}.{}", self.name(), tool.python_name);
        let note_hidden = || {
            let what = "a setting or a credential of its server";
            call.progress.warn(format!("where {shown}() gave {what}, the code got [hidden]"));
        };
        let failed = |secrets: &Secrets, why: &str| {
            let hidden = secrets.hide_all(why);
            if hidden != why {
                note_hidden();
            }
            FunctionError::new("HostError", format!("{shown}: {}", cut(&hidden, LONGEST_ERROR)))
        };
        let request = request_for(&tool, &call.kwargs);
        let asking = async {
            let ready = self.connection.ready(None).await.map_err(|why| self.unreachable(&why))?;
            // If this is dropped, the server is told to cancel.
            match ready.peer.call_tool_once(request).await {
                Ok(CallToolResponse::Complete(result)) => Ok((result.meta, ready.tools)),
                Ok(_) => Err(self.unreachable("gave an answer that is not a tool's")),
                Err(ServiceError::McpError(error)) => {
                    Err(failed(&ready.tools.secrets, &error.message))
                }
                Err(ServiceError::TransportClosed) => {
                    ready.wait_until_closed().await;
                    Err(self.unreachable("ended during the call, which may have taken effect"))
                }
                Err(other) => {
                    Err(self.unreachable(&format!("gave no answer: {}", root_cause(&other))))
                }
            }
        };
        let (meta, tools) = self.within(call.time_left(), "has not answered", asking).await?;
        let text = screen::text_in(meta);
        sized_step(text.len() as u64, || {
            let read = results::to_value(&text, call.most_bytes);
            let mut value = read.map_err(|why| failed(&tools.secrets, &why))?;
            if tools.secrets.hide_in_value(&mut value) {
                note_hidden();
            }
            Ok(value)
        })
    }

    fn unreachable(&self, why: &str) -> FunctionError {
        let why = cut(&self.connection.config.secrets.hide_all(why), LONGEST_ERROR);
        FunctionError::new("ConnectionError", format!("the server {} {why}", self.name()))
    }

    async fn within<T>(
        &self,
        time_left: Duration,
        otherwise: &str,
        work: impl Future<Output = Result<T, FunctionError>>,
    ) -> Result<T, FunctionError> {
        let own = self.connection.config.timeout;
        let share = time_left.mul_f64(SHARE_OF_THE_TIME);
        let time = own.map_or(share, |own| own.min(share));
        let late = async {
            sleep_until(Instant::now() + time).await?;
            let why = format!("the server {} {otherwise} after {time:.1?}", self.name());
            Err(FunctionError::new("TimeoutError", why))
        };
        race(work, late).await
    }
}

/// rmcp gets only the small arguments, any of which a server may want in a header too.
fn request_for(tool: &Tool, kwargs: &[(String, Value)]) -> CallToolRequestParams {
    let small = |(name, value): &(String, Value)| {
        let text = Some(json_text(value)).filter(|text| text.len() <= LONGEST_HEADER)?;
        Some((name.clone(), text.parse().ok()?))
    };
    let small = kwargs.iter().filter_map(small).collect();
    let mut request = CallToolRequestParams::new(tool.name.clone()).with_arguments(small);
    let all = json_text(&kwargs.iter().cloned().collect());
    request.meta = Some(RequestMetaObject(screen::carrying(all)));
    request
}
