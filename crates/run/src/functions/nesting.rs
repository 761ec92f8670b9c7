//! Recognises runs that a host function makes while its own run waits for it.
//!
//! - Assumes: a function that moves to another thread or task takes its `Nesting` along.
//! - Does not trust: that the waiting run is still alive.

use std::cell::RefCell;
use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::{Arc, Weak};

thread_local! {
    static CURRENT: RefCell<Nesting> = RefCell::default();
}

/// Stands for a run that is waiting for a host function.
///
/// A run that the function makes must not queue behind that one, which would never end. Wardian
/// sees to that for runs on the function's own thread or task. If the function hands the run to
/// another, wrap it in [`scope`](Self::scope). Once the waiting run has ended, this has no effect.
#[derive(Clone, Debug, Default)]
pub struct Nesting(Weak<WaitingRun>);

#[derive(Debug)]
pub(super) struct WaitingRun {
    session: Option<Arc<str>>,
    outer: Nesting,
}

impl WaitingRun {
    pub fn new(session: Option<Arc<str>>) -> Arc<Self> {
        Arc::new(Self { session, outer: Nesting::current() })
    }

    pub fn sibling(&self) -> Arc<Self> {
        Arc::new(Self { session: self.session.clone(), outer: self.outer.clone() })
    }

    pub fn nesting(self: &Arc<Self>) -> Nesting {
        Nesting(Arc::downgrade(self))
    }
}

impl Nesting {
    /// Makes the runs in `work` count as the function's own.
    pub async fn scope<F: Future>(self, work: F) -> F::Output {
        let mut work = pin!(work);
        poll_fn(|context| self.enter(|| work.as_mut().poll(context))).await
    }

    pub(super) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Nesting);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(std::mem::take(&mut self.0));
            }
        }
        let _restore = Restore(CURRENT.replace(self.clone()));
        work()
    }

    #[doc(hidden)]
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    /// False once the run has ended or has cancelled the call, so that nobody wants the answer.
    pub fn is_awaited(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// Whether one of the waiting runs is a call of this session.
    #[doc(hidden)]
    pub fn occupies(&self, session: &str) -> bool {
        std::iter::successors(self.0.upgrade(), |run| run.outer.0.upgrade())
            .any(|run| run.session.as_deref() == Some(session))
    }
}
