//! What every request passes before its route: Host, Origin, the token, and its body's limits.
//!
//! - Assumes: it wraps every route.
//! - Does not trust: every header.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{MatchedPath, Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;

use crate::body::{self, BodyLimits};
use crate::connections::Connection;
use crate::problem::{Cause, Problem};
use crate::state::{HttpCaller, Server};
use crate::{callers_file, cors};

pub const FILE_ROUTE: &str = "/v1/sessions/{id}/files/{*path}";
const PUBLIC_ROUTES: [&str; 2] = ["/health", "/openapi.json"];
/// Its clients send no headers of their own, and try again only after a 504.
pub const TRAINERS_ROUTE: &str = "/run_code";
const CALLING_ROUTES: [&str; 5] =
    ["/v1/run", "/v1/call", "/v1/judge", "/v1/sessions/{id}/run", TRAINERS_ROUTE];

pub async fn gate(State(server): State<Arc<Server>>, mut request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let connection = request.extensions_mut().remove::<Arc<Connection>>();
    let allowed = check_host_and_origin(&server, request.headers());
    let preflight = cors::preflight(&request);
    let origin = request.headers().get(header::ORIGIN).filter(|_| allowed.is_ok()).cloned();
    let who = allowed.and_then(|()| {
        let is_public = PUBLIC_ROUTES.contains(&route) || preflight.is_some();
        (!is_public).then(|| authenticate(&server, token_of(&request, route))).transpose()
    });
    let mut response = match who {
        Ok(Some(who)) => {
            let serving = connection.map(Connection::serve_caller);
            let response = match with_its_body(&server, who, route, request).await {
                Ok(request) => next.run(request).await,
                Err(problem) => problem.into_response(),
            };
            // The closure lives as long as the body does.
            response.map(|body| Body::new(body.map_err(move |error| (error, &serving).0)))
        }
        other => {
            connection.inspect(|connection| connection.note_request_without_token());
            match (other, preflight) {
                (Ok(_), Some(answer)) => answer,
                (Ok(_), None) => next.run(request).await,
                (Err(problem), _) => problem.into_response(),
            }
        }
    };
    if route == TRAINERS_ROUTE && response.status() == StatusCode::TOO_MANY_REQUESTS {
        *response.status_mut() = StatusCode::GATEWAY_TIMEOUT;
    }
    if let Some(origin) = origin {
        cors::share(&mut response, origin);
    }
    if let Some(Cause(cause)) = response.extensions().get() {
        (server.metrics.log)(cause);
    }
    server.metrics.note_request(route, response.status().as_u16());
    response
}

async fn with_its_body(
    server: &Server,
    who: Arc<HttpCaller>,
    route: &str,
    request: Request,
) -> Result<Request, Problem> {
    let (mut head, body) = request.into_parts();
    // An upload goes to the disk as it comes, within the workspace's quota.
    if route == FILE_ROUTE && head.method == Method::PUT {
        head.extensions.insert(who);
        return Ok(Request::from_parts(head, body));
    }
    let limits =
        BodyLimits { largest: server.settings.max_body, time: server.settings.client_timeout };
    let (bytes, reserved) =
        body::read(&who.caller, body, CALLING_ROUTES.contains(&route), limits).await?;
    head.extensions.insert(reserved);
    head.extensions.insert(who);
    Ok(Request::from_parts(head, Body::from(bytes)))
}

/// A web page can make a browser call a local server, directly or under a name of the page's own.
fn check_host_and_origin(server: &Server, headers: &HeaderMap) -> Result<(), Problem> {
    let is_among =
        |allowed: &[String], name: &str| allowed.iter().any(|one| one.eq_ignore_ascii_case(name));
    let authority =
        headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_known = authority.is_some_and(|authority| {
        let host = authority.host();
        let allowed = &server.settings.allow_hosts;
        let is_address = host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|ip| ip.is_loopback() || server.settings.has_tokens);
        is_address
            || host.eq_ignore_ascii_case("localhost")
            || is_among(allowed, host)
            || is_among(allowed, authority.as_str())
    });
    if !is_known {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "this Host is not allowed; --allow-host adds one",
        ));
    }
    match headers.get(header::ORIGIN).map(|origin| origin.to_str().unwrap_or_default()) {
        Some(origin) if !is_among(&server.settings.allow_origins, origin) => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "this Origin is not allowed; --allow-origin adds one",
        )),
        _ => Ok(()),
    }
}

fn token_of(request: &Request, route: &str) -> Option<String> {
    let header = request.headers().get(header::AUTHORIZATION);
    let credentials = header.and_then(|value| value.to_str().ok()?.split_once(' '));
    if let Some((_, token)) =
        credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    {
        return Some(token.into());
    }
    let query = Query::<HashMap<String, String>>::try_from_uri(request.uri()).ok();
    // A query reads a plus as a space, and no token has one.
    let token = query.filter(|_| route == TRAINERS_ROUTE)?.0.remove("token")?;
    Some(token.replace(' ', "+"))
}

fn authenticate(server: &Server, token: Option<String>) -> Result<Arc<HttpCaller>, Problem> {
    let token = token.filter(|_| server.settings.has_tokens);
    let hash = token.map(|token| callers_file::token_hash(token.trim()));
    let refused = || {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            "send a known token, as `Authorization: Bearer TOKEN`",
        )
    };
    server.callers_by_token.get(&hash).cloned().ok_or_else(refused)
}
