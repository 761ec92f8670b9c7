//! The server's error responses.
//!
//! - Assumes: clients read the message.
//! - Does not trust: clients. A host's error may name its paths, so they never see one.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use wardian::ErrorKind;

use crate::caller::Busy;

pub struct Problem {
    status: StatusCode,
    message: String,
    retry_after: u64,
    cause: Option<Cause>,
}

/// Why the host failed, among a response's extensions. It may name the host's paths, so only the
/// operator is told.
#[derive(Clone)]
pub struct Cause(pub String);

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), retry_after: 1, cause: None }
    }

    pub fn no_session() -> Self {
        Self::new(StatusCode::NOT_FOUND, "you have no such session here; it may have expired")
    }

    pub fn is_busy(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS
    }
}

impl From<Busy> for Problem {
    fn from(busy: Busy) -> Self {
        let Some(wait) = busy.retry_after else {
            return Self::new(StatusCode::PAYLOAD_TOO_LARGE, busy.message);
        };
        let retry_after = wait.as_secs_f64().ceil() as u64;
        Self { retry_after, ..Self::new(StatusCode::TOO_MANY_REQUESTS, busy.message) }
    }
}

impl From<std::io::Error> for Problem {
    fn from(cause: std::io::Error) -> Self {
        wardian::Error::io("write an answer")(cause).into()
    }
}

impl From<wardian::Error> for Problem {
    fn from(error: wardian::Error) -> Self {
        let status = match error.kind() {
            kind if kind.is_about_a_session() => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Resume => StatusCode::CONFLICT,
            ErrorKind::FileNotFound => StatusCode::NOT_FOUND,
            ErrorKind::FileRefused => StatusCode::BAD_REQUEST,
            ErrorKind::WorkspaceFull => StatusCode::PAYLOAD_TOO_LARGE,
            _ => {
                let message = "the host failed; its log has the cause";
                let cause = Some(Cause(error.to_string()));
                return Self { cause, ..Self::new(StatusCode::INTERNAL_SERVER_ERROR, message) };
            }
        };
        Self::new(status, error.to_string())
    }
}

pub fn json_response(status: StatusCode, json: String) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], json).into_response()
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response =
            json_response(self.status, json!({"error": {"message": self.message}}).to_string());
        self.cause.map(|cause| response.extensions_mut().insert(cause));
        let headers = response.headers_mut();
        match self.status {
            StatusCode::TOO_MANY_REQUESTS => {
                _ = headers.insert(header::RETRY_AFTER, self.retry_after.into())
            }
            StatusCode::UNAUTHORIZED => {
                _ = headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => {}
        }
        response
    }
}
