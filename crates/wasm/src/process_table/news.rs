//! What a waiting process should be woken for.
//!
//! A process listens to each pipe, lock and semaphore that has refused it. Topics share bits, so
//! this has a fixed size, and the worst that comes of it is a process that wakes and asks in vain.
//!
//! - Assumes: a process that is woken asks again for all that it waits for.
//! - Does not trust: the number of topics.

#[derive(Default)]
pub struct News {
    listens_to: u128,
    has_heard: u128,
    /// A signal, or the end of another process.
    pub is_urgent: bool,
    /// It waits for standard input, or for a microVM.
    pub listens_outside: bool,
}

fn bit(topic: u64) -> u128 {
    // A prime, so that the kind in a topic's top bits moves it too.
    1 << (topic % 127)
}

impl News {
    pub fn listen_to(&mut self, topic: u64) {
        self.listens_to |= bit(topic);
    }

    pub fn hear(&mut self, topic: u64) {
        self.has_heard |= self.listens_to & bit(topic);
    }

    pub fn has_come(&self) -> bool {
        self.is_urgent || self.has_heard != 0
    }
}
