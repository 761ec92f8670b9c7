//! A durable session's file: a saved session, to which each call appends what it changed.
//!
//! A reader goes by the last whole state, so the process or the power may fail at any moment.
//!
//! - Assumes: the shelf's lease keeps other processes away, which each write checks.
//! - Does not trust: that a write ends, and the callers' names for sessions, which name no file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use super::folder::{SESSION, map, write_aside};
use super::read::{Source, read_records};
use super::shelf::{Label, READ, SessionFile, Shelf};
use super::write::{SAVE, Written};
use crate::sandbox::shared::Sandbox;
use crate::sandbox::state::State;
use wardian_base::budget::Share;
use wardian_base::lock::{lock, lock_while_blocking};
use wardian_base::{Error, ErrorKind, Result};
use wardian_run::records::{SectionKind, Writer, has_an_end, last_whole_state, of_kind};

/// A file is written anew once it has doubled, and grown by this much too. Waste counts against
/// the bound on the disk, where it could end other sessions.
const LEAST_WASTE: u64 = 256 << 10;
/// The extension of a file as it was found, if states at its end could not be read.
const DAMAGED: &str = "damaged";
const WENT_BACK: &str = "this session's file was damaged, so its variables and files are as they \
                         were after an earlier call";

pub(crate) struct Log {
    pub name: String,
    pub caller: Option<String>,
    shelf: Arc<Shelf>,
    path: PathBuf,
    /// `None` if the next write must be a whole one.
    end: Mutex<Option<End>>,
    is_removed: Mutex<bool>,
    /// The file's length as this process found it or left it, against the bound on the disk.
    length: Mutex<Option<Share>>,
}

#[derive(Clone)]
pub(crate) struct End {
    written: Written,
    /// Of its whole states.
    length: u64,
    /// When the file was last written whole, or read.
    first_length: u64,
}

/// The right to read or write the file.
pub(crate) struct LockedLog<'a> {
    log: &'a Log,
    end: MutexGuard<'a, Option<End>>,
}

/// What one write adds.
struct Entry<'a> {
    sandbox: &'a Sandbox,
    state: &'a State,
    label: Vec<u8>,
}

impl Log {
    /// It has no file until its first write.
    pub fn new(shelf: &Arc<Shelf>, id: &str, caller: Option<&str>, name: &str) -> Self {
        Self {
            name: name.into(),
            caller: caller.map(String::from),
            shelf: shelf.clone(),
            path: shelf.path.join(id).with_extension(SESSION),
            end: Mutex::default(),
            is_removed: Mutex::default(),
            length: Mutex::default(),
        }
    }

    pub fn of_file(shelf: &Arc<Shelf>, found: &SessionFile) -> Self {
        let Label { id, caller, name, .. } = &found.label;
        let log =
            Self { path: found.path.clone(), ..Self::new(shelf, id, caller.as_deref(), name) };
        log.note_length(found.length);
        log
    }

