//! Sessions by the names that callers give them.
//!
//! - Assumes: the application names the caller truly.
//! - Does not trust: the names, and how many there are.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::base::line::{Line, Place};
use crate::base::lock::lock;
use crate::base::{Cancel, Error, Result};
use crate::data::{Outcome, Policy};
use crate::sandbox::saved::Shelf;
use crate::sandbox::session::wait_for;
use crate::sandbox::{Sandbox, Session};

#[derive(Default)]
pub(super) struct Sessions {
    names: Mutex<HashMap<Key, Arc<Mutex<Named>>>>,
    /// The caller whose sessions are durable, and where they are.
    shelf: Option<(String, Arc<Shelf>)>,
}

/// The caller and the name.
type Key = (Option<String>, String);

#[derive(Default)]
struct Named {
    session: Option<Session>,
    /// The session's own. Calls join it before the session exists, and after it has ended.
    line: Line,
}

/// How a call came by its session.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Found {
    Open,
    /// An earlier one may have been forgotten, or have ended with an earlier process.
    New,
    /// In place of one that has ended.
    Replaced,
}

/// A call's place in the line for one name.
pub(super) struct NamedPlace {
    named: Arc<Mutex<Named>>,
    name: String,
    shelf: Option<Arc<Shelf>>,
    pub place: Place,
}

impl Sessions {
    /// With those that `caller` has in the sandbox's state folder, if there is one.
    pub fn durable(sandbox: &Sandbox, caller: &str) -> Result<Self> {
        let Some(folder) = &sandbox.0.state else { return Ok(Self::default()) };
        let shelf = Shelf::open(folder, caller)?;
        let entry = |(name, session): (String, Session)| {
            let named = Named { line: session.line.clone(), session: Some(session) };
            ((Some(caller.into()), name), Arc::new(Mutex::new(named)))
        };
        let names = Session::on_shelf(sandbox, &shelf)?.into_iter().map(entry).collect();
        Ok(Self { names: Mutex::new(names), shelf: Some((caller.into(), shelf)) })
    }

    pub fn join(&self, caller: Option<&str>, name: &str, policy: &Policy) -> NamedPlace {
        let named = self.named(caller, name, policy);
        let place = lock(&named).line.join();
        NamedPlace { named, name: name.into(), shelf: self.shelf_of(caller).cloned(), place }
    }

    fn shelf_of(&self, caller: Option<&str>) -> Option<&Arc<Shelf>> {
        self.shelf
            .as_ref()
            .filter(|(owner, _)| Some(owner.as_str()) == caller)
            .map(|(_, shelf)| shelf)
    }

    pub fn find(&self, caller: Option<&str>, name: &str) -> Option<Session> {
        lock(lock(&self.names).get(&(caller.map(String::from), name.into()))?).open()
    }

    pub fn put(&self, caller: Option<&str>, name: &str, session: Session, policy: &Policy) {
        self.shelf_of(caller).into_iter().for_each(|shelf| session.put_on(shelf, name));
        let named = Named { line: session.line.clone(), session: Some(session) };
        *lock(&self.named(caller, name, policy)) = named;
    }

    fn named(&self, caller: Option<&str>, name: &str, policy: &Policy) -> Arc<Mutex<Named>> {
        let mut names = lock(&self.names);
        // Names outlive their sessions for a while, so that a model can be told about an expiry.
        if names.len() >= 2 * policy.sessions.max as usize + 64 {
            names.retain(|_, named| Arc::strong_count(named) > 1 || lock(named).open().is_some());
        }
        names.entry((caller.map(String::from), name.into())).or_default().clone()
    }
}

impl Named {
    fn open(&self) -> Option<Session> {
        self.session.clone().filter(Session::is_open)
    }
}

impl NamedPlace {
    pub fn existing(&self) -> Option<Session> {
        lock(&self.named).open()
    }

    /// Gives the session when the call's turn has come, or else the call's outcome. With a sandbox,
    /// it starts one if need be.
    pub async fn wait(
        &mut self,
        cancel: Option<&Cancel>,
        starts_one: Option<&Sandbox>,
    ) -> Result<Result<(Session, Found), Box<Outcome>>> {
        loop {
            let waited = match self.existing() {
                Some(session) => session.wait_in_line(&mut self.place, cancel).await,
                None => wait_for(&self.place, cancel).await,
            };
            let found = match (waited, starts_one) {
                (Err(outcome), _) => return Ok(Err(outcome)),
                (Ok(()), Some(sandbox)) => self.existing_or_new(sandbox),
                (Ok(()), None) => {
                    self.existing().map(|session| (session, Found::Open)).ok_or_else(|| {
                        let name = &self.name;
                        Error::Session(format!("no session is named {name:?}; it may have expired"))
                    })
                }
            };
            match found {
                // Another session has been given this name meanwhile.
                Ok((session, _)) if !session.line.has(&self.place) => {}
                Err(Error::Session(why)) => return Ok(Err(Outcome::invalid(why).into())),
                found => return found.map(Ok),
            }
        }
    }

    fn existing_or_new(&self, sandbox: &Sandbox) -> Result<(Session, Found)> {
        let mut named = lock(&self.named);
        if let Some(session) = named.open() {
            return Ok((session, Found::Open));
        }
        let session = Session::new(sandbox, named.line.clone())?;
        self.shelf.iter().for_each(|shelf| session.put_on(shelf, &self.name));
        Ok((
            session.clone(),
            named.session.replace(session).map_or(Found::New, |_| Found::Replaced),
        ))
    }

    pub fn forget(&self) {
        lock(&self.named).session = None;
    }
}
