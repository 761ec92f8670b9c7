//! Everything that a guest can call: part of WASI, and our own module `wardian`.
//!
//! - Assumes: the memory is known before the first call.
//! - Does not trust: every address and length, and the order of the calls.

use std::time::Duration;

use wasmtime::{Caller, Engine, Linker};

use super::exchange::exchange;
use super::host_state::{HostState, InstanceState};
use super::metering::REFUEL;
use super::next_row::next_row;
use super::refusals::{bad_address, misbehaved, require_room_to_decode};
use super::wasi::{Entered, OURS, Syscall};
use super::{fuel, traps, wasi};
use wardian_base::executor::race;
use wardian_base::workers::sized_step;
use wardian_run::{ClaimedOutcome, Stop};

/// What `next_answer` gives in place of a length.
const TIMED_OUT: u32 = 0;
const NONE_IS_OPEN: u32 = u32::MAX;

/// For the imports that answer. `returns` says whether one has a result beside what it writes.
macro_rules! link {
    ($linker:ident, $($name:ident($($argument:ident: $type:ty),*) $(with $frame:expr)? => $returns:expr;)*) => {$(
        $linker.func_wrap_async(
            OURS,
            stringify!($name),
            |mut caller: Caller<'_, InstanceState>, ($($argument,)*): ($($type,)*)| Box::new(async move {
                let mut entered = Entered::new(&mut caller)?;
                let mut call = entered.syscall();
                let frame = None $(.or(Some($frame)))?;
                let result = match call.replayed(stringify!($name), &[$($argument.into()),*], frame)? {
                    Some(result) => result,
                    None => {
                        let result = call.$name($($argument),*).await?;
                        call.record(result)
                    }
                };
                Ok($returns(result))
            }),
        )?;
    )*};
}

pub(super) fn linker(engine: &Engine) -> wasmtime::Result<Linker<InstanceState>> {
    use std::convert::identity;
    let mut linker = Linker::new(engine);
    wasi::add_to(&mut linker)?;
    link! { linker,
        receive(at: u32, length: u32) => nothing;
        space(at: u32) => nothing;
        descriptor_limit() => identity;
        call(index: u32, at: u32, length: u32) with (at, length) => identity;
        start_call(ticket: u32, index: u32, at: u32, length: u32) with (at, length) => identity;
        next_answer(nanoseconds: u64, may_suspend: u32, out: u32) => identity;
        cancel_call(ticket: u32) => nothing;
    }
    linker.func_wrap(
        OURS,
        "reply",
        |mut caller: Caller<'_, InstanceState>, at: u32, length: u32| {
            Ok(Entered::new(&mut caller)?.syscall().reply(at, length)?)
        },
    )?;
    linker.func_wrap_async(
        OURS,
        "next_row",
        |mut caller: Caller<'_, InstanceState>,
         (result, length, buffer, room): (u32, u32, u32, u32)| {
            Box::new(async move { next_row(&mut caller, (result, length), (buffer, room)).await })
        },
    )?;
    linker.func_wrap_async(
        OURS,
        "exchange",
        |mut caller: Caller<'_, InstanceState>, (at, length): (u32, u32)| {
            Box::new(async move { exchange(&mut caller, at, length).await })
        },
    )?;
    linker.func_wrap(OURS, "begin", |caller: Caller<'_, InstanceState>| {
        note(&caller, |host| host.has_begun = true)
    })?;
    linker.func_wrap(OURS, "lacks_memory", |caller: Caller<'_, InstanceState>, is_so: u32| {
        note(&caller, |host| host.lacks_memory = is_so != 0)
    })?;
    linker.func_wrap(
        OURS,
        "release",
        |caller: Caller<'_, InstanceState>, at: u32, length: u32| {
            note(&caller, |host| host.released.add(at, length))
        },
    )?;
    linker.func_wrap(OURS, "can_restart", |caller: Caller<'_, InstanceState>, is_so: u32| {
        note(&caller, |host| {
            if let Some(suspendable) = &mut host.suspendable {
                suspendable.can_restart = is_so != 0;
            }
        })
    })?;
    linker.func_wrap(
        OURS,
        "open_print_buffer",
        |mut caller: Caller<'_, InstanceState>, at: u32| {
            let mut entered = Entered::new(&mut caller)?;
            let Syscall { host, mut memory, .. } = entered.syscall();
            Ok(host.open_print_buffer(memory.whole(), at as usize)?)
        },
    )?;
    linker.func_wrap(OURS, "abort", || -> wasmtime::Result<()> { Err(Stop::Aborted.into()) })?;
    linker.func_wrap_async(REFUEL.0, REFUEL.1, |caller, ()| Box::new(fuel::refuel(caller)))?;
    Ok(linker)
}

fn nothing(_: u32) {}

/// Takes the first process's word about the call. A child's concerns only itself.
fn note(
    caller: &Caller<'_, InstanceState>,
    change: impl FnOnce(&mut HostState),
) -> wasmtime::Result<()> {
    let mut host = caller.data().call.lock()?;
    if host.processes.is_first_running() {
        change(&mut host);
    }
    Ok(())
}

