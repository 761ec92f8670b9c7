//! A session's files over HTTP, in constant memory.
//!
//! - Assumes: the gate has checked the token, and has not read an upload's body.
//! - Does not trust: paths, declared lengths, and that a client goes on sending or reading.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use wardian::{FileReader, Session, Upload};
use wardian_formats::file_names::attachment;

use crate::body;
use crate::caller::{Admitted, Reserved, off_the_executor};
use crate::problem::{Problem, json_response};
use crate::spool::Spool;
use crate::state::{HttpCaller, Server};

const STEP: usize = 256 << 10;

type Who = Extension<Arc<HttpCaller>>;
/// A session's id, and a path in it.
type Named = Path<(String, String)>;
type Answered = Result<Response, Problem>;

/// A transfer counts as a call while it lasts.
fn begin(who: &HttpCaller, id: &str) -> Result<(Session, Admitted), Problem> {
    let session = who.caller.session(id).ok_or_else(Problem::no_session)?;
    Ok((session, who.caller.admit(Reserved::default())?))
}

pub async fn list(
    Extension(who): Who,
    Path(id): Path<String>,
    Query(query): Query<HashMap<String, String>>,
) -> Answered {
    let (session, admitted) = begin(&who, &id)?;
    let listing = session.list_files(query.get("path").map_or(".", String::as_str)).await?;
    let write = move || {
        Spool::new(&who.caller.buffered, &admitted, |to| Ok(serde_json::to_writer(to, &listing)?))
    };
    Ok(off_the_executor(true, write).await?.into_json_response(StatusCode::OK))
}

pub async fn remove(Extension(who): Who, Path((id, path)): Named) -> Answered {
    let (session, _admitted) = begin(&who, &id)?;
    session.remove_file(&path).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub async fn download(Extension(who): Who, Path((id, path)): Named) -> Answered {
    let (session, admitted) = begin(&who, &id)?;
    let file = session.open_file(&path).await?;
    // A guest's HTML must never run under the server's origin.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::CONTENT_DISPOSITION, attachment(&path)),
        (header::CONTENT_LENGTH, file.size().to_string()),
    ];
    let pieces = futures_util::stream::try_unfold((file, admitted), async |(file, admitted)| {
        let (file, piece) = off_the_executor(true, move || next_piece(file)).await?;
        io::Result::Ok((!piece.is_empty()).then_some((piece, (file, admitted))))
    });
    Ok((headers, Body::from_stream(pieces)).into_response())
}

fn next_piece(mut file: FileReader) -> io::Result<(FileReader, Bytes)> {
    let mut piece = vec![0; STEP.min(file.size() as usize)];
    let length = file.read(&mut piece)?;
    piece.truncate(length);
    Ok((file, piece.into()))
}

pub async fn upload(
    State(server): State<Arc<Server>>,
    Extension(who): Who,
    Path((id, path)): Named,
    mut body: Body,
) -> Answered {
    let patience = server.settings.client_timeout;
    let storing = async {
        let (session, _admitted) = begin(&who, &id)?;
        let upload = session.upload(&path).await?;
        upload.require_room(body.size_hint().lower())?;
        let (upload, size) = receive(upload, &mut body, patience).await?;
        upload.finish().await?;
        Ok(json_response(StatusCode::OK, json!({"path": path, "size": size}).to_string()))
    };
    storing.await.inspect_err(|_| body::discard(body, patience))
}

/// The client has `patience` for each step.
async fn receive(
    mut upload: Upload,
    body: &mut Body,
    patience: Duration,
) -> Result<(Upload, usize), Problem> {
    let mut size = 0;
    loop {
        let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
        let step =
            timeout_at(Instant::now() + patience, next_step(body)).await.map_err(too_slow)??;
        let is_last = step.len() < STEP;
        size += step.len();
        upload = off_the_executor(true, move || upload.write(&step).map(|()| upload)).await?;
        if is_last {
            return Ok((upload, size));
        }
    }
}

async fn next_step(body: &mut Body) -> Result<Vec<u8>, Problem> {
    let mut step = Vec::new();
    while step.len() < STEP
        && let Some(frame) = body.frame().await
    {
        let broken =
            |_| Problem::new(StatusCode::BAD_REQUEST, "the body broke off, so nothing has changed");
        step.extend_from_slice(&frame.map_err(broken)?.into_data().unwrap_or_default());
    }
    Ok(step)
}
