//! Moves bytes to and from what the running process has open. Nothing here waits.
//!
//! - Assumes: standard input and listeners are the application's code.
//! - Does not trust: how much is written.

use std::task::{Context, Poll};

use super::HostState;
use crate::traps;
use wardian_base::Error;
use wardian_run::{Capture, Stop};
use wardian_vfs::{Device, Errno, Fault, Node, identity};

/// A call fails either with a number for the guest to handle, or by ending the guest.
pub enum Failed {
    Errno(Errno),
    Stop(Stop),
}

pub type Handled<T = ()> = Result<T, Failed>;

impl From<Errno> for Failed {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<Stop> for Failed {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<Fault> for Failed {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Guest(errno) => Self::Errno(errno),
            Fault::Host(cause) => Stop::Host(Error::io("use the workspace on disk")(cause)).into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

impl HostState {
    /// What a descriptor leads to, and the offset at which a transfer starts.
    pub fn start_of_transfer(&mut self, direction: Direction, fd: u32) -> Handled<(Node, u64)> {
        let file = self.os.descriptors.get(fd)?;
        let offset = match direction {
            Direction::Read if file.readable => file.offset,
            Direction::Write if file.writable && file.append => {
                self.os.tree.metadata(&file.node)?.size
            }
            Direction::Write if file.writable => file.offset,
            _ => return Err(Errno::BadDescriptor.into()),
        };
        if file.awaits_other_end {
            self.processes.listen_to(identity(&file.node));
            return Err(Errno::Again.into());
        }
        Ok((file.node.clone(), offset))
    }

    /// The next bytes of the call's input. If they have not come, the process will hear when they do.
    pub fn peek_input(&mut self) -> Handled<&[u8]> {
        let is_streamed = self.stdin.unread().is_none();
        let waker = is_streamed.then(|| self.processes.waker());
        let mut context = Context::from_waker(waker.as_ref().unwrap_or(std::task::Waker::noop()));
        let Poll::Ready(peeked) = self.stdin.poll_peek(&mut context) else {
            traps::reclaim().map_err(Stop::Host)?;
            return Err(Errno::Again.into());
        };
        if is_streamed {
            traps::reclaim().map_err(Stop::Host)?;
        }
        Ok(peeked.or(Err(Errno::Io))?)
    }

    pub fn read(&mut self, node: &Node, buffer: &mut [u8], offset: u64) -> Handled<usize> {
        // A script's coding line can make the compiler import one of the request's files.
        self.has_begun |= matches!(node, Node::Private(_) | Node::Mounted(_));
        match node {
            Node::Device(Device::Stdin) => {
                let next = self.peek_input()?;
                let count = next.len().min(buffer.len());
                buffer[..count].copy_from_slice(&next[..count]);
                self.stdin.consume(count);
                return Ok(count);
            }
            Node::Device(Device::Zero | Device::Full) => buffer.fill(0),
            Node::Device(Device::Random) => self.fill_random(buffer)?,
            Node::Device(_) => return Ok(0),
            Node::Pipe(id) => {
                let read = self.os.descriptors.pipe(*id)?.read(buffer);
                self.processes.note_attempt(identity(node), read.is_ok());
                return Ok(read?);
            }
            file => return Ok(self.os.tree.read_at(file, buffer, offset)?),
        }
        Ok(buffer.len())
    }

    pub fn fill_random(&mut self, buffer: &mut [u8]) -> Result<(), Stop> {
        self.os.entropy.fill(buffer).map_err(Error::io("get random bytes")).map_err(Stop::Host)
    }

    pub fn write(&mut self, node: &Node, mut bytes: &[u8], offset: u64) -> Handled<usize> {
        let os = &mut self.os;
        match node {
            Node::Device(Device::Stdout) => print(&mut self.stdout, bytes)?,
            Node::Device(Device::Stderr) => print(&mut self.stderr, bytes)?,
            Node::Device(Device::Full) => return Err(Errno::NoSpace.into()),
            Node::Device(_) => {}
            Node::Private(id) => {
                let room = os.descriptors.own_limits.file_bytes.saturating_sub(offset);
                bytes = &bytes[..room.min(bytes.len() as u64) as usize];
                if bytes.is_empty() {
                    return Err(Errno::FileTooLarge.into());
                }
                os.tree.workspace.write_at(*id, bytes, offset, os.clock.wall())?
            }
            Node::Pipe(id) => {
                let pipe = os.descriptors.pipe(*id)?;
                let before = pipe.held_bytes();
                let written = pipe.write(bytes);
                let has_grown = pipe.held_bytes() > before;
                self.processes.note_attempt(identity(node), written.is_ok());
                if has_grown && !self.has_room_for(0) {
                    return Err(Stop::OutOfMemory.into());
                }
                return Ok(written?);
            }
            _ => return Err(Errno::ReadOnly.into()),
        }
        Ok(bytes.len())
    }

    /// As much as the descriptor takes now.
    pub fn write_to(&mut self, fd: u32, bytes: &[u8]) -> Handled<usize> {
        let (node, offset) = self.start_of_transfer(Direction::Write, fd)?;
        let count = self.write(&node, bytes, offset)?;
        self.os.descriptors.get(fd)?.offset = offset.saturating_add(count as u64);
        Ok(count)
    }
}

pub(super) fn print(to: &mut Capture, bytes: &[u8]) -> Result<(), Stop> {
    to.write(bytes).map_err(Stop::Host)?;
    if to.has_listener() { traps::reclaim().map_err(Stop::Host) } else { Ok(()) }
}
