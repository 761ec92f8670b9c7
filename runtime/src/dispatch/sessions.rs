//! Sessions by the names that callers give them.
//!
//! - Assumes: the application names the caller truly.
//! - Does not trust: the names, and how many there are.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::ended_names::EndedNames;
use crate::sandbox::saved::Shelf;
use crate::sandbox::session::wait_for;
use crate::sandbox::{Halt, Sandbox, Session, State};
use wardian_base::line::{Line, Place};
use wardian_base::lock::lock;
use wardian_base::{Cancel, Result};
use wardian_data::Outcome;

/// So many names are not worth looking through.
const FEW_NAMES: usize = 64;

pub(super) struct NamedSessions {
    sandbox: Sandbox,
    names: Mutex<Names>,
    /// If they are durable.
    shelf: Option<Arc<Shelf>>,
}

/// The caller and the name.
type Key = (Option<String>, String);

#[derive(Default)]
struct Names {
    all: HashMap<Key, Arc<Mutex<Named>>>,
    /// Those that were taken out of `all` after their sessions had ended.
    ended: EndedNames,
    count_after_pruning: usize,
}

#[derive(Default)]
struct Named {
    session: Option<Session>,
    /// Whether it had one that ended by itself, which its next call has to be told.
    has_had_one: bool,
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

/// What a call does if its name has no session.
#[derive(Clone, Copy)]
pub(super) enum IfMissing {
    Start,
    Refuse,
}

/// A call's place in the line for one name.
pub(super) struct NamedPlace {
    sandbox: Sandbox,
    named: Arc<Mutex<Named>>,
    /// What it is to be a fork of, if it has had no session yet.
    earlier: Option<Arc<Mutex<Named>>>,
    key: Key,
    shelf: Option<Arc<Shelf>>,
    pub place: Place,
}

impl NamedSessions {
    /// For a library. With a state folder, all of a sandbox's dispatchers have the same ones, since
    /// nothing would tell them apart after a restart.
    pub fn of_all_callers(sandbox: &Sandbox) -> Result<Arc<Self>> {
        static DURABLE: Mutex<Vec<Weak<NamedSessions>>> = Mutex::new(Vec::new());
        if sandbox.0.state.is_none() {
            return Self::open(sandbox, None);
        }
        sandbox.0.loading.run(|| {
            let living: Vec<_> = lock(&DURABLE).iter().filter_map(Weak::upgrade).collect();
            let is_its = |sessions: &Arc<Self>| sessions.sandbox.0.id == sandbox.0.id;
            if let Some(sessions) = living.into_iter().find(is_its) {
                return Ok(sessions);
            }
            let sessions = Self::open(sandbox, None)?;
            let mut all = lock(&DURABLE);
            all.retain(|other| other.strong_count() > 0);
            all.push(Arc::downgrade(&sessions));
            Ok(sessions)
        })
    }

    /// With those in the sandbox's state folder, if there is one. `owner` is its only caller.
    pub fn open(sandbox: &Sandbox, owner: Option<&str>) -> Result<Arc<Self>> {
        let folder = sandbox.0.state.as_ref();
        let disk = sandbox.policy().sessions.disk;
        let shelf = folder.map(|folder| Shelf::open(folder, owner, disk)).transpose()?;
        let mut names = Names::default();
        if let Some(shelf) = &shelf {
            for file in shelf.files(|warning| sandbox.warn(warning))? {
                let named = Named::of(Session::of_file(sandbox, shelf, &file)?);
                let caller = file.label.caller.or(owner.map(String::from));
                // Asking removes the file of one that has expired.
                named.open();
                names.all.insert((caller, file.label.name), Arc::new(Mutex::new(named)));
            }
        }
        Ok(Arc::new(Self { sandbox: sandbox.clone(), names: Mutex::new(names), shelf }))
    }

    pub fn join(&self, caller: Option<&str>, name: &str, earlier: Option<&str>) -> NamedPlace {
        let named_as = |name| lock(&self.names).get_or_add(&key(caller, name));
        let named = named_as(name);
        let place = lock(&named).line.join();
        NamedPlace {
            sandbox: self.sandbox.clone(),
            named,
            earlier: earlier.map(named_as),
            key: key(caller, name),
            shelf: self.shelf.clone(),
            place,
        }
    }

    pub fn find(self: &Arc<Self>, caller: Option<&str>, name: &str) -> Option<Session> {
        let named = lock(&self.names).all.get(&key(caller, name))?.clone();
        let session = lock(&named).open()?;
        // While it lives, the shelf stays locked, and a new dispatcher has to find these.
        Some(if self.shelf.is_some() { session.keeping_alive(self.clone()) } else { session })
    }

