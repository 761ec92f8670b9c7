//! The import that takes one row's result and gives the next row, with limits of its own.
//!
//! - Assumes: a map is never part of a session, so there is no journal.
//! - Does not trust: the addresses, the result, and that the guest was given any rows.

use wasmtime::Caller;

use super::fuel;
use super::host_state::InstanceState;
use super::refusals::{bad_address, misbehaved, require_room_to_decode};
use super::wasi::{Entered, Syscall};
use wardian_base::lock::lock;
use wardian_base::workers::sized_step;
use wardian_data::Status;
use wardian_run::Stop;

/// An address and a length.
type Span = (u32, u32);

pub(super) async fn next_row(
    caller: &mut Caller<'_, InstanceState>,
    result: Span,
    buffer: Span,
) -> wasmtime::Result<u32> {
    let mut entered = Entered::new(caller)?;
    let mut call = entered.syscall();
    call.require_first_process("take a row")?;
    if call.host.processes.has_children() {
        call.host.end_children();
        entered.leave().await;
        entered = Entered::new(caller)?;
        call = entered.syscall();
    }
    // New fuel puts off the guest's next pause, so short rows would otherwise never yield.
    let now = call.host.deadline.checkpoint_at().await?;
    let length = call.exchange_rows(result, buffer, now)?;
    if length > 0 {
        let Syscall { host, fuel_left, .. } = call;
        let fuel = host.limits.fuel;
        let used = fuel - fuel_left.min(fuel) + std::mem::take(&mut host.processes.fuel_spent);
        host.fuel_of_earlier_rows = host.fuel_of_earlier_rows.saturating_add(used);
        host.processes.running().slices = 0;
        host.deadline.restart(now, host.limits.timeout);
        drop(entered);
        fuel::set(caller, fuel)?;
    }
    Ok(length)
}

impl Syscall<'_> {
    fn exchange_rows(
        &mut self,
        result: Span,
        (at, room): Span,
        now: std::time::Instant,
    ) -> Result<u32, Stop> {
        let Self { memory, host, .. } = self;
        let rows =
            host.rows.as_ref().ok_or_else(|| misbehaved("it asked for a row, and has none"))?;
        host.has_begun = true;
        // The interpreter may be damaged, so the next row gets another.
        let claimed = host.reply.as_ref().map(|claimed| claimed.outcome.status);
        if host.lacks_memory || claimed == Some(Status::OutOfMemory) {
            return Err(Stop::OutOfMemory);
        }
        let mut rows = lock(rows);
        let reply = host.reply.take().map(|claimed| claimed.outcome);
        if rows.has_open_row() {
            let frame = memory.bytes(result.0, result.1).map_err(bad_address)?;
            require_room_to_decode(frame)?;
            let answered = sized_step(frame.len() as u64, || rows.answer(reply, frame));
            answered.map_err(|why| misbehaved(format!("its result {why}")))?;
        }
        if host.host_calls.as_mut().is_some_and(|calls| !calls.begin_row()) {
            return Ok(0);
        }
        let Some([names, values]) = rows.open_next(now) else { return Ok(0) };
        let length = (names.len() + values.len()) as u32;
        if length <= room {
            let buffer = memory.bytes_mut(at, length).map_err(bad_address)?;
            buffer[..names.len()].copy_from_slice(names);
            buffer[names.len()..].copy_from_slice(values);
        } else {
            host.message = [names, values].concat();
        }
        host.was_refused_memory = false;
        Ok(length)
    }
}
