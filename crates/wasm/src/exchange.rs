//! The import by which the two instances of a judged case talk, and share its limits.
//!
//! - Assumes: `trial.rs` polls the other instance when this one has passed the turn.
//! - Does not trust: the message's place and size, and that the guest has a link at all.

use wasmtime::Caller;

use super::fuel;
use super::host_state::InstanceState;
use super::process_table::FUEL_PER_SLICE;
use super::refusals::{bad_address, misbehaved};
use super::wasi::{Entered, Syscall};
use wardian_base::headroom;
use wardian_base::units::format_size;
use wardian_run::{Letter, Link, Stop};

/// Gives the length of the other side's message, which then waits to be received.
pub(super) async fn exchange(
    caller: &mut Caller<'_, InstanceState>,
    at: u32,
    length: u32,
) -> wasmtime::Result<u32> {
    let mut entered = Entered::new(caller)?;
    let call = entered.syscall();
    call.require_first_process("talk to a test")?;
    let Syscall { host, memory, fuel_left, .. } = call;
    let (link, side) = host.link.clone().ok_or_else(|| misbehaved("it has no test to talk to"))?;
    if length as usize > Link::LARGEST_MESSAGE {
        let largest = format_size(Link::LARGEST_MESSAGE as u64);
        return Err(misbehaved(format!("a test and a solution may pass {largest} at once")).into());
    }
    host.deadline.checkpoint().await?;
    headroom::require(length as usize, "pass a message").map_err(Stop::Host)?;

    let of_children = host.processes.fuel_of_children();
    let letter = Letter {
        message: memory.bytes(at, length).map_err(bad_address)?.to_vec(),
        fuel: host.limits.fuel.saturating_sub(fuel_left) + of_children,
        memory: host.processes.memory_bytes().saturating_sub(host.snapshot_memory.unwrap_or(0)),
    };
    let answer = host.os.while_idle(link.exchange(side, letter)).await.ok_or(Stop::Exit(0))?;

    let own_fuel = answer.fuel.saturating_sub(of_children);
    let fuel_left = host.limits.fuel.saturating_sub(own_fuel);
    host.processes.running().slices = own_fuel / FUEL_PER_SLICE;
    host.memory_of_the_other_side = answer.memory;
    host.note_peak();
    host.message = answer.message;
    let length = host.message.len() as u32;
    drop(entered);
    fuel::set(caller, fuel_left)?;
    Ok(length)
}
