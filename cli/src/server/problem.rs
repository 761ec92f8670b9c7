//! The server's error responses.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::caller::Busy;
use crate::terminal;

pub struct Problem {
    status: StatusCode,
    message: String,
    retry_after: u64,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), retry_after: 1 }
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
        wardian::Error::Io { action: "write an answer".into(), cause }.into()
    }
}

impl From<wardian::Error> for Problem {
    fn from(error: wardian::Error) -> Self {
        if let wardian::Error::Session(why) = error {
            return Self::new(StatusCode::TOO_MANY_REQUESTS, why);
        }
        // Only the operator is told the cause, which may name the host's paths.
        terminal::note(&error.to_string());
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the host failed; its log has the cause")
    }
}

pub fn json_response(status: StatusCode, json: String) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], json).into_response()
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response =
            json_response(self.status, json!({"error": {"message": self.message}}).to_string());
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
