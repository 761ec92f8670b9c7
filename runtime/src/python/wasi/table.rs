//! The guest's descriptor table. It is plain data, so a session can copy it.

use std::sync::Arc;

use crate::python::tree::{Device, Listed, Node};
use crate::workspace::Errno;

/// The three standard streams and the root folder.
const PREOPENED: usize = 4;

#[derive(Clone)]
pub(crate) struct Descriptor {
    pub node: Node,
    pub readable: bool,
    pub writable: bool,
    pub append: bool,
    pub offset: u64,
    /// A folder's entries as of the start of the listing, so that changes skip none of them.
    pub listing: Option<Arc<[Listed]>>,
}

impl Descriptor {
    pub fn new(node: Node, readable: bool, writable: bool) -> Self {
        Self { node, readable, writable, append: false, offset: 0, listing: None }
    }
}

#[derive(Clone)]
pub(crate) struct Table {
    slots: Vec<Option<Descriptor>>,
    capacity: usize,
}

impl Table {
    pub fn new(open_files: u32) -> Self {
        let preopened: [_; PREOPENED] = [
            Descriptor::new(Node::Device(Device::Stdin), true, false),
            Descriptor::new(Node::Device(Device::Stdout), false, true),
            Descriptor::new(Node::Device(Device::Stderr), false, true),
            Descriptor::new(Node::Root, true, false),
        ];
        Self { slots: preopened.map(Some).into(), capacity: PREOPENED + open_files as usize }
    }

    pub fn get(&mut self, number: u32) -> Result<&mut Descriptor, Errno> {
        self.slots.get_mut(number as usize).and_then(Option::as_mut).ok_or(Errno::BadDescriptor)
    }

    /// The lowest free number, and its slot.
    pub fn vacancy(&mut self) -> Result<(u32, &mut Option<Descriptor>), Errno> {
        let number = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        if number >= self.capacity {
            return Err(Errno::TooManyOpen);
        }
        if number == self.slots.len() {
            self.slots.push(None);
        }
        Ok((number as u32, &mut self.slots[number]))
    }

    /// The root stays, or a loop that closes every descriptor would break all later imports.
    pub fn remove(&mut self, number: u32) -> Result<Descriptor, Errno> {
        let slot = self.slots.get_mut(number as usize).filter(|_| number as usize != PREOPENED - 1);
        slot.and_then(Option::take).ok_or(Errno::BadDescriptor)
    }
}
