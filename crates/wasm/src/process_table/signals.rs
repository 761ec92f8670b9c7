//! Signals, with Linux's numbers and defaults.
//!
//! - Assumes: a process runs its own handlers, when it next asks for what has come.
//! - Does not trust: the numbers, and what a process says that it catches.

use wardian_vfs::Errno;

/// As an error, it says what has ended a program of the microVM.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("signal {0}")]
pub struct Signal(u32);

pub enum Effect {
    Nothing,
    Handle,
    End,
    Stop,
}

/// Each has a bit for every signal.
#[derive(Clone, Copy, Default)]
pub struct Signals {
    caught: u64,
    ignored: u64,
    pub pending: u64,
}

impl Signal {
    pub const ABORT: Self = Self(6);
    pub const KILL: Self = Self(9);
    pub const SEGMENTATION_FAULT: Self = Self(11);
    pub const ALARM: Self = Self(14);
    pub const CHILD: Self = Self(17);
    pub const CONTINUE: Self = Self(18);
    const STOP: Self = Self(19);
    const FROM_A_TERMINAL: [Self; 3] = [Self(20), Self(21), Self(22)];
    const IGNORED_BY_DEFAULT: [Self; 4] = [Self::CHILD, Self::CONTINUE, Self(23), Self(28)];

    pub fn new(number: u32) -> Result<Self, Errno> {
        if (1..u64::BITS).contains(&number) { Ok(Self(number)) } else { Err(Errno::Invalid) }
    }

    pub fn number(self) -> u32 {
        self.0
    }

    pub fn bit(self) -> u64 {
        1 << self.0
    }
}

impl Signals {
    pub fn declare(&mut self, caught: u64, ignored: u64) {
        let changeable = !(Signal::KILL.bit() | Signal::STOP.bit());
        self.caught = caught & changeable;
        self.ignored = ignored & changeable;
    }

    pub fn after_fork(self) -> Self {
        Self { pending: 0, ..self }
    }

    pub fn for_new_program(self) -> Self {
        Self { ignored: self.ignored, ..Self::default() }
    }

    /// For a process that passes on all that it does not ignore.
    pub fn catching_all(mut self) -> Self {
        self.declare(!self.ignored, self.ignored);
        self
    }

    pub fn ignored(&self) -> u64 {
        self.ignored
    }

    pub fn effect_of(&self, signal: Signal) -> Effect {
        if self.caught & signal.bit() != 0 {
            Effect::Handle
        } else if self.ignored & signal.bit() != 0 || Signal::IGNORED_BY_DEFAULT.contains(&signal) {
            Effect::Nothing
        } else if signal == Signal::STOP || Signal::FROM_A_TERMINAL.contains(&signal) {
            Effect::Stop
        } else {
            Effect::End
        }
    }
}
