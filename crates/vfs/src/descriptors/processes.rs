//! A table of numbers for each process. They all lead to the call's one set of open files.
//!
//! - Assumes: between calls only the first process is left, and is the running one.
//! - Does not trust: descriptors' and processes' numbers.

use super::{Descriptors, OpenFile, OwnLimits};
use crate::fault::Errno;
use crate::tree::{Device, Node};

pub type Pid = u32;

/// What the guest's libc takes its own to be.
pub const FIRST_PID: Pid = 42;

/// Of a process that is not running.
#[derive(Clone)]
pub(super) struct Table {
    numbers: Vec<Option<usize>>,
    own_limits: OwnLimits,
    directory: Node,
}

impl Descriptors {
    /// From now on numbers are this process's.
    pub fn switch_to(&mut self, process: Pid) {
        let Some(next) = self.others.remove(&process) else { return };
        let numbers = std::mem::replace(&mut self.numbers, next.numbers);
        let own_limits = std::mem::replace(&mut self.own_limits, next.own_limits);
        let directory = std::mem::replace(&mut self.directory, next.directory);
        self.others.insert(self.process, Table { numbers, own_limits, directory });
        self.process = process;
    }

    /// Each of the running process's descriptors, paired with itself.
    pub fn all_pairs(&self) -> Vec<[u32; 2]> {
        let open = (0..).zip(&self.numbers).filter(|(_, place)| place.is_some());
        open.map(|(number, _)| [number, number]).collect()
    }

    /// Whether each pair is a possible number for a child, and a descriptor of this process.
    pub fn check_pairs(&self, pairs: &[[u32; 2]]) -> Result<(), Errno> {
        let is_sound = |&[new, own]: &[u32; 2]| new < self.limit && self.place(own).is_ok();
        if pairs.iter().all(is_sound) { Ok(()) } else { Err(Errno::BadDescriptor) }
    }

    /// Gives `process` a directory and these [checked](Self::check_pairs) descriptors, in place of
    /// any that it had. Returns the files that this has closed.
    pub fn hand_down(&mut self, process: Pid, pairs: &[[u32; 2]], directory: Node) -> Vec<Node> {
        let mut numbers = Vec::new();
        for &[new, own] in pairs {
            numbers.resize(numbers.len().max(new as usize + 1), None);
            numbers[new as usize] = self.place(own).ok();
        }
        for place in numbers.iter().flatten() {
            self.add_descriptor(*place);
        }
        if process != self.process {
            self.others.insert(process, Table { numbers, own_limits: self.own_limits, directory });
            return Vec::new();
        }
        self.directory = directory;
        let earlier = std::mem::replace(&mut self.numbers, numbers);
        self.let_go_of_all(process, earlier)
    }

    /// Starts a command's shell off with the call's streams, whatever Python has made of its own.
    pub fn give_streams(&mut self, process: Pid, input: Device) {
        _ = self.as_process(process, |table| {
            table.own_limits = OwnLimits::NONE;
            for (number, device) in (0..).zip([input, Device::Stdout, Device::Stderr]) {
                _ = table.close(number);
                table.insert(number, OpenFile::new(Node::Device(device), number == 0, number != 0));
            }
            Ok(())
        });
    }

    /// Closes all that a child has open, and returns the files that no one else has. If it was
    /// running, the first process now is.
    pub fn end_process(&mut self, process: Pid) -> Vec<Node> {
        if process == self.process {
            self.switch_to(FIRST_PID);
        }
        let numbers = self.others.remove(&process).map(|table| table.numbers);
        self.let_go_of_all(process, numbers.unwrap_or_default())
    }

    /// Gives the process `to` a descriptor for what `from` has as `number`, and returns it.
    pub fn copy_between(&mut self, from: Pid, number: u32, to: Pid) -> Result<u32, Errno> {
        let place = self.as_process(from, |table| table.place(number))?;
        self.as_process(to, |table| {
            let copy = table.free_number(0)?;
            table.add_descriptor(place);
            table.point(copy, place);
            Ok(copy)
        })
    }

    /// As [`close`](Self::close), for any process.
    pub fn close_for(&mut self, process: Pid, number: u32) -> Result<Option<Node>, Errno> {
        self.as_process(process, |table| table.close(number))
    }

    /// The same for all descriptors of one open file, in any process.
    pub fn file_number(&self, number: u32) -> Result<u64, Errno> {
        self.place(number).map(|place| place as u64)
    }

    fn as_process<T>(
        &mut self,
        process: Pid,
        work: impl FnOnce(&mut Self) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let running = self.process;
        self.switch_to(process);
        let done = if self.process == process { work(self) } else { Err(Errno::NoProcess) };
        self.switch_to(running);
        done
    }

    fn add_descriptor(&mut self, place: usize) {
        if let Some(file) = &mut self.files[place] {
            file.descriptors += 1;
        }
    }

    fn let_go_of_all(&mut self, process: Pid, numbers: Vec<Option<usize>>) -> Vec<Node> {
        let places = numbers.into_iter().flatten();
        places.filter_map(|place| self.let_go(process, place).ok().flatten()).collect()
    }
}