fn has_no_functions() -> Stop {
    misbehaved("it called a function, and has none")
}

impl Syscall<'_> {
    pub(super) fn require_first_process(&self, to: &str) -> Result<(), Stop> {
        match self.host.processes.is_first_running() {
            true => Ok(()),
            false => Err(misbehaved(format!("a child process tried to {to}"))),
        }
    }

    /// A message can be taken once, so this cannot be used to keep the host busy.
    async fn receive(&mut self, at: u32, length: u32) -> Result<u32, Stop> {
        let message = std::mem::take(&mut self.host.message);
        if message.is_empty() || message.len() != length as usize {
            return Err(misbehaved("it asked for a message that was not there"));
        }
        self.memory.write(at, &message).map_err(bad_address).map(|()| 0)
    }

    fn reply(self, at: u32, length: u32) -> Result<(), Stop> {
        self.require_first_process("reply")?;
        if self.host.reply.is_some() {
            return Err(misbehaved("it replied twice"));
        }
        let frame = self.memory.bytes(at, length).map_err(bad_address)?;
        require_room_to_decode(frame)?;
        let reply = sized_step(length.into(), || ClaimedOutcome::decode(frame, &self.host.limits));
        self.host.reply = Some(reply.map_err(|why| misbehaved(format!("its reply {why}")))?);
        Ok(())
    }

    async fn space(&mut self, at: u32) -> Result<u32, Stop> {
        let (total, used) = self.host.os.workspace().space();
        let both = [total.to_le_bytes(), used.to_le_bytes()];
        self.memory.write(at, both.as_flattened()).map_err(bad_address).map(|()| 0)
    }

    async fn descriptor_limit(&mut self) -> Result<u32, Stop> {
        Ok(self.host.os.descriptors.limit())
    }

    async fn call(&mut self, index: u32, at: u32, length: u32) -> Result<u32, Stop> {
        let obstacle = self.host.obstacle();
        let HostState { host_calls, deadline, message, has_begun, os, .. } = self.host;
        *has_begun = true;
        let host_calls = host_calls.as_mut().ok_or_else(has_no_functions)?;
        let frame = self.memory.bytes(at, length).map_err(bad_address)?;
        deadline.checkpoint().await?;
        require_room_to_decode(frame)?;
        *message = os.while_idle(deadline.wait(host_calls.call(index, frame, obstacle))).await??;
        traps::reclaim().map_err(Stop::Host)?;
        let length = message.len() as u32;
        // Each child could leave one waiting.
        if !self.host.processes.is_first_running() && !self.host.has_room_for(length.into()) {
            return Err(Stop::OutOfMemory);
        }
        Ok(length)
    }

    async fn start_call(
        &mut self,
        ticket: u32,
        index: u32,
        at: u32,
        length: u32,
    ) -> Result<u32, Stop> {
        self.require_first_process("start an awaitable function")?;
        let HostState { host_calls, deadline, has_begun, limits, .. } = self.host;
        *has_begun = true;
        let host_calls = host_calls.as_mut().ok_or_else(has_no_functions)?;
        let frame = self.memory.bytes(at, length).map_err(bad_address)?;
        deadline.checkpoint().await?;
        require_room_to_decode(frame)?;
        let has_started = host_calls.start(ticket, index, frame, limits.memory).await?;
        traps::reclaim().map_err(Stop::Host)?;
        Ok(has_started.into())
    }

    async fn next_answer(
        &mut self,
        nanoseconds: u64,
        may_suspend: u32,
        out: u32,
    ) -> Result<u32, Stop> {
        self.require_first_process("take an answer")?;
        let obstacle = self.host.obstacle();
        let time = Duration::from_nanos(nanoseconds);
        let HostState { host_calls: Some(host_calls), deadline, message, os, .. } = self.host
        else {
            return Ok(NONE_IS_OPEN);
        };
        deadline.checkpoint().await?;
        let answered = async { host_calls.next_answer(may_suspend != 0, obstacle).await.map(Some) };
        let slept = async { deadline.sleep(time).await.map(|()| None) };
        let waited = os.while_idle(deadline.wait(race(answered, slept))).await??;
        traps::reclaim().map_err(Stop::Host)?;
        let Some(answer) = waited else {
            os.clock.note_sleep(time);
            return Ok(TIMED_OUT);
        };
        let Some((ticket, frame)) = answer else { return Ok(NONE_IS_OPEN) };
        *message = frame;
        self.memory.write(out, &ticket.to_le_bytes()).map_err(bad_address)?;
        Ok(message.len() as u32)
    }

    async fn cancel_call(&mut self, ticket: u32) -> Result<u32, Stop> {
        self.require_first_process("cancel a function")?;
        if let Some(host_calls) = &mut self.host.host_calls {
            host_calls.cancel(ticket);
        }
        traps::reclaim().map_err(Stop::Host).map(|()| 0)
    }
}
