//! `POST /v1/judge`.
//!
//! - Assumes: the gate has checked the token and read the body.
//! - Does not trust: the body, the number of its cases, and that its client stays.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::task::JoinSet;
use wardian::judging::{Case, CaseReport, Report, Rules, Submission};
use wardian::{InvalidRequest, Judging, Result};

use crate::caller::{Caller, off_the_executor};
use crate::cores::Cores;
use crate::problem::Problem;
use crate::received::Received;
use crate::spool::Spool;
use crate::state::Server;

/// A case's report may have a few kilobytes, however small the case is.
const MOST_CASES: usize = 10_000;

struct Work {
    judging: Judging,
    cases: Vec<Case>,
    rules: Rules,
    cores: Cores,
}

pub async fn judge(
    State(server): State<Arc<Server>>,
    received: Received,
) -> Result<Response, Problem> {
    let caller = received.who.caller.clone();
    let admitted = caller.admit(received.reserved)?;
    let (status, report) = match caller.take_in(None, received.body, read).await {
        Ok(submission) => (StatusCode::OK, judge_all(&caller, submission, &server.cores).await?),
        Err(mut invalid) => {
            invalid.caller = Some(caller.name.clone());
            (StatusCode::BAD_REQUEST, caller.dispatcher.sandbox().reject(invalid)?.into())
        }
    };
    let is_long = report.cases.len() > 16;
    let write = move || {
        Spool::new(&caller.buffered, &admitted, |to| Ok(serde_json::to_writer(to, &report)?))
    };
    Ok(off_the_executor(is_long, write).await?.into_json_response(status))
}

fn read(json: &[u8]) -> Result<Submission, InvalidRequest> {
    let submission = Submission::checked_from_json(json, &Rules::default())?;
    if submission.cases.len() > MOST_CASES {
        let mut invalid = InvalidRequest::new(format!("send at most {MOST_CASES} cases at once"));
        invalid.id = submission.request.id;
        return Err(invalid);
    }
    Ok(submission)
}

async fn judge_all(caller: &Caller, submission: Submission, cores: &Cores) -> Result<Report> {
    let Submission { request, cases, rules, .. } = submission;
    let solution = request.caller(&caller.name);
    let (judging, mut report) =
        Judging::begin(caller.dispatcher.sandbox(), solution, &cases, &rules)?;
    let work = Arc::new(Work { judging, cases, rules, cores: cores.clone() });
    let started =
        stream::iter(0..work.cases.len()).map(|index| on_its_own_task(work.clone(), index));
    // More than there are cores, so that one slow case does not leave the others idle.
    let mut judged = started.buffered(4 * cores.count);
    while let Some(case) = judged.next().await {
        let case = case?;
        caller.metrics.note_run(case.status);
        if !report.add(case, &work.rules) {
            break;
        }
    }
    Ok(report)
}

/// Dropping the future stops the case.
async fn on_its_own_task(work: Arc<Work>, index: usize) -> Result<CaseReport> {
    let mut task = JoinSet::new();
    task.spawn(async move {
        let _core = work.cores.take().await;
        work.judging.judge(index, &work.cases[index], &work.rules).await
    });
    task.join_all().await.remove(0)
}
