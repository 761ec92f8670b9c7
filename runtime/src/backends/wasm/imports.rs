//! Everything that a guest can call: part of WASI, and our own module `wardian`.
//!
//! - Assumes: the memory is known before the first call.
//! - Does not trust: every address and length, and the order of the calls.

use wasmtime::{Caller, Engine, Linker};

use super::host_state::HostState;
use super::wasi::{OURS, Syscall};
use super::{traps, wasi};
use crate::base::headroom;
use crate::run::{ClaimedOutcome, Stop};
use crate::vfs::Errno;

pub(super) fn linker(engine: &Engine) -> wasmtime::Result<Linker<HostState>> {
    let mut linker = Linker::new(engine);
    wasi::add_to(&mut linker)?;
    linker.func_wrap(
        OURS,
        "receive",
        |mut caller: Caller<'_, HostState>, at: u32, length: u32| {
            Ok(receive(Syscall::new(&mut caller)?, at, length)?)
        },
    )?;
    linker.func_wrap(
        OURS,
        "reply",
        |mut caller: Caller<'_, HostState>, at: u32, length: u32| {
            Ok(reply(Syscall::new(&mut caller)?, at, length)?)
        },
    )?;
    linker.func_wrap(OURS, "begin", |mut caller: Caller<'_, HostState>| {
        caller.data_mut().has_begun = true;
    })?;
    linker.func_wrap(OURS, "lacks_memory", |mut caller: Caller<'_, HostState>, is_so: u32| {
        caller.data_mut().lacks_memory = is_so != 0;
    })?;
    linker.func_wrap(OURS, "abort", || -> wasmtime::Result<()> { Err(Stop::Aborted.into()) })?;
    linker.func_wrap(OURS, "space", |mut caller: Caller<'_, HostState>, at: u32| {
        Ok(space(Syscall::new(&mut caller)?, at)?)
    })?;
    linker.func_wrap(OURS, "descriptor_limit", |caller: Caller<'_, HostState>| {
        caller.data().os.descriptors.limit()
    })?;
    linker.func_wrap_async(
        OURS,
        "call",
        |mut caller: Caller<'_, HostState>, (index, at, length)| {
            Box::new(async move {
                Ok(call_function(Syscall::new(&mut caller)?, index, at, length).await?)
            })
        },
    )?;
    Ok(linker)
}

fn misbehaved(how: impl Into<String>) -> Stop {
    Stop::Misbehaved(how.into())
}

/// A message can be taken once, so this cannot be used to keep the host busy.
fn receive(mut call: Syscall<'_>, at: u32, length: u32) -> Result<(), Stop> {
    let message = std::mem::take(&mut call.host.message);
    if message.is_empty() || message.len() != length as usize {
        return Err(misbehaved("it asked for a message that was not there"));
    }
    call.memory.write(at, &message).map_err(bad_address)
}

fn reply(call: Syscall<'_>, at: u32, length: u32) -> Result<(), Stop> {
    if call.host.reply.is_some() {
        return Err(misbehaved("it replied twice"));
    }
    let frame = call.memory.bytes(at, length).map_err(bad_address)?;
    require_room_to_decode(frame)?;
    let reply = ClaimedOutcome::decode(frame, &call.host.limits);
    call.host.reply = Some(reply.map_err(|why| misbehaved(format!("its reply {why}")))?);
    Ok(())
}

async fn call_function(call: Syscall<'_>, index: u32, at: u32, length: u32) -> Result<u32, Stop> {
    let HostState { host_calls, deadline, message, has_begun, os, .. } = call.host;
    *has_begun = true;
    let host_calls =
        host_calls.as_mut().ok_or_else(|| misbehaved("it called a function, and has none"))?;
    let frame = call.memory.bytes(at, length).map_err(bad_address)?;
    deadline.checkpoint().await?;
    require_room_to_decode(frame)?;
    *message = os.while_idle(deadline.wait(host_calls.answer(index, frame))).await??;
    traps::reclaim().map_err(Stop::Host)?;
    Ok(message.len() as u32)
}

/// Decoding takes up to six times a frame's size, and the application then makes a copy of its own.
fn require_room_to_decode(frame: &[u8]) -> Result<(), Stop> {
    headroom::require(8 * frame.len(), "take a value from the guest").map_err(Stop::Host)
}

fn space(mut call: Syscall<'_>, at: u32) -> Result<(), Stop> {
    let (total, used) = call.host.os.workspace().space();
    let both = [total.to_le_bytes(), used.to_le_bytes()];
    call.memory.write(at, both.as_flattened()).map_err(bad_address)
}

fn bad_address(_: Errno) -> Stop {
    misbehaved("it gave a bad address")
}
