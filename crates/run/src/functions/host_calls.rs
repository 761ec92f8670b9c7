//! One run's calls of the functions: those that run, those that wait for the application, and the
//! answers that wait for the guest.
//!
//! - Assumes: the caller races each wait against the deadline.
//! - Does not trust: indices, tickets, frames, and the number of calls.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::sync::Semaphore;

use super::bindings::Bindings;
use super::invocation::{Invocation, Origin, Step};
use super::open_calls::{OpenCalls, Ticket, Waiting};
use super::worker::Worker;
use super::{BoxFuture, FunctionError, frames};
use crate::stop::Stop;
use wardian_data::PendingKind;
use wardian_data::value::object_bytes;

/// Of the one call that the guest does not await, and so is blocked in.
const PLAIN: Ticket = 0;
/// A call holds its frame, and its decoded arguments for the approver and for the function.
const HELD_PER_BYTE: u64 = 13;

/// With the objects that a function in Python or Node gets.
fn held_for(frame: &[u8]) -> u64 {
    HELD_PER_BYTE * frame.len() as u64 + object_bytes(frame)
}

/// Why the run cannot be suspended.
#[derive(Clone, Copy)]
pub enum Obstacle {
    None,
    /// It can still wait for approvals.
    ToCalls(&'static str),
    ToAll(&'static str),
}

impl Obstacle {
    fn to(self, kind: PendingKind) -> Option<&'static str> {
        match self {
            Self::ToCalls(why) if kind == PendingKind::Call => Some(why),
            Self::ToAll(why) => Some(why),
            _ => None,
        }
    }
}

pub struct HostCalls {
    pub bindings: Arc<Bindings>,
    pub open: OpenCalls,
    origin: Arc<Origin>,
    worker: Worker,
    running: Vec<RunningCall>,
    made_by_earlier_rows: u32,
    /// A sync function keeps its turn after it has been cancelled, until it returns.
    turns: Arc<Semaphore>,
}

struct RunningCall {
    ticket: Ticket,
    held_bytes: u64,
    step: BoxFuture<Result<Step, Stop>>,
}

impl HostCalls {
    pub fn new(bindings: Arc<Bindings>, origin: Origin, session: Option<Arc<str>>) -> Self {
        Self {
            turns: Arc::new(Semaphore::new(origin.registry.limits.concurrency as usize)),
            origin: Arc::new(origin),
            bindings,
            open: OpenCalls::default(),
            worker: Worker::new(session),
            running: Vec::new(),
            made_by_earlier_rows: 0,
        }
    }

    /// Gives a map's next row its own count of calls. False if that should be in another instance,
    /// so that no audit record lists more than twice the limit.
    pub fn begin_row(&mut self) -> bool {
        self.made_by_earlier_rows += std::mem::take(&mut self.open.made);
        self.made_by_earlier_rows < self.origin.registry.limits.calls.max(1)
    }

    /// Nothing runs before the guest next waits.
    pub fn reopen(&mut self, open: OpenCalls) {
        self.open = open;
        for Waiting { ticket, id, name, frame, .. } in std::mem::take(&mut self.open.approved) {
            self.launch(ticket, name, frame, Some(id));
        }
    }

    /// Gives the answer's frame. Calls that the guest awaits go on meanwhile.
    pub async fn call(
        &mut self,
        index: u32,
        frame: &[u8],
        obstacle: Obstacle,
    ) -> Result<Vec<u8>, Stop> {
        // It is open already if this is where the run was suspended.
        if !self.tickets().any(|ticket| ticket == PLAIN) {
            self.begin(PLAIN, index, frame)?;
        }
        let answer = self.wait(|ticket| ticket == PLAIN, true, obstacle).await?;
        Ok(answer.map(|(_, frame)| frame).unwrap_or_default())
    }

    /// False if the guest has to take an answer first. `room` is for all the open calls.
    pub async fn start(
        &mut self,
        ticket: Ticket,
        index: u32,
        frame: &[u8],
        room: u64,
    ) -> Result<bool, Stop> {
        if ticket == PLAIN || self.tickets().any(|open| open == ticket) {
            return Err(Stop::Misbehaved("it gave two calls the same ticket".into()));
        }
        let count = self.tickets().count();
        let running: u64 = self.running.iter().map(|call| call.held_bytes).sum();
        let held = running + held_for(frame) + self.open.bytes();
        if count >= self.origin.registry.limits.concurrency as usize || (count > 0 && held > room) {
            return Ok(false);
        }
        self.begin(ticket, index, frame)?;
        poll_fn(|context| Poll::Ready(self.advance(context))).await.map(|_| true)
    }

    /// `None` if no call is open.
    pub async fn next_answer(
        &mut self,
        may_suspend: bool,
        obstacle: Obstacle,
    ) -> Result<Option<(Ticket, Vec<u8>)>, Stop> {
        self.wait(|_| true, may_suspend, obstacle).await
    }

