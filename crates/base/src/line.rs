//! The order of calls. Whatever must happen in the order of arrival takes a place in a line.
//!
//! - Assumes: the caller bounds how many wait.
//! - Does not trust: that a holder waits for its turn. A place may be dropped at any time.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::lock::lock;
use super::per_process::PerProcess;

/// Clones are the same line. In a forked child it starts empty.
#[derive(Clone, Default)]
pub struct Line(Arc<PerProcess<Mutex<Places>>>);

#[derive(Default)]
struct Places {
    next: u64,
    taken: BTreeMap<u64, Option<Waker>>,
}

/// Dropping it ends its turn or gives up waiting, and the others keep their order.
pub struct Place {
    places: Arc<Mutex<Places>>,
    number: u64,
}

impl Line {
    /// Takes the last place.
    pub fn join(&self) -> Place {
        let shared = self.0.get();
        let mut places = lock(&shared);
        let number = places.next;
        places.next += 1;
        places.taken.insert(number, None);
        Place { places: shared.clone(), number }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0.get()).taken.is_empty()
    }

    pub fn has(&self, place: &Place) -> bool {
        Arc::ptr_eq(&self.0.get(), &place.places)
    }
}

impl Place {
    /// Whether all earlier places have been dropped.
    pub fn is_first(&self) -> bool {
        lock(&self.places).taken.keys().next() == Some(&self.number)
    }

    /// Waits for that.
    pub async fn wait(&self) {
        poll_fn(|context| {
            let mut places = lock(&self.places);
            if places.taken.keys().next() == Some(&self.number) {
                return Poll::Ready(());
            }
            places.taken.insert(self.number, Some(context.waker().clone()));
            Poll::Pending
        })
        .await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut places = lock(&self.places);
        let own = places.taken.remove(&self.number);
        let next = places.taken.values_mut().next().and_then(Option::take);
        drop((places, own));
        if let Some(next) = next {
            next.wake();
        }
    }
}
