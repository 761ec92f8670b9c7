//! The HTTP routes. `openapi.json` describes them.
//!
//! - Assumes: the gate has checked the token and read the body.
//! - Does not trust: the body, the query and a session's id.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Extension, Router, middleware};
use futures_util::FutureExt;
use serde_json::json;
use serde_json::value::RawValue;
use wardian::dispatch::ToolCall;
use wardian::{Answers, Outcome, Request, Session};
use wardian_base::in_order::all_in_order;

use crate::caller::{Admitted, Caller, Reserved, SMALL, off_the_executor};
use crate::file_routes::{download, list, remove, upload};
use crate::judge_route::judge;
use crate::problem::{Problem, json_response};
use crate::received::Received;
use crate::run_code::run_code;
use crate::spool::Spool;
use crate::state::{HttpCaller, Server};
use crate::{gate, session_bodies};

type Who = Extension<Arc<HttpCaller>>;
type Answered = Result<Response, Problem>;

pub fn router(server: Arc<Server>) -> Router {
    let fixed =
        |json: &'static str| get(move || async move { json_response(StatusCode::OK, json.into()) });
    Router::new()
        .route("/health", fixed(r#"{"status":"ok"}"#))
        .route("/openapi.json", fixed(include_str!("openapi.json")))
        .route("/metrics", get(metrics))
        .route("/v1/run", post(run))
        .route("/v1/judge", post(judge))
        .route(gate::TRAINERS_ROUTE, post(run_code))
        .route("/v1/tools", get(tools))
        .route("/v1/call", post(call))
        .route("/v1/sessions", post(open_session))
        .route("/v1/sessions/{id}", get(show_session).delete(close_session))
        .route("/v1/sessions/{id}/run", post(run_in_session))
        .route("/v1/sessions/{id}/fork", post(fork_session))
        .route("/v1/sessions/{id}/resume", post(resume_session))
        .route("/v1/sessions/{id}/cancel", post(cancel_call))
        .route("/v1/sessions/{id}/files", get(list))
        .route(gate::FILE_ROUTE, get(download).put(upload).delete(remove))
        .route("/mcp", any(mcp))
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them")
        })
        .layer(middleware::from_fn_with_state(server.clone(), gate::gate))
        .with_state(server)
}

async fn metrics(State(server): State<Arc<Server>>) -> Answered {
    let text = server
        .metrics
        .render()
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    )
        .into_response())
}

async fn run(received: Received) -> Answered {
    run_request(received, None).await
}

async fn run_in_session(Path(id): Path<String>, received: Received) -> Answered {
    let session = find_session(&received.who.caller, &id)?;
    run_request(received, Some(session)).await
}

async fn run_request(received: Received, session: Option<Session>) -> Answered {
    let caller = received.who.caller.clone();
    let admitted = caller.admit(received.reserved)?;
    let own = caller.clone();
    let place = session.as_ref().map(|_| caller.arrivals.join());
    let start = move |json: &[u8]| {
        let sandbox = own.dispatcher.sandbox();
        let request =
            Request::from_json(json).map(|it| it.caller(&own.name).keep_turn(&admitted.turn));
        let (status, outcome) = match (request, session) {
            (Ok(request), Some(session)) => (StatusCode::OK, session.start(request).boxed()),
            (Ok(request), None) => (StatusCode::OK, sandbox.start(request).boxed()),
            (Err(mut invalid), _) => {
                invalid.caller = Some(own.name.clone());
                (StatusCode::BAD_REQUEST, std::future::ready(sandbox.reject(invalid)).boxed())
            }
        };
        (status, outcome, admitted)
    };
    let is_large_request = received.body.len() > SMALL;
    let (status, outcome, admitted) = caller.take_in(place, received.body, start).await;
    respond(caller, status, outcome.await?, admitted, is_large_request).await
}

async fn resume_session(Path(id): Path<String>, received: Received) -> Answered {
    let caller = received.who.caller.clone();
    let session = find_session(&caller, &id)?;
    let admitted = caller.admit(received.reserved)?;
    let answers = Answers::new().caller(&caller.name).keep_turn(&admitted.turn);
    let start = move |json: &[u8]| {
        let answers = session_bodies::answers(json, answers);
        (answers.map(|answers| session.resume(answers)), admitted)
    };
    let (outcome, admitted) =
        caller.take_in(Some(caller.arrivals.join()), received.body, start).await;
    let outcome = outcome.map_err(|why| Problem::new(StatusCode::BAD_REQUEST, why))?.await?;
    respond(caller, StatusCode::OK, outcome, admitted, false).await
}

async fn respond(
    caller: Arc<Caller>,
    status: StatusCode,
    outcome: Outcome,
    admitted: Admitted,
    is_large_request: bool,
) -> Answered {
    caller.metrics.note_outcome(&outcome);
    let is_long = is_large_request || is_large(&outcome) || !outcome.pending.is_empty();
    let write =
        move || Spool::new(&caller.buffered, &admitted, |to| outcome.write_json_with_contents(to));
    Ok(off_the_executor(is_long, write).await?.into_json_response(status))
}

/// Its `repr` stands for the result.
fn is_large(outcome: &Outcome) -> bool {
    let texts = [&outcome.stdout, &outcome.stderr].into_iter().chain(&outcome.result_repr);
    let files = outcome.files.iter().map(|file| file.content.len());
    texts.map(String::len).chain(files).sum::<usize>() > SMALL
}

