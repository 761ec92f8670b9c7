//! The durable sessions that one process has to itself, and the bound on their files.
//!
//! - Assumes: the lease keeps other processes away.
//! - Does not trust: that a file is whole, and that sessions are ever closed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::folder::{SESSION, files_in, make_private, map, remove_unfinished};
use super::lease::Lease;
use crate::sandbox::shared::StateFolder;
use wardian_base::budget::{Budget, Share};
use wardian_base::hash::sha256_hex;
use wardian_base::lock::lock;
use wardian_base::units::format_size;
use wardian_base::{Error, ErrorKind, Result};
use wardian_data::policy::Expiry;
use wardian_run::records::{SectionKind, broken, index_to_the_damage};

pub(super) const READ: &str = "read the state folder";
/// No caller's name has a NUL in it.
const OF_THE_LIBRARIES: &str = "\0libraries";

pub(crate) struct Shelf {
    pub(super) state: StateFolder,
    pub(super) path: PathBuf,
    pub(super) lease: Arc<Lease>,
    folder: File,
    disk: Budget,
    sessions: Mutex<Vec<Weak<dyn Stored>>>,
}

/// A session, as its shelf sees it.
pub(crate) trait Stored: Send + Sync {
    /// `None` once it has ended.
    fn holding(&self) -> Option<Holding>;

    fn give_up_its_file(&self);
}

pub(crate) struct Holding {
    pub is_superseded: bool,
    pub caller: Option<String>,
    pub bytes: u64,
    /// Its last use. `None` unless it may end now to make room.
    pub spare_since: Option<Instant>,
}

/// What one caller has on a shelf.
#[derive(Default)]
struct Hoard {
    bytes: u64,
    /// With each one's last use and size, the longest idle last.
    spare: Vec<(Instant, u64, Arc<dyn Stored>)>,
}

/// What is known of a session without loading it. It is the JSON in each `End` record. The file's
/// own time of change is that of its last use.
#[derive(Serialize, Deserialize)]
pub(crate) struct Label {
    pub id: String,
    pub name: String,
    /// Absent if it is the shelf's own.
    #[serde(default)]
    pub caller: Option<String>,
    /// Moved on by the time that it has spent suspended.
    pub opened: SystemTime,
    pub suspended: Option<SystemTime>,
    #[serde(default)]
    pub expiry: Option<Expiry>,
}

/// A session's file, as it was found.
pub(crate) struct SessionFile {
    pub label: Label,
    pub last_used: SystemTime,
    pub(super) path: PathBuf,
    pub(super) length: u64,
}

