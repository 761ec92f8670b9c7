//! The open connections, and which of them gives way when there is no room for another.
//!
//! Those that have shown no token go first, so they cannot keep callers out. One that is serving a
//! caller's request never does.
//!
//! - Assumes: the gate reports each request.
//! - Does not trust: that a client ever asks, or leaves.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use wardian_base::lock::lock;

/// For a request to arrive, on a new connection or after the last.
const TIME_TO_ASK: Duration = Duration::from_secs(1);
/// For the answer to a request without a token to leave.
const TIME_TO_ANSWER: Duration = Duration::from_millis(20);

pub struct Connections {
    room: Arc<Semaphore>,
    open: Arc<Mutex<Table>>,
}

#[derive(Default)]
struct Table {
    next: u64,
    entries: HashMap<u64, Entry>,
}

struct Entry {
    has_shown_token: bool,
    /// `None` while it serves a caller.
    gives_way_from: Option<Instant>,
    close: Arc<Notify>,
}

/// Frees its place when dropped.
pub struct Connection {
    number: u64,
    table: Arc<Mutex<Table>>,
    close: Arc<Notify>,
    _place: OwnedSemaphorePermit,
}

/// Lasts from a caller's request to the end of its response.
pub struct Serving(Arc<Connection>);

impl Connections {
    pub fn new(most: usize) -> Self {
        Self { room: Arc::new(Semaphore::new(most)), open: Arc::default() }
    }

    /// Waits for a place, and makes one if it can.
    pub async fn admit(&self) -> Connection {
        let place = loop {
            if self.room.available_permits() == 0 {
                self.close_one();
            }
            let freed = tokio::time::timeout(TIME_TO_ANSWER, self.room.clone().acquire_owned());
            if let Ok(Ok(place)) = freed.await {
                break place;
            }
        };
        let mut table = lock(&self.open);
        let close = Arc::<Notify>::default();
        let number = table.next;
        let gives_way_from = Some(Instant::now() + TIME_TO_ASK);
        table.next += 1;
        let entry = Entry { has_shown_token: false, gives_way_from, close: close.clone() };
        table.entries.insert(number, entry);
        Connection { number, table: self.open.clone(), close, _place: place }
    }

    fn close_one(&self) {
        let mut table = lock(&self.open);
        let rank = |(number, entry): (&u64, &Entry)| {
            Some((entry.has_shown_token, entry.gives_way_from?, *number))
        };
        let first = table.entries.iter().filter_map(rank).min();
        let due = first.filter(|(_, from, _)| *from <= Instant::now());
        if let Some(entry) = due.and_then(|(.., number)| table.entries.remove(&number)) {
            entry.close.notify_one();
        }
    }
}

impl Connection {
    /// Ends when it has to give way.
    pub async fn displaced(&self) {
        self.close.notified().await;
    }

    pub fn serve_caller(self: Arc<Self>) -> Serving {
        self.change(|entry| (entry.has_shown_token, entry.gives_way_from) = (true, None));
        Serving(self)
    }

    pub fn note_request_without_token(&self) {
        let soon = Instant::now() + TIME_TO_ANSWER;
        self.change(|entry| {
            if !entry.has_shown_token {
                entry.gives_way_from = entry.gives_way_from.map(|from| from.min(soon));
            }
        });
    }

    fn change(&self, change: impl FnOnce(&mut Entry)) {
        lock(&self.table).entries.get_mut(&self.number).map(change);
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.change(|entry| entry.gives_way_from = Some(Instant::now() + TIME_TO_ASK));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.table).entries.remove(&self.number);
    }
}
