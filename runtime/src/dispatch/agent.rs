//! A small agent loop: ask the model, run its tool calls, append the results, and repeat.
//!
//! - Assumes: the `Model` is the application's.
//! - Does not trust: what the model says, and that it ever stops.

use std::future::Future;
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::Dispatcher;
use super::answer::Answer;
use super::call::ToolCall;
use super::format::{Format, Shape};
use wardian_base::executor::{race, sleep_until};
use wardian_base::{Cancel, Error};

/// Why a model could not be asked.
pub type ModelError = Box<dyn std::error::Error + Send + Sync>;

/// A language model behind some API.
pub trait Model {
    /// The format of its tools, calls and results. MCP is not a model's format.
    fn format(&self) -> Format;

    /// Asks for the next turn of the conversation.
    fn respond(
        &self,
        messages: &[Json],
        tools: &[Json],
    ) -> impl Future<Output = Result<Reply, ModelError>> + Send;
}

/// One turn of a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// What to append to the conversation, as the API gave it.
    pub messages: Vec<Json>,
    /// What it said.
    pub text: String,
    /// Its tool calls, as the API gave them.
    pub calls: Vec<Json>,
    /// The API's reason, such as `length`, if it did not let the model finish.
    pub cut_short: Option<String>,
}

impl Reply {
    /// Takes the fields in their order.
    pub fn new(messages: Vec<Json>, text: impl Into<String>, calls: Vec<Json>) -> Self {
        Self { messages, text: text.into(), calls, cut_short: None }
    }
}

/// Hard limits on one task.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Caps {
    /// Requests to the model. The default is 20.
    pub turns: u32,
    /// Tool calls. A turn that would go beyond it has none of its calls run. The default is 100.
    pub calls: u32,
    /// For everything. The default is ten minutes.
    pub time: Duration,
}

impl Default for Caps {
    fn default() -> Self {
        Self { turns: 20, calls: 100, time: Duration::from_secs(600) }
    }
}

/// What ended the loop.
#[derive(Debug)]
#[non_exhaustive]
pub enum Ending {
    /// The model answered without calling a tool.
    Finished,
    /// [`Caps::turns`].
    TurnCap,
    /// [`Caps::calls`].
    CallCap,
    /// [`Caps::time`].
    TimeCap,
    /// The caller stopped it.
    Cancelled,
    /// The model could not be asked.
    ModelFailed(ModelError),
    /// The host failed, with this message.
    HostFailed(String),
    /// The API did not let the model finish, for this reason. None of that turn's calls was run.
    CutShort(String),
}

/// What happened in a task.
#[derive(Debug)]
#[non_exhaustive]
pub struct Transcript {
    /// What ended it.
    pub ending: Ending,
    /// The model's last words.
    pub text: String,
    /// The whole conversation.
    pub messages: Vec<Json>,
    /// Requests that the model answered.
    pub turns: u32,
    /// Tool calls that were dispatched.
    pub calls: u32,
}

/// Runs tasks with a dispatcher's tools.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Agent {
    dispatcher: Dispatcher,
    /// The limits on each task.
    pub caps: Caps,
    /// As [`ToolCall::caller`].
    pub caller: Option<String>,
    /// Stops a task, and any code that it is running.
    pub cancel: Cancel,
}

impl Agent {
    /// With the default caps.
    pub fn new(dispatcher: Dispatcher) -> Self {
        Self { dispatcher, caps: Caps::default(), caller: None, cancel: Cancel::new() }
    }

    /// Continues a conversation until the model stops calling tools or a cap is reached. It needs
    /// a tokio runtime.
    pub async fn run(&self, model: &impl Model, messages: Vec<Json>) -> Transcript {
        let mut transcript = Transcript {
            ending: Ending::Finished,
            text: String::new(),
            messages,
            turns: 0,
            calls: 0,
        };
        let deadline = Instant::now() + self.caps.time.min(Duration::from_secs(u32::MAX.into()));
        let out_of_time = async {
            sleep_until(deadline)
                .await
                .map_or_else(|e| Ending::HostFailed(e.to_string()), |()| Ending::TimeCap)
        };
        let cancelled = async {
            self.cancel.cancelled().await;
            Ending::Cancelled
        };
        transcript.ending =
            race(race(cancelled, out_of_time), self.converse(model, &mut transcript)).await;
        transcript
    }

    async fn converse(&self, model: &impl Model, transcript: &mut Transcript) -> Ending {
        let tools = self.dispatcher.definitions_async(model.format()).await;
        while transcript.turns < self.caps.turns {
            let reply = match model.respond(&transcript.messages, &tools).await {
                Ok(reply) => reply,
                Err(error) => return Ending::ModelFailed(error),
            };
            transcript.turns += 1;
            transcript.messages.extend(reply.messages);
            transcript.text = reply.text;
            if let Some(reason) = reply.cut_short {
                return Ending::CutShort(reason);
            } else if reply.calls.is_empty() {
                return Ending::Finished;
            } else if reply.calls.len() > (self.caps.calls - transcript.calls) as usize {
                return Ending::CallCap;
            }
            transcript.calls += reply.calls.len() as u32;
            let call = |raw: &Json| {
                let mut call = ToolCall::parse(raw.to_string());
                call.shape = Shape::Function(model.format());
                call.attachments.caller = self.caller.clone();
                call
            };
            let answers = self
                .dispatcher
                .dispatch_all(reply.calls.iter().map(call).collect::<Vec<_>>())
                .await;
            append(&mut transcript.messages, &answers, model.format());
            if let Some(error) = answers.iter().find_map(Answer::host_error) {
                return Ending::HostFailed(Error::to_string(error));
            }
        }
        Ending::TurnCap
    }
}

fn append(messages: &mut Vec<Json>, answers: &[Answer], format: Format) {
    let results =
        answers.iter().filter_map(|answer| serde_json::from_str::<Json>(&answer.to_json()).ok());
    match format {
        Format::Anthropic => {
            messages.push(json!({"role": "user", "content": results.collect::<Json>()}))
        }
        _ => messages.extend(results),
    }
}
