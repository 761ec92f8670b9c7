//! Makes a sandbox, and runs code in it or in one of its sessions.
//!
//! - Assumes: a call arrives in the library before its function returns, so calls keep their order.
//! - Does not trust: the types of the options.

use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use napi::bindgen_prelude::{BufferSlice, Either, External};
use napi::threadsafe_function::{
    ThreadsafeFunction, ThreadsafeFunctionCallMode, UnknownReturnValue,
};
use napi::{Env, Status};
use napi_derive::napi;
use wardian::audit::AuditFile;
use wardian::dispatch::Upstream;
use wardian::internal::Overrides;
use wardian::{Compiled, Outcome, Policy, Request, Sandbox, SandboxBuilder, Session};

use crate::callbacks::{self, Listening, Question};
use crate::channel::{Channel, Listener, Message, Stopper};
use crate::from_js::{Encoded, Fields, count, flag, invalid, list, text};
use crate::request::{self, duration, size};
use crate::session;
use crate::to_js::{Room, Writer};

type Running = Pin<Box<dyn Future<Output = wardian::Result<Outcome>> + Send>>;
/// It does not keep Node running.
type Warn = ThreadsafeFunction<String, UnknownReturnValue, String, Status, false, true>;

#[napi(catch_unwind)]
pub fn register_shipped(package: String, library: String) {
    wardian::internal::register_shipped(Path::new(&package), Path::new(&library));
}

#[napi(catch_unwind)]
pub fn open_sandbox(options: Encoded<'_>, warn: Warn, listener: Listener<'_>) -> napi::Result<()> {
    let mut options = Fields::read(options)?;
    let policy = options.take("policy", text)?.unwrap_or_else(|| "default".into());
    let overrides = Overrides {
        timeout: options.take("timeout", duration)?,
        fuel: options.take("fuel", count)?,
        memory: options.take("memory", size)?,
        output: options.take("output", size)?,
    };
    let listed = options.take("functions", list(Fields::of))?.unwrap_or_default();
    let function = |mut fields: Fields| {
        callbacks::function("function", &mut fields).and_then(|it| fields.finish().map(|()| it))
    };
    let functions = listed.into_iter().map(function).collect::<napi::Result<Vec<_>>>()?;
    let has_approver = options.require("hasApprover", flag)?;
    let concurrency = options.take("concurrency", count)?.map(|runs| runs as usize);
    let warm = options.take("warmMicrovms", count)?.unwrap_or(0) as usize;
    let (audit, state) = (options.take("audit", text)?, options.take("state", text)?);
    let upstream = options.take("upstream", Fields::of)?.map(read_upstream).transpose()?;
    options.finish()?;

    Channel::new(&listener)?.run_blocking(move || {
        let builder = Sandbox::builder(overrides.apply(Policy::load(policy)?)?)
            .warm_microvms(warm)
            .on_warning(move |it| {
                _ = warn.call(it.into(), ThreadsafeFunctionCallMode::NonBlocking)
            });
        let builder = functions.into_iter().fold(builder, SandboxBuilder::function);
        let builder = concurrency.into_iter().fold(builder, SandboxBuilder::concurrency);
        let mut builder = state.into_iter().fold(builder, SandboxBuilder::state);
        if let Some(path) = audit {
            builder = builder.audit(AuditFile::open(path)?);
        }
        if let Some(load) = upstream {
            builder = builder.upstream(&load()?);
        }
        if has_approver {
            builder = builder.approve_or_defer_async(callbacks::approve);
        }
        Ok(Message::new(()).holding(builder.build()?))
    })
}