    pub fn find_or_start(self: &Arc<Self>, caller: Option<&str>, name: &str) -> Result<Session> {
        loop {
            self.join(caller, name, None).find_or_start(None, IfMissing::Start)?;
            if let Some(session) = self.find(caller, name) {
                return session.keep_now().map(|()| session);
            }
        }
    }

    pub fn put(&self, caller: Option<&str>, name: &str, session: Session) {
        if let Some(shelf) = &self.shelf {
            session.put_on(shelf, caller, name);
        }
        let named = lock(&self.names).get_or_add(&key(caller, name));
        let _earlier = std::mem::replace(&mut *lock(&named), Named::of(session));
    }
}

fn key(caller: Option<&str>, name: &str) -> Key {
    (caller.map(String::from), name.into())
}

impl Names {
    fn get_or_add(&mut self, key: &Key) -> Arc<Mutex<Named>> {
        if let Some(named) = self.all.get(key) {
            return named.clone();
        }
        if self.all.len() >= 2 * self.count_after_pruning + FEW_NAMES {
            self.prune();
        }
        let named = Named { has_had_one: self.ended.take(key), ..Named::default() };
        self.all.entry(key.clone()).or_insert(Arc::new(Mutex::new(named))).clone()
    }

    fn prune(&mut self) {
        self.all.retain(|key, shared| {
            let named = lock(shared);
            let is_in_use = Arc::strong_count(shared) > 1 || named.open().is_some();
            if !is_in_use && named.has_had_one {
                self.ended.add(key);
            }
            is_in_use
        });
        self.count_after_pruning = self.all.len();
    }
}

impl Named {
    fn of(session: Session) -> Self {
        let session = session.keeping_nothing_alive();
        Self { line: session.line.clone(), session: Some(session), has_had_one: true }
    }

    fn open(&self) -> Option<Session> {
        self.session.clone().filter(Session::is_open)
    }
}

impl NamedPlace {
    pub fn name(&self) -> &str {
        &self.key.1
    }

    pub fn existing(&self) -> Option<Session> {
        lock(&self.named).open()
    }

    /// Gives the session when the call's turn has come.
    pub async fn wait(
        &mut self,
        cancel: Option<&Cancel>,
        if_missing: IfMissing,
    ) -> Result<(Session, Found), Halt> {
        loop {
            match self.existing() {
                Some(session) => session.wait_in_line(&mut self.place, cancel).await?,
                None => wait_for(&self.place, cancel).await?,
            }
            let inherited = self.inherited().await?;
            match self.find_or_start(inherited, if_missing) {
                // Another session has been given this name meanwhile.
                Ok(Some((session, _))) if !session.line.has(&self.place) => {}
                Ok(Some(found)) => return Ok(found),
                Ok(None) => {
                    let why = format!("no session is named {:?}; it may have expired", self.key.1);
                    return Err(Outcome::invalid(why).into());
                }
                Err(why) if why.kind().is_about_a_session() => {
                    return Err(Outcome::invalid(why.to_string()).into());
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// The state that its first session starts with, if it goes on from another.
    async fn inherited(&self) -> Result<Option<Arc<State>>> {
        let earlier = self.earlier.as_ref().filter(|_| !lock(&self.named).has_had_one);
        let Some(earlier) = earlier.and_then(|earlier| lock(earlier).open()) else {
            return Ok(None);
        };
        match earlier.hand_on().await {
            Err(_) if !earlier.is_open() => Ok(None),
            state => state.map(Some),
        }
    }

    fn find_or_start(
        &self,
        inherited: Option<Arc<State>>,
        if_missing: IfMissing,
    ) -> Result<Option<(Session, Found)>> {
        let earlier_had_one = self.earlier.as_ref().is_some_and(|it| lock(it).has_had_one);
        let mut named = lock(&self.named);
        if let Some(session) = named.open() {
            return Ok(Some((session, Found::Open)));
        }
        let line = named.line.clone();
        let (session, found) = match (inherited, if_missing) {
            (Some(state), _) => (Session::succeeding(&self.sandbox, &state, line)?, Found::Open),
            (None, IfMissing::Refuse) => return Ok(None),
            (None, IfMissing::Start) => {
                let had_one = named.has_had_one || earlier_had_one;
                let found = if had_one { Found::Replaced } else { Found::New };
                (Session::new(&self.sandbox, line)?, found)
            }
        };
        let caller = self.key.0.as_deref();
        match &self.shelf {
            Some(shelf) => session.put_on(shelf, caller, &self.key.1),
            None => session.may_end_for_others(caller),
        }
        *named = Named::of(session.clone());
        Ok(Some((session, found)))
    }

    pub fn forget(&self) {
        let mut named = lock(&self.named);
        named.session = None;
        named.has_had_one = false;
    }
}
