//! Sessions by the names that callers give them, and the order of the calls on each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use crate::lock::lock;
use crate::{Policy, Result, Sandbox, Session};

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<Key, Arc<Mutex<Slot>>>>);

/// The caller and the name.
type Key = (Option<String>, String);

#[derive(Default)]
struct Slot {
    session: Option<Session>,
    /// Fires when the latest call ends.
    latest: Option<oneshot::Receiver<()>>,
}

/// A call's place in the line for one name.
pub(super) struct Ticket {
    slot: Arc<Mutex<Slot>>,
    earlier: Option<oneshot::Receiver<()>>,
    _ends_when_dropped: oneshot::Sender<()>,
}

impl Sessions {
    pub fn ticket(&self, caller: Option<&str>, name: &str, policy: &Policy) -> Ticket {
        let (slot, (ends, ended)) = (self.slot(caller, name, policy), oneshot::channel());
        let earlier = lock(&slot).latest.replace(ended);
        Ticket { slot, earlier, _ends_when_dropped: ends }
    }

    pub fn find(&self, caller: Option<&str>, name: &str) -> Option<Session> {
        lock(lock(&self.0).get(&(caller.map(String::from), name.into()))?).open()
    }

    pub fn put(&self, caller: Option<&str>, name: &str, session: Session, policy: &Policy) {
        lock(&self.slot(caller, name, policy)).session = Some(session);
    }

    fn slot(&self, caller: Option<&str>, name: &str, policy: &Policy) -> Arc<Mutex<Slot>> {
        let mut slots = lock(&self.0);
        // Names outlive their sessions for a while, so that a model can be told about an expiry.
        if slots.len() >= 2 * policy.sessions.max as usize + 64 {
            slots.retain(|_, slot| Arc::strong_count(slot) > 1 || lock(slot).open().is_some());
        }
        slots.entry((caller.map(String::from), name.into())).or_default().clone()
    }
}

impl Slot {
    fn open(&self) -> Option<Session> {
        self.session.clone().filter(Session::is_open)
    }
}

impl Ticket {
    pub async fn wait(&mut self) {
        if let Some(earlier) = self.earlier.take() {
            let _ = earlier.await;
        }
    }

    pub fn existing(&self) -> Option<Session> {
        lock(&self.slot).open()
    }

    /// Also says whether it takes the place of one that has ended.
    pub fn existing_or_new(&self, sandbox: &Sandbox) -> Result<(Session, bool)> {
        let mut slot = lock(&self.slot);
        if let Some(session) = slot.open() {
            return Ok((session, false));
        }
        let session = sandbox.session()?;
        Ok((session.clone(), slot.session.replace(session).is_some()))
    }

    pub fn forget(&self) {
        lock(&self.slot).session = None;
    }
}