    pub fn turn(&self) -> LockedLog<'_> {
        LockedLog { log: self, end: lock_while_blocking(&self.end) }
    }

    /// Fails in a process that may not change the file.
    pub fn check(&self) -> Result<()> {
        self.shelf.lease.check()
    }

    /// For good, even if a write is under way.
    pub fn remove(&self) {
        if self.check().is_err() {
            return;
        }
        let mut is_removed = lock_while_blocking(&self.is_removed);
        *is_removed = true;
        *lock(&self.length) = None;
        for path in [&self.path, &self.path.with_extension(DAMAGED)] {
            match fs::remove_file(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    tracing::error!(%error, "cannot remove a session that has ended");
                }
                _ => {}
            }
        }
    }

    /// So that no power cut brings the file back.
    pub fn sync_removal(&self) {
        if let Err(error) = self.shelf.sync() {
            tracing::error!(%error, "cannot sync the removal of a session");
        }
    }

    pub fn note_use(&self) {
        let _ = File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub fn known_length(&self) -> u64 {
        lock(&self.length).as_ref().map_or(0, Share::amount)
    }

    fn note_length(&self, length: u64) {
        let is_removed = lock_while_blocking(&self.is_removed);
        *lock(&self.length) = (!*is_removed).then(|| self.shelf.count(length));
    }

    /// Whether the file is still there. Nothing is cut or replaced that another process has written.
    fn is_as_it_was_left(&self) -> io::Result<bool> {
        match self.path.metadata() {
            Ok(found) if found.len() == self.known_length() => Ok(true),
            Ok(_) => Err(io::Error::other("another process has written to its file")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl LockedLog<'_> {
    pub fn read(&mut self, sandbox: &Sandbox) -> Result<State> {
        let path = &self.log.path;
        let file = map(path).map_err(Error::io(READ))?;
        let (records, length) = last_whole_state(&file)?;
        let mut state = read_records(sandbox, &records, Source::Folder)?;
        self.log.note_length(file.len() as u64);
        let files = of_kind(&records, SectionKind::File).map(|record| record.key).collect();
        let written = Written { pages_version: state.pages.version, files };
        // A session that often leaves memory must still be written anew in the end.
        *self.end = Some(End { written, length: length as u64, first_length: length as u64 });
        // A write that was cut off has no end. With one, a call that was answered may be lost.
        if has_an_end(&file[length..]) {
            let _ = fs::hard_link(path, path.with_extension(DAMAGED));
            *self.end = None;
            state.warnings.push(WENT_BACK.into());
            sandbox.warn(&format!("{} is damaged, and opens at an earlier call", path.display()));
        }
        Ok(state)
    }

    /// After an error the file is as it was, and a later write can add to it.
    pub fn write(&mut self, sandbox: &Sandbox, state: &State, label: &Label) -> Result<()> {
        let log = self.log;
        log.check()?;
        log.shelf.state.keep_guest(&state.interpreter)?;
        let is_there = log.is_as_it_was_left().map_err(Error::io(SAVE))?;
        let label = serde_json::to_vec(label).map_err(|why| Error::io(SAVE)(why.into()))?;
        let entry = Entry { sandbox, state, label };
        let end = self.end.clone().filter(|end| is_there && end.written.leads_to(&state.pages));
        let written = match end {
            None => log.replace(&entry),
            Some(end) if end.length < 2 * end.first_length.min(state.bytes()) + LEAST_WASTE => {
                match log.append(end, &entry) {
                    // Without its earlier states it may fit.
                    Err(full) if full.kind() == ErrorKind::SessionLimit => log.replace(&entry),
                    appended => appended,
                }
            }
            // The disk may have room for the changes, and not for a second copy.
            Some(end) => log.replace(&entry).or_else(|_| log.append(end, &entry)),
        };
        *self.end = Some(written?);
        Ok(())
    }
}

impl Entry<'_> {
    fn write(&self, written: &mut Written, to: &mut Writer<impl io::Write>) -> io::Result<()> {
        written.append(to, self.state, self.sandbox.policy(), &self.label)
    }
}

impl Log {
    fn append(&self, mut end: End, entry: &Entry<'_>) -> Result<End> {
        let file = File::options().write(true).open(&self.path).map_err(Error::io(SAVE))?;
        let mut add = || {
            file.set_len(end.length)?;
            let mut to = BufWriter::new(&file);
            to.seek(SeekFrom::End(0))?;
            entry.write(&mut end.written, &mut Writer(&mut to))?;
            to.into_inner()?.stream_position()
        };
        let added = add().map_err(Error::io(SAVE)).and_then(|length| {
            self.shelf.make_room(&self.caller, self.known_length(), length)?;
            file.sync_data().map(|()| length).map_err(Error::io(SAVE))
        });
        if added.is_err() {
            let _ = file.set_len(end.length);
        }
        self.note_length(file.metadata().map_err(Error::io(SAVE))?.len());
        Ok(End { length: added?, ..end })
    }

    fn replace(&self, entry: &Entry<'_>) -> Result<End> {
        let mut written = Written::default();
        let file = write_aside(&self.shelf.path, |to| {
            entry.write(&mut written, &mut entry.state.interpreter.start_file(to, false)?)
        });
        let file = file.map_err(Error::io(SAVE))?;
        let length = file.as_file().metadata().map_err(Error::io(SAVE))?.len();
        self.shelf.make_room(&self.caller, self.known_length(), length)?;
        let is_removed = lock_while_blocking(&self.is_removed);
        if !*is_removed {
            file.persist(&self.path).map_err(|failed| Error::io(SAVE)(failed.error))?;
        }
        drop(is_removed);
        self.note_length(length);
        self.shelf.sync().map_err(Error::io(SAVE))?;
        Ok(End { written, length, first_length: length })
    }
}
