//! What every request passes before its route: Host, Origin, the token, and its body's limits.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::problem::Problem;
use super::{Server, Tenant, callers_file};

const PUBLIC_ROUTES: [&str; 2] = ["/health", "/openapi.json"];

pub async fn gate(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let response = match admit(&server, route, request).await {
        Ok(request) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    server.metrics.note_request(route, response.status().as_u16());
    response
}

async fn admit(server: &Server, route: &str, request: Request) -> Result<Request, Problem> {
    check_host_and_origin(server, request.headers())?;
    if PUBLIC_ROUTES.contains(&route) {
        return Ok(request);
    }
    let (mut head, body) = request.into_parts();
    head.extensions.insert(authenticate(server, &head.headers)?);

    let limit = server.args.max_body;
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over {limit} bytes, or broke off; --max-body raises the limit"),
        )
    };
    if body.size_hint().lower() > limit {
        return Err(too_large());
    }
    let read =
        tokio::time::timeout(server.args.client_timeout, to_bytes(body, limit as usize)).await;
    let read =
        read.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?;
    Ok(Request::from_parts(head, Body::from(read.map_err(|_| too_large())?)))
}

/// A web page can make a browser call a local server, directly or under a name of the page's own.
fn check_host_and_origin(server: &Server, headers: &HeaderMap) -> Result<(), Problem> {
    let is_among =
        |allowed: &[String], name: &str| allowed.iter().any(|one| one.eq_ignore_ascii_case(name));
    let authority =
        headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_known = authority.is_some_and(|authority| {
        let (host, allowed) = (authority.host(), &server.args.allow_hosts);
        let is_address = host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|ip| ip.is_loopback() || server.args.tokens.is_some());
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
        Some(origin) if !is_among(&server.args.allow_origins, origin) => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "this Origin is not allowed; --allow-origin adds one",
        )),
        _ => Ok(()),
    }
}

fn authenticate(server: &Server, headers: &HeaderMap) -> Result<Arc<Tenant>, Problem> {
    let credentials =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let hash = token
        .filter(|_| server.args.tokens.is_some())
        .map(|(_, token)| callers_file::token_hash(token.trim()));
    let refused = || {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            "send a known token, as `Authorization: Bearer TOKEN`",
        )
    };
    server.tenants.get(&hash).cloned().ok_or_else(refused)
}
