//! Reads a request's body, once its caller has room for it.
//!
//! - Assumes: the caller has shown its token.
//! - Does not trust: the declared length, and that the rest ever comes.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;

use crate::caller::{Caller, Reserved, SMALL};
use crate::problem::Problem;

#[derive(Clone, Copy)]
pub struct BodyLimits {
    pub largest: u64,
    pub time: Duration,
}

/// A body that would start a call is not read while the caller could start none.
pub async fn read(
    caller: &Caller,
    mut body: Body,
    starts_a_call: bool,
    limits: BodyLimits,
) -> Result<(Bytes, Reserved), Problem> {
    let reading = read_within(caller, &mut body, starts_a_call, limits.largest);
    let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
    let read = tokio::time::timeout(limits.time, reading).await.map_err(too_slow)?;
    if read.as_ref().is_err_and(Problem::is_busy) {
        discard(body, limits.time);
    }
    read
}

/// Most clients send it all before they look at the answer.
pub fn discard(mut body: Body, longest: Duration) {
    let reading = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(tokio::time::timeout(longest, reading));
}

async fn read_within(
    caller: &Caller,
    body: &mut Body,
    starts_a_call: bool,
    largest: u64,
) -> Result<(Bytes, Reserved), Problem> {
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over {largest} bytes, or broke off; --max-body raises the limit"),
        )
    };
    let declared = body.size_hint().lower();
    if declared > largest {
        return Err(too_large());
    } else if starts_a_call || declared > SMALL as u64 {
        caller.check_room()?;
    }
    let mut reserved = Reserved::default();
    caller.reserve(&mut reserved, declared as usize)?;
    let mut bytes = Vec::with_capacity(declared as usize);
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| too_large())?.into_data().unwrap_or_default();
        if (bytes.len() + data.len()) as u64 > largest {
            return Err(too_large());
        }
        caller.reserve(&mut reserved, bytes.len() + data.len())?;
        bytes.extend_from_slice(&data);
    }
    caller.reserve_for_waiting(&mut reserved, &bytes)?;
    Ok((bytes.into(), reserved))
}
