//! What a browser must be told before it lets a page of another origin call the server.
//!
//! - Assumes: the gate has allowed the origin.
//! - Does not trust: the other headers.

use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};

/// The answer, if this is a browser's question ahead of a request. That never has a token.
pub fn preflight(request: &Request) -> Option<Response> {
    let headers = request.headers();
    let is_one = request.method() == Method::OPTIONS
        && headers.contains_key(header::ORIGIN)
        && headers.contains_key(header::ACCESS_CONTROL_REQUEST_METHOD);
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, DELETE"),
        (header::ACCESS_CONTROL_MAX_AGE, "600"),
    ];
    let wanted = headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let wanted = wanted.map(|names| [(header::ACCESS_CONTROL_ALLOW_HEADERS, names)]);
    is_one.then(|| (StatusCode::NO_CONTENT, allowed, wanted, ()).into_response())
}

pub fn share(response: &mut Response, origin: HeaderValue) {
    let exposed = HeaderValue::from_static(
        "mcp-session-id, retry-after, www-authenticate, content-disposition",
    );
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    headers.append(header::VARY, HeaderValue::from_static("origin"));
}
