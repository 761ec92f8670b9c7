//! Joins the two instances of a case whose test is code. They take turns, and pass bytes.
//!
//! - Assumes: one task polls both, and asks here whose turn it is.
//! - Does not trust: the bytes, which only the other guest reads.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use wardian_base::lock::lock;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Test,
    Solution,
}

/// What goes to the other side with the turn.
pub struct Letter {
    pub message: Vec<u8>,
    /// What both sides have used so far.
    pub fuel: u64,
    /// What the sender has beyond its snapshot.
    pub memory: u64,
}

#[derive(Clone)]
pub struct Link(Arc<Mutex<Post>>);

struct Post {
    turn: Side,
    waiting: Option<Letter>,
    is_closed: bool,
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Test => Self::Solution,
            Self::Solution => Self::Test,
        }
    }
}

impl Default for Link {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Post { turn: Side::Test, waiting: None, is_closed: false })))
    }
}

impl Link {
    pub const LARGEST_MESSAGE: usize = 64 << 20;

    pub fn turn(&self) -> Side {
        lock(&self.0).turn
    }

    /// The letter that has started the solution. Its code runs before it first waits for one.
    pub fn take_first_letter(&self) -> Option<Letter> {
        lock(&self.0).waiting.take()
    }

    /// Gives the other side's next letter, or `None` if that side has ended.
    pub async fn exchange(&self, from: Side, letter: Letter) -> Option<Letter> {
        {
            let mut post = lock(&self.0);
            post.turn = from.other();
            post.waiting = Some(letter);
        }
        poll_fn(|_| {
            let mut post = lock(&self.0);
            match post.is_closed {
                true => Poll::Ready(None),
                false if post.turn == from => Poll::Ready(post.waiting.take()),
                false => Poll::Pending,
            }
        })
        .await
    }

    pub fn close(&self) {
        lock(&self.0).is_closed = true;
    }
}
