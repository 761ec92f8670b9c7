//! `POST /run_code`, which trainers call.
//!
//! - Assumes: the gate has checked the token and read the body, and turns each 429 into a 504.
//! - Does not trust: the body, and that its client stays.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use wardian_formats::sandbox_fusion::{RunCode, refusal};

use crate::caller::off_the_executor;
use crate::problem::Problem;
use crate::received::Received;
use crate::spool::Spool;
use crate::state::Server;

/// verl gives up 10 s after a request's two timeouts, and then does not try again.
const PATIENCE: Duration = Duration::from_secs(8);

pub async fn run_code(
    State(server): State<Arc<Server>>,
    received: Received,
) -> Result<Response, Problem> {
    if !server.settings.speaks_sandbox_fusion {
        let why = "this route is off; `wardian serve --sandbox-fusion` turns it on";
        return Err(Problem::new(StatusCode::NOT_FOUND, why));
    }
    let caller = received.who.caller.clone();
    let admitted = caller.admit(received.reserved)?;
    let asked = caller.take_in(None, received.body, RunCode::from_json).await;
    let asked = asked.map_err(|why| Problem::new(StatusCode::BAD_REQUEST, why))?;
    let sandbox = caller.dispatcher.sandbox().clone();
    let answer = match asked.request() {
        Ok(request) => {
            let waiting =
                tokio::time::timeout(asked.compile_timeout + PATIENCE, server.cores.take());
            let busy = |_| Problem::new(StatusCode::GATEWAY_TIMEOUT, "no core came free in time");
            let _core = waiting.await.map_err(busy)?;
            let outcome =
                sandbox.run(request.caller(&caller.name).keep_turn(&admitted.turn)).await?;
            caller.metrics.note_outcome(&outcome);
            let is_long = outcome.stdout.len() + outcome.stderr.len() > 32 << 10;
            let is_long = is_long || !outcome.files.is_empty();
            off_the_executor(is_long, move || asked.answer(&outcome, sandbox.policy())).await
        }
        Err(why) => refusal(&why),
    };
    let spool = Spool::new(&caller.buffered, &admitted, |to| to.write_all(answer.as_bytes()))?;
    Ok(spool.into_json_response(StatusCode::OK))
}
