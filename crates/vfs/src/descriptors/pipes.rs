//! The ends of pipes. A pipe lasts for as long as one of them is open.
//!
//! - Assumes: whoever opens an end has checked that there is room for a new file.
//! - Does not trust: which ends are opened, and in what order.

use super::{Descriptors, OpenFile};
use crate::fault::Errno;
use crate::pipe::Pipe;
use crate::tree::Node;
use crate::workspace::InodeId;

impl Descriptors {
    pub fn pipe(&mut self, id: u64) -> Result<&mut Pipe, Errno> {
        self.pipes.get_mut(&id).ok_or(Errno::BadDescriptor)
    }

    /// The ends for reading and for writing.
    pub fn open_pipe(&mut self) -> Result<[u32; 2], Errno> {
        let reading = self.number_for_new_file()?;
        let writing = self.free_number(reading + 1)?;
        let id = self.add_pipe(None);
        self.insert(reading, OpenFile::new(Node::Pipe(id), true, false));
        self.insert(writing, OpenFile::new(Node::Pipe(id), false, true));
        Ok([reading, writing])
    }

    /// Makes `end`, which is about to be inserted, one of the pipe of this name.
    pub fn join_named_pipe(&mut self, name: InodeId, end: &mut OpenFile) {
        let known = self.pipes.iter().find(|(_, pipe)| pipe.name == Some(name));
        let id = known.map(|(id, _)| *id).unwrap_or_else(|| self.add_pipe(Some(name)));
        end.node = Node::Pipe(id);
        end.awaits_other_end = end.readable != end.writable;
        for other in ends_of(&mut self.files, id) {
            if (other.readable && end.writable) || (other.writable && end.readable) {
                other.awaits_other_end = false;
                end.awaits_other_end = false;
            }
        }
    }

    fn add_pipe(&mut self, name: Option<InodeId>) -> u64 {
        let id = (0..).find(|id| !self.pipes.contains_key(id)).unwrap_or_default();
        self.pipes.insert(id, Pipe::new(name));
        id
    }

    /// After one was opened or closed.
    pub(super) fn count_ends(&mut self, node: &Node) {
        let &Node::Pipe(id) = node else { return };
        if ends_of(&mut self.files, id).next().is_none() {
            self.pipes.remove(&id);
        } else if let Some(pipe) = self.pipes.get_mut(&id) {
            pipe.has_reader = ends_of(&mut self.files, id).any(|end| end.readable);
            pipe.has_writer = ends_of(&mut self.files, id).any(|end| end.writable);
        }
    }
}

fn ends_of(files: &mut [Option<OpenFile>], id: u64) -> impl Iterator<Item = &mut OpenFile> {
    files.iter_mut().flatten().filter(move |file| matches!(file.node, Node::Pipe(it) if it == id))
}