    pub fn cancel(&mut self, ticket: Ticket) {
        self.running.retain(|call| call.ticket != ticket);
        self.open.waiting.retain(|call| call.ticket != ticket);
        self.open.ready.retain(|(other, _)| *other != ticket);
    }

    fn tickets(&self) -> impl Iterator<Item = Ticket> {
        let OpenCalls { waiting, ready, .. } = &self.open;
        let others = waiting.iter().map(|call| call.ticket).chain(ready.iter().map(|it| it.0));
        self.running.iter().map(|call| call.ticket).chain(others)
    }

    fn begin(&mut self, ticket: Ticket, index: u32, frame: &[u8]) -> Result<(), Stop> {
        let unknown = || Stop::Misbehaved("it called a function that does not exist".into());
        let name = self.bindings.bound.get(index as usize).ok_or_else(unknown)?.name.clone();
        let function = self.bindings.function(index as usize);
        let limits = self.origin.registry.limits;
        let refusal = if self.open.made >= limits.calls {
            format!(
                "the run reached its limit of {} host calls; functions.calls in the policy raises it",
                limits.calls
            )
        } else if ticket != PLAIN && function.is_some_and(|function| !function.is_awaitable) {
            format!("{name}() cannot be awaited")
        } else {
            self.open.made += 1;
            // One byte more than the limit is enough to be refused.
            let frame = frame[..frame.len().min(limits.size as usize + 1)].to_vec();
            self.launch(ticket, name, frame, None);
            return Ok(());
        };
        self.open
            .ready
            .push_back((ticket, frames::raising(FunctionError::new("HostError", refusal))));
        Ok(())
    }

    fn launch(
        &mut self,
        ticket: Ticket,
        name: String,
        frame: Vec<u8>,
        approved_as: Option<String>,
    ) {
        let origin = self.origin.clone();
        let held_bytes = held_for(&frame);
        let invocation = Invocation { origin, ticket, name, frame, approved_as };
        let step: BoxFuture<_> = if ticket == PLAIN {
            Box::pin(invocation.perform(self.worker.clone()))
        } else {
            let worker = self.worker.sibling();
            let turns = self.turns.clone();
            Box::pin(async move {
                invocation.perform(worker.holding(turns.acquire_owned().await.ok())).await
            })
        };
        self.running.push(RunningCall { ticket, held_bytes, step });
    }

    /// Says whether any call has stopped running.
    fn advance(&mut self, context: &mut Context<'_>) -> Result<bool, Stop> {
        let before = self.running.len();
        let mut index = 0;
        while let Some(call) = self.running.get_mut(index) {
            let Poll::Ready(step) = call.step.as_mut().poll(context) else {
                index += 1;
                continue;
            };
            let ticket = self.running.remove(index).ticket;
            match step? {
                Step::Answered(frame) => self.open.ready.push_back((ticket, frame)),
                Step::Waits(waiting) => self.open.waiting.push(waiting),
            }
        }
        Ok(self.running.len() < before)
    }

    /// The run is suspended only once nothing runs, so that no function is ever left halfway.
    async fn wait(
        &mut self,
        is_wanted: impl Fn(Ticket) -> bool,
        may_suspend: bool,
        obstacle: Obstacle,
    ) -> Result<Option<(Ticket, Vec<u8>)>, Stop> {
        poll_fn(|context| {
            self.advance(context)?;
            self.refuse_waiting(obstacle);
            let wanted = self.open.ready.iter().position(|(ticket, _)| is_wanted(*ticket));
            if let Some((ticket, mut answer)) = wanted.and_then(|at| self.open.ready.remove(at)) {
                if std::mem::take(&mut self.open.needs_entropy) {
                    answer = frames::with_new_entropy(&answer);
                }
                return Poll::Ready(Ok(Some((ticket, answer))));
            }
            match (self.running.is_empty(), self.open.waiting.is_empty()) {
                (true, true) => Poll::Ready(Ok(None)),
                (true, false) if may_suspend => Poll::Ready(Err(Stop::Suspended)),
                _ => Poll::Pending,
            }
        })
        .await
    }

    fn refuse_waiting(&mut self, obstacle: Obstacle) {
        let OpenCalls { waiting, ready, .. } = &mut self.open;
        waiting.retain(|call| {
            let Some(why) = obstacle.to(call.kind) else { return true };
            let error = FunctionError::cannot_wait(&call.name, call.kind, why);
            ready.push_back((call.ticket, frames::raising(error)));
            let mut facts = self.origin.progress.facts();
            let mut log = facts.calls.iter_mut().flatten();
            if let Some(logged) = log.rfind(|logged| logged.id.as_ref() == Some(&call.id)) {
                logged.result = "refused";
                logged.id = None;
            }
            false
        });
    }
}
