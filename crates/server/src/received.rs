//! What a route gets from the gate.
//!
//! - Assumes: the gate has checked the token and read the body.
//! - Does not trust: the body.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::FromRequest;
use axum::http::StatusCode;
use axum::http::request::Parts;

use crate::caller::Reserved;
use crate::problem::Problem;
use crate::state::HttpCaller;

/// A request that the gate has let through and read.
pub struct Received {
    pub who: Arc<HttpCaller>,
    pub head: Parts,
    pub body: Bytes,
    pub reserved: Reserved,
}

impl<S: Send + Sync> FromRequest<S> for Received {
    type Rejection = Problem;

    async fn from_request(request: axum::extract::Request, _: &S) -> Result<Self, Problem> {
        let (mut head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.ok();
        let who = head.extensions.remove();
        let reserved = head.extensions.remove();
        let received = || Some(Self { who: who?, head, body: body?, reserved: reserved? });
        received().ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "the route is not public"))
    }
}