fn read_upstream(mut given: Fields) -> napi::Result<impl FnOnce() -> wardian::Result<Upstream>> {
    let (file, json) = (given.take("file", text)?, given.take("json", text)?);
    let allowed = given.take("allow", list(text))?.unwrap_or_default();
    let trusted = given.take("trustReadOnly", list(text))?.unwrap_or_default();
    given.finish()?;
    Ok(move || {
        let all =
            file.map_or_else(|| Upstream::from_json(&json.unwrap_or_default()), Upstream::load)?;
        let all = allowed.iter().try_fold(all, |all, pattern| all.allow(pattern))?;
        trusted.iter().try_fold(all, |all, server| all.trust_read_only(server))
    })
}

/// `work` has one of `code`, `command` and `answers`, or none if the code is `compiled`.
///
/// If it `starts_here`, as `lib/inline.ts` decides, the guest has its first slice on this thread.
/// Gives the outcome if that was enough, and otherwise what stops the run.
#[napi(catch_unwind)]
#[allow(clippy::too_many_arguments, reason = "an object would be slow to read")]
pub fn run<'env>(
    env: &'env Env,
    sandbox: &External<Sandbox>,
    session: Option<&External<Session>>,
    compiled: Option<&External<Compiled>>,
    work: Encoded<'_>,
    within: Option<&External<Question>>,
    starts_here: bool,
    listener: Listener<'_>,
) -> napi::Result<Either<BufferSlice<'env>, External<Stopper>>> {
    let mut options = Fields::read(work)?;
    let answers = options.take("answers", list(Fields::of))?;
    let request = match (&answers, compiled, options.take("command", text)?) {
        (Some(_), ..) => Request::new(""),
        (_, Some(compiled), _) => request::build(compiled.request(), &mut options)?,
        (_, _, Some(command)) => request::build(Request::shell(command), &mut options)?,
        _ => request::build(Request::new(options.require("code", text)?), &mut options)?,
    };
    let request = request::label(request, &mut options)?;
    let relays_output = options.take("relaysOutput", flag)?.unwrap_or_default();
    options.finish()?;

    let (channel, room, stopper) =
        (Channel::default(), Room::of(sandbox.policy()), Stopper::default());
    let request = request.cancel_with(&stopper.0).context(Listening(channel.clone(), room));
    let request =
        if relays_output { callbacks::relay_output(request, channel.clone()) } else { request };
    let mut running: Running = match (session, answers) {
        (None, None) => Box::pin(sandbox.start(request)),
        (Some(session), None) => Box::pin(session.start(request)),
        (Some(session), Some(given)) => {
            Box::pin(session.resume(session::answers(session, given, request)?))
        }
        (None, Some(_)) => return Err(invalid("answers: there is no such option")),
    };
    match starts_here.then(|| running.as_mut().poll(&mut Context::from_waker(Waker::noop()))) {
        Some(Poll::Ready(Ok(outcome))) => {
            let written = Writer::outcome(outcome, room).into_bytes();
            return BufferSlice::copy_from(env, written).map(Either::A);
        }
        Some(Poll::Ready(failed)) => running = Box::pin(async { failed }),
        _ => {}
    }
    let nesting = within.map(|question| question.nesting.clone());
    let outcome = async move { Ok(Writer::outcome(running.await?, room).into()) };
    channel.open(&listener)?.run(nesting, outcome)?;
    Ok(Either::B(External::new(stopper)))
}

/// Gives the code's free names with a handle, or an outcome without one.
#[napi(catch_unwind)]
pub fn compile(
    sandbox: &External<Sandbox>,
    source: Encoded<'_>,
    within: Option<&External<Question>>,
    listener: Listener<'_>,
) -> napi::Result<()> {
    let (sandbox, code) = (Sandbox::clone(sandbox), Fields::read(source)?.require("code", text)?);
    Channel::new(&listener)?.run(within.map(|question| question.nesting.clone()), async move {
        let compiled = sandbox.compile(code).await?;
        Ok(match compiled.failure() {
            Some(outcome) => Writer::outcome(outcome.clone(), Room::of(sandbox.policy())).into(),
            None => Message::new(compiled.free_names().to_vec()).holding(compiled),
        })
    })
}