async fn tools(Extension(who): Who, Query(query): Query<HashMap<String, String>>) -> Answered {
    let format = query.get("format").map_or("openai", String::as_str).parse();
    let format = format.map_err(|why: String| Problem::new(StatusCode::BAD_REQUEST, why))?;
    Ok(json_response(
        StatusCode::OK,
        json!(who.caller.dispatcher.definitions_async(format).await).to_string(),
    ))
}

async fn call(received: Received) -> Answered {
    let caller = received.who.caller.clone();
    let reserved = received.reserved;
    let first = caller.admit(reserved.clone())?;
    let own = caller.clone();
    let start = move |json: &[u8]| {
        let several = serde_json::from_slice::<Vec<&RawValue>>(json).ok();
        let count = several.as_ref().map_or(1, Vec::len);
        if count > own.capacity() {
            let why = format!("send at most {} calls at once", own.capacity());
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why));
        }
        let others = own.admit_several(count.saturating_sub(1) as u32, &reserved)?;
        let calls = several
            .as_ref()
            .map_or_else(|| vec![json], |all| all.iter().map(|one| one.get().as_bytes()).collect());
        let pairs = calls.into_iter().zip([first].into_iter().chain(others));
        let answers: Vec<_> = pairs.map(|(json, admitted)| answer(&own, json, admitted)).collect();
        Ok((answers, several.is_some()))
    };
    let place = Some(caller.arrivals.join());
    let (answers, is_array) = caller.take_in(place, received.body, start).await?;

    let punctuation =
        |text: &'static str| Spool::from(Bytes::from(if is_array { text } else { "" }));
    let mut joined = punctuation("[");
    let mut status = StatusCode::OK;
    for (index, (spool, has_host_failed)) in all_in_order(answers).await.into_iter().enumerate() {
        joined.append(punctuation(if index > 0 { "," } else { "" }));
        joined.append(spool?);
        status = if has_host_failed { StatusCode::INTERNAL_SERVER_ERROR } else { status };
    }
    joined.append(punctuation("]"));
    Ok(joined.into_json_response(status))
}

/// Starts one tool call. The future also says whether the host failed.
fn answer(
    caller: &Arc<Caller>,
    json: &[u8],
    admitted: Admitted,
) -> impl Future<Output = (std::io::Result<Spool>, bool)> + Send + use<> {
    let call = ToolCall::parse(json).caller(&caller.name).keep_turn(&admitted.turn);
    let answer = caller.dispatcher.dispatch(call);
    let caller = caller.clone();
    async move {
        let answer = answer.await;
        caller.metrics.note_answer(&answer);
        off_the_executor(true, move || {
            let write = |to: &mut dyn std::io::Write| to.write_all(answer.to_json().as_bytes());
            (Spool::new(&caller.buffered, &admitted, write), answer.host_error().is_some())
        })
        .await
    }
}

async fn open_session(received: Received) -> Answered {
    let caller = &received.who.caller;
    let refuse = |why| Problem::new(StatusCode::BAD_REQUEST, why);
    let _admitted = caller.admit(received.reserved)?;
    let sandbox = caller.dispatcher.sandbox().clone();
    let open = move |body: &[u8]| match sandbox
        .session_with(session_bodies::functions(body).map_err(refuse)?)
    {
        Err(error) if error.kind() == wardian::ErrorKind::Config => Err(refuse(error.to_string())),
        opened => Ok(opened?),
    };
    adopt(caller, caller.take_in(None, received.body, open).await?).await
}

async fn fork_session(Extension(who): Who, Path(id): Path<String>) -> Answered {
    let session = find_session(&who.caller, &id)?;
    let _admitted = who.caller.admit(Reserved::default())?;
    adopt(&who.caller, off_the_executor(true, move || session.fork()).await?).await
}

async fn show_session(Extension(who): Who, Path(id): Path<String>) -> Answered {
    let session = find_session(&who.caller, &id)?;
    let caller = who.caller.clone();
    let admitted = caller.admit(Reserved::default())?;
    let write = move || {
        let pending = session.pending()?;
        let write = |to: &mut dyn std::io::Write| {
            write!(to, r#"{{"id":{},"pending":"#, json!(id))?;
            serde_json::to_writer(&mut *to, &pending)?;
            to.write_all(b"}")
        };
        Ok(Spool::new(&caller.buffered, &admitted, write)?.into_json_response(StatusCode::OK))
    };
    off_the_executor(true, write).await
}

async fn cancel_call(Extension(who): Who, Path(id): Path<String>) -> Answered {
    let session = find_session(&who.caller, &id)?;
    let caller = who.caller.clone();
    let _admitted = caller.admit(Reserved::default())?;
    let cancel = move || session.cancel_for(Some(&caller.name));
    let was_suspended = off_the_executor(true, cancel).await?;
    Ok(json_response(StatusCode::OK, json!({"cancelled": was_suspended}).to_string()))
}

async fn close_session(Extension(who): Who, Path(id): Path<String>) -> Answered {
    let session = find_session(&who.caller, &id)?;
    off_the_executor(true, move || session.close()).await;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn adopt(caller: &Caller, session: Session) -> Answered {
    caller.dispatcher.adopt_session(Some(&caller.name), session.id(), session.clone());
    session.keep().await.inspect_err(|_| session.close())?;
    Ok(json_response(StatusCode::CREATED, json!({"id": session.id()}).to_string()))
}

fn find_session(caller: &Caller, id: &str) -> Result<Session, Problem> {
    caller.session(id).ok_or_else(Problem::no_session)
}

async fn mcp(received: Received) -> Answered {
    received.who.mcp.handle(received.head, received.body, received.reserved).await
}
