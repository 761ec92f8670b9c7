//! Work on threads of our own, and the events that it sends to JavaScript.
//!
//! - Assumes: a listener does not throw, and `lib/native.ts` knows each kind of event.
//! - Does not trust: that the thread which listens still exists.

use std::sync::{Arc, Mutex};

use napi::bindgen_prelude::{Buffer, External, FnArgs, Function, Unknown};
use napi::threadsafe_function::{
    ThreadsafeFunction, ThreadsafeFunctionCallMode, UnknownReturnValue,
};
use napi::{Env, JsValue, Status};
use napi_derive::napi;
use wardian::{Cancel, Nesting, Value};
use wardian_base::lock::lock;
use wardian_base::workers::guest_threads;

use crate::to_js::Writer;

type Arguments = FnArgs<(&'static str, Buffer, Option<Unknown<'static>>)>;
pub type Listener<'a> = Function<'a, Arguments, UnknownReturnValue>;
type Handle = Box<dyn for<'a> FnOnce(&'a Env) -> napi::Result<Unknown<'a>> + Send>;
/// It is made on the listener's thread, when its turn comes.
type Event = Box<dyn FnOnce() -> (&'static str, Message) + Send>;
type Sender = ThreadsafeFunction<Event, UnknownReturnValue, Arguments, Status, false>;

pub struct Message {
    /// One value, as `to_js` writes it.
    bytes: Vec<u8>,
    handle: Option<Handle>,
}

impl From<Writer> for Message {
    fn from(writer: Writer) -> Self {
        Self { bytes: writer.into_bytes(), handle: None }
    }
}

impl Message {
    /// For a value that the host has made.
    pub fn new(value: impl Into<Value>) -> Self {
        let mut writer = Writer::default();
        writer.trusted(value);
        writer.into()
    }

    /// JavaScript owns `value` from then on, and can only give it back.
    pub fn holding<T: Send + 'static>(self, value: T) -> Self {
        Self { handle: Some(Box::new(|env| External::new(value).into_unknown(env))), ..self }
    }
}

/// The way to one listener. While it is open, it keeps Node running.
#[derive(Clone, Default)]
pub struct Channel(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    sender: Option<Sender>,
    /// What was sent before it was opened.
    early: Vec<Event>,
    has_ended: bool,
}

/// Stops its work when JavaScript lets go of it, as it does when a worker thread is terminated.
#[derive(Default)]
pub struct Stopper(pub Cancel);

#[napi(catch_unwind)]
pub fn stop(stopper: &External<Stopper>) {
    stopper.0.cancel();
}

impl Drop for Stopper {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Sends the last event even if the work panics.
struct Ending(Channel);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.end(Err(wardian::Error::new(
            wardian::ErrorKind::Engine,
            "the call ended without an answer",
        )));
    }
}

impl Channel {
    pub fn new(listener: &Listener<'_>) -> napi::Result<Self> {
        Self::default().open(listener)
    }

    pub fn open(self, listener: &Listener<'_>) -> napi::Result<Self> {
        let sender = listener.build_threadsafe_function::<Event>().build_callback(|context| {
            let (kind, Message { bytes, handle }) = (context.value)();
            let handle = handle.map(|make| make(&context.env)).transpose()?;
            // SAFETY: The value is alive in the scope of this callback, which passes it on at once.
            let handle = handle
                .map(|it| unsafe { Unknown::from_raw_unchecked(context.env.raw(), it.raw()) });
            Ok((kind, bytes.into(), handle).into())
        })?;
        let mut state = lock(&self.0);
        for event in std::mem::take(&mut state.early) {
            sender.call(event, ThreadsafeFunctionCallMode::NonBlocking);
        }
        state.sender = Some(sender);
        drop(state);
        Ok(self)
    }

    pub fn send(&self, kind: &'static str, message: impl FnOnce() -> Message + Send + 'static) {
        let event = Box::new(move || (kind, message()));
        match &mut *lock(&self.0) {
            State { has_ended: true, .. } => {}
            State { sender: Some(sender), .. } => {
                sender.call(event, ThreadsafeFunctionCallMode::NonBlocking);
            }
            State { early, .. } => early.push(event),
        }
    }

    fn end(&self, result: wardian::Result<Message>) {
        let ended = State { has_ended: true, ..State::default() };
        let Some(sender) = std::mem::replace(&mut *lock(&self.0), ended).sender else { return };
        let event = match result {
            Ok(message) => ("done", message),
            Err(error) => ("failed", Message::new(vec![error.kind().as_str(), &error.to_string()])),
        };
        sender.call(Box::new(|| event), ThreadsafeFunctionCallMode::NonBlocking);
    }

    /// `nesting` stands for the run whose host function asks for this, if one does.
    pub fn run(
        self,
        nesting: Option<Nesting>,
        work: impl Future<Output = wardian::Result<Message>> + Send + 'static,
    ) -> napi::Result<()> {
        let nesting = nesting.unwrap_or_default();
        let threads = self.threads()?;
        let ending = Ending(self);
        threads.spawn(async move { ending.0.end(nesting.scope(work).await) });
        Ok(())
    }

    /// For work that does not yield.
    pub fn run_blocking(
        self,
        work: impl FnOnce() -> wardian::Result<Message> + Send + 'static,
    ) -> napi::Result<()> {
        let threads = self.threads()?;
        let ending = Ending(self);
        threads.spawn_blocking(move || ending.0.end(work()));
        Ok(())
    }

    /// Not libuv's, which the application's files and lookups wait for.
    fn threads(&self) -> napi::Result<tokio::runtime::Handle> {
        guest_threads()
            .map_err(|why| napi::Error::from_reason(format!("cannot start threads: {why}")))
    }
}
