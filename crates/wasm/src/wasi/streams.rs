//! Reading and writing.
//!
//! - Assumes: standard input and listeners are the application's code.
//! - Does not trust: the buffers' number and size, so a long transfer goes in steps.

use super::descriptors::is_stream;
use super::{Failed, Handled, Syscall};
use crate::host_state::{Direction, HostState};
use crate::traps;
use wardian_run::Stop;
use wardian_vfs::{Device, Errno, Node};

impl Syscall<'_> {
    pub(super) async fn fd_read(&mut self, fd: u32, buffers: u32, count: u32, out: u32) -> Handled {
        self.transfer(Direction::Read, fd, (buffers, count), None, out).await
    }

    pub(super) async fn fd_pread(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        offset: u64,
        out: u32,
    ) -> Handled {
        self.transfer(Direction::Read, fd, (buffers, count), Some(offset), out).await
    }

    pub(super) async fn fd_write(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        out: u32,
    ) -> Handled {
        self.transfer(Direction::Write, fd, (buffers, count), None, out).await
    }

    pub(super) async fn fd_pwrite(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        offset: u64,
        out: u32,
    ) -> Handled {
        self.transfer(Direction::Write, fd, (buffers, count), Some(offset), out).await
    }

    async fn transfer(
        &mut self,
        direction: Direction,
        fd: u32,
        (buffers, count): (u32, u32),
        at_offset: Option<u64>,
        out: u32,
    ) -> Handled {
        if at_offset.is_some() && is_stream(&self.node(fd)?) {
            return Err(Errno::NotSeekable.into());
        }
        let (node, offset) = self.host.start_of_transfer(direction, fd)?;
        let appends = direction == Direction::Write && self.host.os.descriptors.get(fd)?.append;
        let start = at_offset.filter(|_| !appends).unwrap_or(offset);
        let mut done = 0u32;
        for (at, length) in self.memory.steps(buffers, count)? {
            if done > 0 {
                self.host.deadline.checkpoint().await?;
            }
            let offset = start.saturating_add(done.into());
            let step = match direction {
                Direction::Read => self
                    .read(&node, at, length, offset)
                    .await
                    .inspect(|moved| self.memory.used_only(*moved)),
                Direction::Write => {
                    let bytes = self.memory.bytes(at, length)?;
                    self.host.write(&node, bytes, offset).map(|moved| moved as u32)
                }
            };
            let moved = match step {
                // As on Linux, what went through counts, and the next call gets the error.
                Err(Failed::Errno(_)) if done > 0 => 0,
                other => other?,
            };
            done += moved;
            if moved < length {
                break;
            }
        }
        if at_offset.is_none() {
            self.host.os.descriptors.get(fd)?.offset = start.saturating_add(done.into());
        }
        Ok(self.memory.write(out, &done.to_le_bytes())?)
    }

    async fn read(&mut self, node: &Node, at: u32, length: u32, offset: u64) -> Handled<u32> {
        let buffer = self.memory.bytes_mut(at, length)?;
        let HostState { stdin, os, deadline, processes, .. } = self.host;
        // No other process runs during this wait, so it is only for a file, or if there is none.
        let may_wait = stdin.size.is_some() || processes.children() == 0;
        if matches!(node, Node::Device(Device::Stdin)) && stdin.is_given() && may_wait {
            let read = os.while_idle(deadline.wait(stdin.read(buffer))).await?;
            traps::reclaim().map_err(Stop::Host)?;
            return Ok(read.map_err(|_| Errno::Io)? as u32);
        }
        Ok(self.host.read(node, buffer, offset)? as u32)
    }
}
