//! Where a call runs, and the steps of one of its parts there.
//!
//! - Assumes: a place in a session's line is given up only after the record is written, so that
//!   records keep the calls' order.
//! - Does not trust: that a call ends well.

use super::admission::{Admitted, Asked};
use super::alone::Alone;
use super::execution::execute;
use crate::sandbox::attempt::{Attempt, Halt};
use crate::sandbox::session::{IS_SUSPENDED, Session};
use crate::sandbox::shared::Sandbox;
use wardian_base::executor::boxed;
use wardian_base::line::Place;
use wardian_base::{ErrorKind, Result};
use wardian_data::{Outcome, Status};

pub(crate) enum Venue {
    /// A fresh interpreter, which is shut down after the call.
    Alone(Alone),
    /// The session's interpreter, once this place is first in its line.
    Session(Session, Place),
}

impl Venue {
    pub fn alone() -> Self {
        Self::Alone(Alone::default())
    }

    /// Runs a call until it ends or is suspended, and records that.
    pub async fn run_part(&mut self, call: Admitted) -> Result<Outcome> {
        let Admitted { mut attempt, asked } = call;
        let outcome = match self {
            Self::Alone(alone) => run_alone(alone, &mut attempt, asked).await,
            // Its future is large, and would slow the start of every fresh call.
            Self::Session(session, place) => {
                boxed(|| run_in_session(session, place, &mut attempt, asked)).await
            }
        };
        match outcome.or_else(Halt::into_result) {
            // Nothing has changed, so the record has a refusal, and none of the answers.
            Err(error) if error.kind() == ErrorKind::Resume => {
                if let Some(log) = &mut attempt.progress.facts().calls {
                    log.clear();
                }
                attempt.finish(Ok(Outcome::invalid(error.to_string())))?;
                Err(error)
            }
            outcome => attempt.finish(outcome),
        }
    }

    /// Ends the call that is suspended here. Says whether that has rolled a session back.
    pub(super) fn cancel(&mut self, sandbox: &Sandbox, caller: Option<&str>) -> Result<bool> {
        match self {
            Self::Alone(alone) => alone.cancel(sandbox, caller).map(|()| false),
            Self::Session(session, _) => session.cancel_for(caller),
        }
    }
}

async fn run_alone(
    alone: &mut Alone,
    attempt: &mut Attempt,
    asked: Asked,
) -> Result<Outcome, Halt> {
    let (order, stdin) = asked.into_order(alone.suspension(), attempt)?;
    let footing = Alone::footing(&attempt.sandbox, &order);
    let (outcome, remains) = execute(attempt, order, footing, stdin).await?;
    Ok(alone.end(&attempt.sandbox, outcome, remains))
}

async fn run_in_session(
    session: &Session,
    place: &mut Place,
    attempt: &mut Attempt,
    asked: Asked,
) -> Result<Outcome, Halt> {
    attempt.set_session(session.id());
    let before = session.state_in_turn(place, asked.attachments().cancel.as_ref()).await?;
    if before.suspension.is_some() && matches!(asked, Asked::New(..)) {
        return Err(Outcome::failed(Status::Rejected, "SessionSuspended", IS_SUSPENDED).into());
    }
    let (order, stdin) = asked.into_order(before.suspension.as_ref(), attempt)?;
    let (call, footing) = session.begin_call(before, &order, &stdin, attempt)?;
    let (outcome, remains) = execute(attempt, order, footing, stdin).await?;
    Ok(call.end(outcome, remains).await?)
}
