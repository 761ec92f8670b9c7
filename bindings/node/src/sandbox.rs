//! Makes a sandbox, and runs code in it or in one of its sessions.
//!
//! - Assumes: a call arrives in the library before its function returns, so calls keep their order.
//! - Does not trust: the types of the options.

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use napi::bindgen_prelude::{BufferSlice, Either, External};
use napi::threadsafe_function::{
    ThreadsafeFunction, ThreadsafeFunctionCallMode, UnknownReturnValue,
};
use napi::{Env, Status};
use napi_derive::napi;
use wardian::audit::AuditFile;
use wardian::dispatch::{ServerList, UpstreamSetup};
use wardian::policy::Overrides;
use wardian::{Attachments, Compiled, Outcome, Policy, Request, Sandbox, Session};

use crate::callbacks::{self, Listening, Question};
use crate::channel::{Channel, Listener, Message, Stopper};
use crate::from_js::{Encoded, Fields, count, flag, list, text};
use crate::many::Many;
use crate::request::{self, duration, size};
use crate::session;
use crate::to_js::{Room, Writer};

type Running = Pin<Box<dyn Future<Output = wardian::Result<Outcome>> + Send>>;
/// It does not keep Node running.
type Warn = ThreadsafeFunction<String, UnknownReturnValue, String, Status, false, true>;

#[napi(catch_unwind)]
pub fn register_package(package: String, library: String) {
    wardian::packaging::register_guests(package.clone().into());
    wardian::packaging::register_shipped(Path::new(&package), Path::new(&library));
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
    let audit = options.take("audit", text)?;
    let state = options.take("state", text)?;
    let upstream = options.take("upstream", Fields::of)?.map(read_upstream).transpose()?;
    options.finish()?;

    Channel::new(&listener)?.run_blocking(move || {
        let mut builder = Sandbox::builder(overrides.apply(Policy::load(policy)?)?)
            .warm_microvms(warm)
            .on_warning(move |it| {
                _ = warn.call(it.into(), ThreadsafeFunctionCallMode::NonBlocking)
            });
        for function in functions {
            builder = builder.function(function);
        }
        if let Some(runs) = concurrency {
            builder = builder.concurrency(runs);
        }
        if let Some(folder) = state {
            builder = builder.state(folder);
        }
        if let Some(path) = audit {
            builder = builder.audit(AuditFile::open(path)?);
        }
        if let Some(setup) = upstream {
            builder = builder.upstream(&setup.load()?);
        }
        if has_approver {
            builder = builder.approve_or_defer_async(callbacks::approve);
        }
        Ok(Message::new(()).holding(builder.build()?))
    })
}

fn read_upstream(mut given: Fields) -> napi::Result<UpstreamSetup> {
    let servers = match given.take("file", text)? {
        Some(path) => ServerList::File(path.into()),
        None => ServerList::Json(given.take("json", text)?.unwrap_or_default()),
    };
    let allow = given.take("allow", list(text))?.unwrap_or_default();
    let trust_read_only = given.take("trustReadOnly", list(text))?.unwrap_or_default();
    given.finish()?;
    Ok(UpstreamSetup { servers, allow, trust_read_only })
}

/// `work` has one of `code`, `command` and `answers`, or none if the code is `compiled`. With
/// `cases` or `rows`, the listener gets a report or results in place of an outcome.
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
    let channel = Channel::default();
    let room = Room::of(sandbox.policy());
    let stopper = Stopper::default();
    let nesting = within.map(|question| question.nesting.clone());
    let id = options.take("id", Ok)?;
    let mut attachments = Attachments::default();
    attachments.caller = options.take("caller", text)?;
    attachments.cancel = Some(stopper.0.clone());
    attachments.context = Some(Arc::new(Listening(channel.clone(), room)));
    if options.take("relaysOutput", flag)?.unwrap_or_default() {
        attachments.listener = Some(callbacks::output_relay(channel.clone()));
    }

    let mut running: Running = if let Some(session) = session
        && let Some(given) = options.take("answers", list(Fields::of))?
    {
        options.finish()?;
        let mut answers = session::answers(session, given)?.attach(attachments);
        if let Some(id) = id {
            answers = answers.id(id);
        }
        Box::pin(session.resume(answers))
    } else {
        let request = match (compiled, options.take("command", text)?) {
            (Some(compiled), _) => compiled.request(),
            (None, Some(command)) => Request::shell(command),
            (None, None) => Request::new(options.require("code", text)?),
        };
        let mut request = request::build(request, &mut options)?.attach(attachments);
        let many = Many::take_from(&mut options)?;
        options.finish()?;
        if let Some(id) = id {
            request = request.id(id);
        }
        if let Some(many) = many {
            let running = many.run(Sandbox::clone(sandbox), request);
            channel.open(&listener)?.run(nesting, async { Ok(running.await?.into()) })?;
            return Ok(Either::B(External::new(stopper)));
        }
        match session {
            Some(session) => Box::pin(session.start(request)),
            None => Box::pin(sandbox.start(request)),
        }
    };
    match starts_here.then(|| running.as_mut().poll(&mut Context::from_waker(Waker::noop()))) {
        Some(Poll::Ready(Ok(outcome))) => {
            let written = Writer::outcome(outcome, room).into_bytes();
            return BufferSlice::copy_from(env, written).map(Either::A);
        }
        Some(Poll::Ready(failed)) => running = Box::pin(async { failed }),
        _ => {}
    }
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
    let sandbox = Sandbox::clone(sandbox);
    let code = Fields::read(source)?.require("code", text)?;
    Channel::new(&listener)?.run(within.map(|question| question.nesting.clone()), async move {
        let compiled = sandbox.compile(code).await?;
        Ok(match compiled.failure() {
            Some(outcome) => Writer::outcome(outcome.clone(), Room::of(sandbox.policy())).into(),
            None => Message::new(compiled.free_names().to_vec()).holding(compiled),
        })
    })
}
