//! Reading and writing.
//!
//! - Assumes: standard input and listeners are the application's code.
//! - Does not trust: the buffers' number and size, so a long transfer goes in steps.

use super::descriptors::is_stream;
use super::{Failed, Handled, Syscall};
use crate::host_state::HostState;
use crate::traps;
use wardian_run::{Capture, Stop};
use wardian_vfs::{Device, Errno, Node, identity};

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Read,
    Write,
}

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
        let os = &mut self.host.os;
        let descriptor = os.descriptors.get(fd)?;
        let node = descriptor.node.clone();
        if at_offset.is_some() && is_stream(&node) {
            return Err(Errno::NotSeekable.into());
        }
        let start = match direction {
            Direction::Read if descriptor.readable => at_offset.unwrap_or(descriptor.offset),
            Direction::Write if descriptor.writable && descriptor.append => {
                os.tree.metadata(&node)?.size
            }
            Direction::Write if descriptor.writable => at_offset.unwrap_or(descriptor.offset),
            _ => return Err(Errno::BadDescriptor.into()),
        };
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
                Direction::Write => self.write(&node, at, length, offset),
            };
            if let Node::Pipe(_) = node {
                self.host.processes.note_attempt(identity(&node), step.is_ok());
            }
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
        // A script's coding line can make the compiler import one of the request's files.
        self.host.has_begun |= matches!(node, Node::Private(_) | Node::Mounted(_));
        match node {
            Node::Device(Device::Stdin) => {
                let HostState { stdin, os, deadline, .. } = self.host;
                if !stdin.is_given() {
                    return Ok(0);
                }
                let read = os.while_idle(deadline.wait(stdin.read(buffer))).await?;
                traps::reclaim().map_err(Stop::Host)?;
                return Ok(read.map_err(|_| Errno::Io)? as u32);
            }
            Node::Device(Device::Zero) => buffer.fill(0),
            Node::Device(Device::Random) => self.fill_random(at, length)?,
            Node::Device(_) => return Ok(0),
            Node::Pipe(id) => return Ok(self.host.os.descriptors.pipe(*id)?.read(buffer)? as u32),
            file => return Ok(self.host.os.tree.read_at(file, buffer, offset)? as u32),
        }
        Ok(length)
    }

    fn write(&mut self, node: &Node, at: u32, length: u32, offset: u64) -> Handled<u32> {
        let mut bytes = self.memory.bytes(at, length)?;
        let os = &mut self.host.os;
        match node {
            Node::Device(Device::Stdout) => print(&mut self.host.stdout, bytes)?,
            Node::Device(Device::Stderr) => print(&mut self.host.stderr, bytes)?,
            Node::Device(_) => {}
            Node::Private(id) => {
                let room = os.descriptors.own_limits.file_bytes.saturating_sub(offset);
                bytes = &bytes[..room.min(length.into()) as usize];
                if bytes.is_empty() {
                    return Err(Errno::FileTooLarge.into());
                }
                os.tree.workspace.write_at(*id, bytes, offset, os.clock.wall())?
            }
            Node::Pipe(id) => {
                let pipe = os.descriptors.pipe(*id)?;
                let before = pipe.held_bytes();
                bytes = &bytes[..pipe.write(bytes)?];
                if pipe.held_bytes() > before && !self.host.has_room_for(0) {
                    return Err(Stop::OutOfMemory.into());
                }
            }
            _ => return Err(Errno::ReadOnly.into()),
        }
        Ok(bytes.len() as u32)
    }
}

fn print(to: &mut Capture, bytes: &[u8]) -> Result<(), Stop> {
    to.write(bytes).map_err(Stop::Host)?;
    if to.has_listener() { traps::reclaim().map_err(Stop::Host) } else { Ok(()) }
}