impl Shelf {
    /// That of a server's or a command's one caller, or else the one for all callers of a library.
    pub fn open(state: &StateFolder, caller: Option<&str>, disk: u64) -> Result<Arc<Self>> {
        let name = &sha256_hex(caller.unwrap_or(OF_THE_LIBRARIES))[..32];
        let in_use = || {
            let whose = caller.map_or_else(|| "a dispatcher".into(), |name| format!("{name:?}"));
            let folder = state.0.display();
            Error::config(format!("another process is using the sessions of {whose} in {folder}"))
        };
        let lease = Lease::take(state.locks_folder().join(name))?.ok_or_else(in_use)?;
        let path = state.sessions_folder().join(name);
        let folder =
            make_private(&path).and_then(|()| File::open(&path)).map_err(Error::io(READ))?;
        // An earlier release that is still running has locked only this.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err(in_use());
        }
        remove_unfinished(&path).map_err(Error::io(READ))?;
        let state = state.clone();
        let disk = Budget::new(disk);
        Ok(Arc::new(Self { state, path, lease, folder, disk, sessions: Mutex::default() }))
    }

    /// In the order of their last use. A file that cannot be read stays, and `warn` hears why.
    pub fn files(&self, warn: impl Fn(&str)) -> Result<Vec<SessionFile>> {
        let mut found = Vec::new();
        for path in files_in(&self.path).map_err(Error::io(READ))? {
            if path.extension() != Some(SESSION.as_ref()) {
                continue;
            }
            match describe(&path) {
                Ok(file) => found.push(file),
                Err(why) => warn(&format!("{} is left out: {why}", path.display())),
            }
        }
        found.sort_by_key(|file| file.last_used);
        Ok(found)
    }

    pub fn add(&self, session: Weak<dyn Stored>) {
        let mut all = lock(&self.sessions);
        if all.len() == all.capacity() {
            all.retain(|session| session.strong_count() > 0);
        }
        all.push(session);
    }

    /// Makes new names and removals last.
    pub(super) fn sync(&self) -> io::Result<()> {
        self.folder.sync_all()
    }

    /// For a file that is there already.
    pub(super) fn count(&self, length: u64) -> Share {
        self.disk.overdraw(length)
    }

    /// Room for a file to have `length`, in place of `held`. Only a modest one can make others end.
    pub(super) fn make_room(&self, caller: &Option<String>, held: u64, length: u64) -> Result<()> {
        let limit = self.disk.limit();
        let needed = || self.disk.used().saturating_sub(held) + length;
        if length > held && needed() > limit {
            self.end_superseded_ones(|| needed() + self.disk.modest_share() > limit);
        }
        if length > held && needed() > limit && length <= self.disk.modest_share() {
            // Some more, so that the next call need not look through them all again.
            self.end_idle_ones(caller, || needed() + self.disk.modest_share() > limit);
        }
        if length > held && needed() > limit {
            let message = format!(
                "the stored sessions together would take more than {}; close some, or raise \
                 sessions.disk in the policy",
                format_size(limit)
            );
            return Err(Error::new(ErrorKind::SessionLimit, message));
        }
        Ok(())
    }

    /// The longest idle first.
    fn end_superseded_ones(&self, is_short: impl Fn() -> bool) {
        let all: Vec<_> = lock(&self.sessions).iter().filter_map(Weak::upgrade).collect();
        let dated = |session: Arc<dyn Stored>| {
            let holding = session.holding().filter(|holding| holding.is_superseded)?;
            Some((holding.spare_since?, session))
        };
        let mut superseded: Vec<_> = all.into_iter().filter_map(dated).collect();
        superseded.sort_by_key(|(since, _)| *since);
        for (_, session) in superseded {
            if is_short() {
                session.give_up_its_file();
            }
        }
    }

    /// The longest idle of whoever has the most, and none of a caller who has less than `asker`.
    fn end_idle_ones(&self, asker: &Option<String>, is_short: impl Fn() -> bool) {
        let mut hoards = self.hoards();
        while is_short() {
            let least = hoards.get(asker).map_or(0, |own| own.bytes);
            let can_give = |hoard: &&mut Hoard| hoard.bytes >= least && !hoard.spare.is_empty();
            let largest = hoards.values_mut().filter(can_give).max_by_key(|hoard| hoard.bytes);
            let Some(hoard) = largest else { return };
            if let Some((_, bytes, session)) = hoard.spare.pop() {
                hoard.bytes -= bytes;
                session.give_up_its_file();
            }
        }
    }

    fn hoards(&self) -> HashMap<Option<String>, Hoard> {
        let all: Vec<_> = lock(&self.sessions).iter().filter_map(Weak::upgrade).collect();
        let mut hoards = HashMap::<_, Hoard>::new();
        for session in all {
            let Some(Holding { caller, bytes, spare_since, .. }) = session.holding() else {
                continue;
            };
            let hoard = hoards.entry(caller).or_default();
            hoard.bytes += bytes;
            hoard.spare.extend(spare_since.map(|since| (since, bytes, session)));
        }
        for hoard in hoards.values_mut() {
            hoard.spare.sort_by_key(|(since, ..)| Reverse(*since));
        }
        hoards
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        // A forked child has the descriptor too, and the next holder comes once the lease is gone.
        if self.lease.check().is_ok() {
            let _ = self.folder.unlock();
        }
    }
}

fn describe(path: &Path) -> Result<SessionFile> {
    let file = map(path).map_err(Error::io(READ))?;
    let last_used = path.metadata().and_then(|found| found.modified()).map_err(Error::io(READ))?;
    let records = index_to_the_damage(&file)?;
    let ends = records.iter().rev().filter(|record| record.kind == SectionKind::End);
    let label = ends.filter_map(|end| serde_json::from_slice(&end.unpack().ok()?).ok()).next();
    let label = label.ok_or_else(|| broken("it has no whole state"))?;
    Ok(SessionFile { label, last_used, path: path.into(), length: file.len() as u64 })
}
