//! Knows whether a forked child, which may still want our files, is alive.
//!
//! Each child inherits the writing end of a pipe of its own. The kernel closes that when the child
//! and its descendants have all exited or started another program.
//!
//! - Assumes: its hooks run inside the fork, while no other thread is in the library.
//! - Does not trust: that a child says when it ends.

use std::cell::Cell;
use std::io::{self, PipeReader, PipeWriter};
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::hold_off;

static INHERITABLE: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicU64 = AtomicU64::new(0);
/// Each with the number of its fork.
static CHILDREN: Mutex<Vec<(u64, PipeReader)>> = Mutex::new(Vec::new());

thread_local! {
    static PIPE: Cell<Option<(PipeReader, PipeWriter)>> = const { Cell::new(None) };
}

/// Children are tracked only while one of these exists.
#[derive(Debug)]
pub struct Inheritable(());

impl Default for Inheritable {
    fn default() -> Self {
        INHERITABLE.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Inheritable {
    fn drop(&mut self) {
        INHERITABLE.fetch_sub(1, SeqCst);
    }
}

/// A point in this process's series of forks.
#[derive(Clone, Copy, Debug)]
pub struct Moment(u64);

impl Moment {
    pub fn now() -> Self {
        Self(FORKS.load(SeqCst))
    }

    /// Whether any child that was forked after this moment is alive.
    pub fn has_living_children(self) -> bool {
        self.0 < FORKS.load(SeqCst) && {
            let _hold = hold_off();
            with_living(|children| children.last().is_some_and(|(fork, _)| *fork > self.0))
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "`lock` would wait for the fork that calls this")]
fn with_living<T>(act: impl FnOnce(&mut Vec<(u64, PipeReader)>) -> T) -> T {
    let mut children = CHILDREN.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    children.retain(|(_, pipe)| {
        let closed = poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&Timespec::default()));
        closed != Ok(1)
    });
    act(&mut children)
}

/// False if the child cannot be tracked.
pub(super) fn before_fork() -> bool {
    INHERITABLE.load(SeqCst) == 0
        || io::pipe().is_ok_and(|ends| PIPE.try_with(|pipe| pipe.set(Some(ends))).is_ok())
}

pub(super) fn in_parent() {
    if let Ok(Some((ours, _theirs))) = PIPE.try_with(Cell::take) {
        with_living(|children| children.push((FORKS.fetch_add(1, SeqCst) + 1, ours)));
    }
}

pub(super) fn in_child() {
    if let Ok(Some((_theirs, ours))) = PIPE.try_with(Cell::take) {
        std::mem::forget(ours);
    }
}
