//! Takes what the guest prints from a buffer in its memory, so that a piece needs no call of ours.
//!
//! The buffer is emptied after each slice of fuel, and however the guest ends. Any other call of the
//! host closes it too, so all output keeps its order, and descriptor 1 cannot change meanwhile.
//!
//! - Assumes: the call has one process and no journal while the buffer is open.
//! - Does not trust: the buffer's address and length.

use super::transfer::print;
use super::{Direction, HostState};
use crate::refusals::misbehaved;
use wardian_run::Stop;
use wardian_vfs::{Device, Node};

/// It starts with two 32-bit numbers: the bytes that are used, and whether it is open.
const HEAD_BYTES: usize = 8;
const MOST_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) struct PrintBuffer {
    at: usize,
    taken: usize,
}

fn damaged() -> Stop {
    misbehaved("its buffer of output has a wrong address or length")
}

impl HostState {
    /// It stays closed if a write might fail, or must be recorded.
    pub(crate) fn open_print_buffer(&mut self, memory: &mut [u8], at: usize) -> Result<(), Stop> {
        let is_alone = self.processes.children() == 0 && self.suspendable.is_none();
        let target = self.start_of_transfer(Direction::Write, 1).ok();
        if is_alone && matches!(target, Some((Node::Device(Device::Stdout), _))) {
            let head = memory.get_mut(at..at + HEAD_BYTES).ok_or_else(damaged)?;
            head.copy_from_slice([0, 1].map(u32::to_le_bytes).as_flattened());
            self.print_buffer = Some(PrintBuffer { at, taken: 0 });
        }
        Ok(())
    }

    /// The guest may be in the middle of adding to it, so its memory is left as it is.
    pub(crate) fn empty_print_buffer(&mut self, memory: &[u8]) -> Result<(), Stop> {
        let Some(PrintBuffer { at, taken }) = self.print_buffer.take() else { return Ok(()) };
        let (head, text) = memory[at..].split_at(HEAD_BYTES);
        let used = u32::from_le_bytes(head.as_chunks().0[0]) as usize;
        let new = text.get(taken..used).filter(|_| used <= MOST_BYTES).ok_or_else(damaged)?;
        self.print_buffer = Some(PrintBuffer { at, taken: used });
        if new.is_empty() { Ok(()) } else { print(&mut self.stdout, new) }
    }

    pub(crate) fn close_print_buffer(&mut self, memory: &mut [u8]) -> Result<(), Stop> {
        self.empty_print_buffer(memory)?;
        if let Some(PrintBuffer { at, .. }) = self.print_buffer.take() {
            memory[at..at + HEAD_BYTES].fill(0);
        }
        Ok(())
    }
}
