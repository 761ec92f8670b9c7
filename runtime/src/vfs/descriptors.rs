//! The guest's descriptor table. It is plain data, so a session can copy it.
//!
//! - Assumes: the policy bounds its size.
//! - Does not trust: the numbers that a guest gives.

use std::sync::Arc;

use super::fault::Errno;
use super::tree::{Device, Listed, Node};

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
    pub listing: Option<Arc<Listing>>,
}

#[derive(PartialEq)]
pub(crate) struct Listing {
    pub entries: Vec<Listed>,
    bytes: u64,
}

impl Descriptor {
    pub fn new(node: Node, readable: bool, writable: bool) -> Self {
        Self { node, readable, writable, append: false, offset: 0, listing: None }
    }
}

#[derive(Clone)]
pub(crate) struct Descriptors {
    slots: Vec<Option<Descriptor>>,
    capacity: usize,
}

impl Descriptors {
    pub fn new(open_files: u32) -> Self {
        let root = Some(Descriptor::new(Node::Root, true, false));
        let slots = vec![None, None, None, root];
        let mut table = Self { slots, capacity: PREOPENED + open_files as usize };
        table.reopen_streams();
        table
    }

    /// Each call has standard streams of its own, even if an earlier one closed its own.
    pub fn reopen_streams(&mut self) {
        for (slot, device) in
            self.slots.iter_mut().zip([Device::Stdin, Device::Stdout, Device::Stderr])
        {
            let is_input = device == Device::Stdin;
            slot.get_or_insert_with(|| Descriptor::new(Node::Device(device), is_input, !is_input));
        }
    }

    /// The one that a descriptor already has, if that is the same.
    pub fn share_listing(&self, entries: Vec<Listed>) -> Arc<Listing> {
        let held = |entry: &Listed| (size_of::<Listed>() + 32 + entry.name.len()) as u64;
        let listing = Listing { bytes: entries.iter().map(held).sum(), entries };
        self.listings().find(|other| ***other == listing).cloned().unwrap_or_else(|| listing.into())
    }

    pub fn listing_bytes(&self) -> u64 {
        let mut all: Vec<_> = self.listings().map(|one| (Arc::as_ptr(one), one.bytes)).collect();
        all.sort_unstable();
        all.dedup();
        all.iter().map(|(_, bytes)| bytes).sum()
    }

    pub fn memory_bytes(&self) -> u64 {
        size_of_val(&*self.slots) as u64 + self.listing_bytes()
    }

    fn listings(&self) -> impl Iterator<Item = &Arc<Listing>> {
        self.slots.iter().flatten().filter_map(|descriptor| descriptor.listing.as_ref())
    }

    pub fn get(&mut self, number: u32) -> Result<&mut Descriptor, Errno> {
        self.slots.get_mut(number as usize).and_then(Option::as_mut).ok_or(Errno::BadDescriptor)
    }

    /// The lowest free number, and its slot.
    pub fn lowest_free(&mut self) -> Result<(u32, &mut Option<Descriptor>), Errno> {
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
