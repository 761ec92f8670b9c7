//! A request that is ready for a backend.
//!
//! - Assumes: its limits are the policy's, tightened by the request.
//! - Does not trust: the inputs' size and depth.

use std::sync::{Arc, Mutex};

use super::functions::{Bindings, HostCalls, OpenCalls};
use super::pages::Pages;
use super::progress::Progress;
use super::rows::Rows;
use super::suspension::Suspension;
use crate::base::Result;
use crate::base::budget::Budget;
use crate::base::units::format_size;
use crate::data::policy::Limits;
use crate::data::value::wire::{WireError, Writer};
use crate::data::{Request, Value};

/// A request, with what the guest needs to know beyond it.
pub(crate) struct Job {
    /// Without its inputs.
    pub request: Request,
    /// Encoded at once, which takes a sixth of the memory while the job waits. The error says why
    /// they cannot be sent.
    pub(super) inputs: Result<Vec<u8>, String>,
    pub has_inputs: bool,
    pub progress: Progress,
    pub limits: Limits,
    /// For the prelude's `configure`. With none, the call never leaves C.
    pub settings: Vec<(&'static str, Value)>,
    pub host_calls: Option<HostCalls>,
    pub only_compiles: bool,
    /// If the code is to run once for each of them.
    pub rows: Option<Arc<Mutex<Rows>>>,
    pub continuation: Option<Continuation>,
}

/// Makes a call start where another ended, and leave the interpreter running.
pub(crate) struct Continuation {
    pub pages: Arc<Pages>,
    /// Counted from 1.
    pub cell: u32,
    pub needs_entropy: bool,
    pub session: Arc<str>,
    /// What the new pages count against.
    pub budget: Budget,
    /// The session's functions, and how many of them its interpreter knows.
    pub functions: Option<(Arc<Bindings>, usize)>,
    /// The limit on its journal, if the call may be suspended.
    pub journal: Option<u64>,
    /// If the call has begun before: where it stopped, and its calls as they now stand.
    pub resumed: Option<(Arc<Suspension>, OpenCalls)>,
}

impl Continuation {
    /// For a first call, which cannot be suspended.
    pub fn new(session: Arc<str>, budget: Budget) -> Self {
        let (pages, cell, needs_entropy, functions, journal, resumed) = Default::default();
        Self { pages, cell, needs_entropy, session, budget, functions, journal, resumed }
    }
}

impl Job {
    pub fn new(mut request: Request, limits: Limits, progress: Progress) -> Self {
        let given = std::mem::take(&mut request.inputs);
        let (inputs, has_inputs) = (encode_inputs(&given, limits.value), !given.is_empty());
        let mut settings = Vec::new();
        if request.script_name.is_some() || !request.arguments.is_empty() {
            settings.push(("arguments", request.arguments.clone().into()));
        }
        Self {
            request,
            inputs,
            has_inputs,
            progress,
            limits,
            settings,
            host_calls: None,
            only_compiles: false,
            rows: None,
            continuation: None,
        }
    }

    pub fn resumed(&self) -> Option<&Arc<Suspension>> {
        Some(&self.continuation.as_ref()?.resumed.as_ref()?.0)
    }
}

fn encode_inputs(inputs: &[(String, Value)], limit: u64) -> Result<Vec<u8>, String> {
    let mut writer = Writer::new();
    writer.dict(inputs.len());
    let start = writer.len();
    for (name, value) in inputs {
        writer.str(name);
        let room = limit.saturating_sub((writer.len() - start) as u64);
        writer.value(value, room).map_err(|why| match why {
            WireError::TooLarge => {
                format!("the inputs are larger than limits.value, {}", format_size(limit))
            }
            other => format!("the input {name:?} {other}"),
        })?;
    }
    Ok(writer.finish())
}
