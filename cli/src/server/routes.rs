//! The HTTP routes. `openapi.json` describes them.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get, post};
use axum::{Extension, Router, middleware};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use wardian::dispatch::{Answer, ToolCall};
use wardian::{Request, Session};

use super::problem::{Problem, json_response};
use super::{Caller, Server, Tenant, gate};

/// MCP connections of the older revisions hold state, until they close or go idle.
const MOST_MCP_CONNECTIONS: usize = 1024;

type Who = Extension<Arc<Tenant>>;
type Reply = Result<Response, Problem>;

pub fn router(server: Arc<Server>) -> Router {
    let fixed =
        |json: &'static str| get(move || async move { json_response(StatusCode::OK, json.into()) });
    Router::new()
        .route("/health", fixed(r#"{"status":"ok"}"#))
        .route("/openapi.json", fixed(include_str!("openapi.json")))
        .route("/metrics", get(metrics))
        .route("/v1/run", post(run))
        .route("/v1/tools", get(tools))
        .route("/v1/call", post(call))
        .route("/v1/sessions", post(open_session))
        .route("/v1/sessions/{id}", delete(close_session))
        .route("/v1/sessions/{id}/run", post(run_in_session))
        .route("/v1/sessions/{id}/fork", post(fork_session))
        .route("/mcp", any(mcp))
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them")
        })
        // The gate has its own limit.
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(server.clone(), gate::gate))
        .with_state(server)
}

async fn metrics(State(server): State<Arc<Server>>) -> Reply {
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

async fn run(Extension(tenant): Who, body: Bytes) -> Reply {
    run_request(&tenant.caller, None, body).await
}

async fn run_in_session(Extension(tenant): Who, Path(id): Path<String>, body: Bytes) -> Reply {
    run_request(&tenant.caller, Some(find_session(&tenant.caller, &id)?), body).await
}

async fn run_request(caller: &Caller, session: Option<Session>, body: Bytes) -> Reply {
    let (_admitted, sandbox) = (caller.admit(1)?, caller.dispatcher.sandbox());
    let (status, outcome) = match (Request::from_json(&body), session) {
        (Ok(request), Some(session)) => {
            (StatusCode::OK, session.run(request.caller(&caller.name)).await?)
        }
        (Ok(request), None) => (StatusCode::OK, sandbox.run(request.caller(&caller.name)).await?),
        (Err(mut invalid), _) => {
            invalid.caller = Some(caller.name.clone());
            (StatusCode::BAD_REQUEST, sandbox.reject(invalid)?)
        }
    };
    caller.metrics.note_outcome(&outcome);
    Ok(json_response(status, outcome.to_json_with_contents()))
}

async fn tools(Extension(tenant): Who, Query(query): Query<HashMap<String, String>>) -> Reply {
    let format = query.get("format").map_or("openai", String::as_str).parse();
    let format = format.map_err(|why: String| Problem::new(StatusCode::BAD_REQUEST, why))?;
    Ok(json_response(
        StatusCode::OK,
        json!(tenant.caller.dispatcher.definitions(format)).to_string(),
    ))
}

async fn call(Extension(tenant): Who, body: Bytes) -> Reply {
    let caller = &tenant.caller;
    let several = serde_json::from_slice::<Vec<&RawValue>>(&body).ok();
    let raw: Vec<&[u8]> = several
        .as_ref()
        .map_or_else(|| vec![&*body], |all| all.iter().map(|one| one.get().as_bytes()).collect());
    if raw.len() > caller.capacity() {
        return Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("send at most {} calls at once", caller.capacity()),
        ));
    }
    let _admitted = caller.admit(raw.len() as u32)?;
    let calls: Vec<_> =
        raw.into_iter().map(|raw| ToolCall::parse(raw).caller(&caller.name)).collect();
    let answers = caller.dispatcher.dispatch_all(calls).await;
    answers.iter().for_each(|answer| caller.metrics.note_answer(answer));
    let joined = answers.iter().map(Answer::to_json).collect::<Vec<_>>().join(",");
    let failed = answers.iter().any(|answer| answer.host_error().is_some());
    let status = if failed { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK };
    Ok(json_response(status, if several.is_some() { format!("[{joined}]") } else { joined }))
}

async fn open_session(Extension(tenant): Who) -> Reply {
    Ok(adopt(&tenant.caller, tenant.caller.dispatcher.sandbox().session()?))
}

async fn fork_session(Extension(tenant): Who, Path(id): Path<String>) -> Reply {
    Ok(adopt(&tenant.caller, find_session(&tenant.caller, &id)?.fork()?))
}

async fn close_session(Extension(tenant): Who, Path(id): Path<String>) -> Reply {
    find_session(&tenant.caller, &id)?.close();
    Ok(StatusCode::NO_CONTENT.into_response())
}

fn adopt(caller: &Caller, session: Session) -> Response {
    let id = session.id().to_owned();
    caller.dispatcher.adopt_session(Some(&caller.name), &id, session);
    json_response(StatusCode::CREATED, json!({"id": id}).to_string())
}

fn find_session(caller: &Caller, id: &str) -> Result<Session, Problem> {
    let found = caller.dispatcher.session(Some(&caller.name), id);
    found.ok_or_else(|| {
        Problem::new(StatusCode::NOT_FOUND, "you have no such session here; it may have expired")
    })
}

/// Only new work is refused when the caller is busy. A cancellation must always get through.
async fn mcp(Extension(tenant): Who, head: Parts, body: Bytes) -> Reply {
    #[derive(Deserialize)]
    struct Message {
        method: String,
    }
    match serde_json::from_slice::<Message>(&body).as_ref().map(|message| message.method.as_str()) {
        Ok("tools/call") => tenant.caller.check_room()?,
        Ok("initialize")
            if tenant.connections.sessions.read().await.len() >= MOST_MCP_CONNECTIONS =>
        {
            return Err(Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too many MCP connections are open",
            ));
        }
        _ => {}
    }
    Ok(tenant
        .mcp
        .handle(axum::http::Request::from_parts(head, Body::from(body)))
        .await
        .into_response())
}
