//! A durable session's file: a saved session, to which each call appends what it changed.
//!
//! A reader ignores what follows the last whole state, so the process may be killed at any moment.
//!
//! - Assumes: the shelf's lock keeps other processes away.
//! - Does not trust: that a write ends, and the callers' names for sessions, which name no file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::folder::{SESSION, files_in, make_private, map, remove_unfinished, write_aside};
use super::read::{Source, read_records};
use super::records::{Kind, Writer, broken, index, of_kind};
use super::write::{SAVE, Written};
use crate::base::hash::sha256_hex;
use crate::base::lock::lock_while_blocking;
use crate::base::{Error, Result};
use crate::sandbox::shared::{Sandbox, StateFolder};
use crate::sandbox::state::State;

/// A file is written anew once it has doubled, and grown by this much too.
const LEAST_WASTE: u64 = 4 << 20;
const READ: &str = "read the state folder";

/// The sessions of one caller.
pub(crate) struct Shelf {
    state: StateFolder,
    path: PathBuf,
    locked: File,
}

/// What is known of a session without loading it. It is the JSON in each `End` record. The file's
/// own time of change is that of its last use.
#[derive(Serialize, Deserialize)]
pub(crate) struct Label {
    pub id: String,
    pub name: String,
    /// Moved on by the time that it has spent suspended.
    pub opened: SystemTime,
    pub suspended: Option<SystemTime>,
}

pub(crate) struct Log {
    pub name: String,
    shelf: Arc<Shelf>,
    path: PathBuf,
    /// `None` if the next write must be a whole one.
    end: Mutex<Option<End>>,
    is_removed: Mutex<bool>,
}

pub(crate) struct End {
    written: Written,
    length: u64,
    /// When the file was last written whole, or read.
    first_length: u64,
}

/// The right to read or write the file.
pub(crate) struct Turn<'a> {
    log: &'a Log,
    end: MutexGuard<'a, Option<End>>,
}

impl Shelf {
    pub fn open(state: &StateFolder, caller: &str) -> Result<Arc<Self>> {
        let path = state.sessions_folder().join(&sha256_hex(caller)[..32]);
        let locked =
            make_private(&path).and_then(|()| File::open(&path)).map_err(Error::io(READ))?;
        locked.try_lock().map_err(|why| match why {
            fs::TryLockError::Error(cause) => Error::io("lock the state folder")(cause),
            fs::TryLockError::WouldBlock => Error::Config(format!(
                "another process is using the sessions of {caller:?} in {}",
                state.0.display()
            )),
        })?;
        remove_unfinished(&path).map_err(Error::io(READ))?;
        Ok(Arc::new(Self { state: state.clone(), path, locked }))
    }

    /// Each with the time of its last use. A file that cannot be read stays, and `warn` hears why.
    pub fn sessions(
        self: &Arc<Self>,
        warn: impl Fn(&str),
    ) -> Result<Vec<(Log, Label, SystemTime)>> {
        let describe = |path: &Path| {
            let (file, used) = (map(path), path.metadata().and_then(|found| found.modified()));
            let (file, used) = (file.map_err(Error::io(READ))?, used.map_err(Error::io(READ))?);
            let label =
                index(&file)?.0.last().map(|end| end.unpack()).transpose()?.unwrap_or_default();
            let label: Label =
                serde_json::from_slice(&label).map_err(|_| broken("its label is bad"))?;
            Ok((self.log_at(path.into(), &label.name), label, used))
        };
        let mut files = files_in(&self.path).map_err(Error::io(READ))?;
        files.retain(|path| path.extension() == Some(SESSION.as_ref()));
        let warn =
            |path: &Path, why: &Error| warn(&format!("{} is left out: {why}", path.display()));
        Ok(files
            .iter()
            .filter_map(|path| describe(path).inspect_err(|why| warn(path, why)).ok())
            .collect())
    }

    pub fn new_log(self: &Arc<Self>, id: &str, name: &str) -> Log {
        self.log_at(self.path.join(id).with_extension(SESSION), name)
    }

    fn log_at(self: &Arc<Self>, path: PathBuf, name: &str) -> Log {
        let (end, is_removed) = Default::default();
        Log { name: name.into(), shelf: self.clone(), path, end, is_removed }
    }
}

impl Log {
    pub fn turn(&self) -> Turn<'_> {
        Turn { log: self, end: lock_while_blocking(&self.end) }
    }

    /// For good, even if a write is under way.
    pub fn remove(&self) {
        let mut is_removed = lock_while_blocking(&self.is_removed);
        *is_removed = true;
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::error!(%error, "cannot remove a session that has ended");
            }
            _ => {}
        }
    }

    pub fn note_use(&self) {
        let _ = File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now()));
    }
}

impl Turn<'_> {
    pub fn read(&mut self, sandbox: &Sandbox) -> Result<State> {
        let file = map(&self.log.path).map_err(Error::io(READ))?;
        let (records, length) = index(&file)?;
        let state = read_records(sandbox, &records, Source::Folder)?;
        let files = of_kind(&records, Kind::File).map(|record| record.key).collect();
        let written = Written { pages_version: state.pages.version, files };
        // A session that often leaves memory must still be written anew in the end.
        let first_length = (length as u64).min(state.bytes());
        *self.end = Some(End { written, length: length as u64, first_length });
        Ok(state)
    }

    pub fn write(&mut self, sandbox: &Sandbox, state: &State, label: &Label) -> Result<()> {
        self.log.shelf.state.keep_guest(&state.interpreter)?;
        let is_worth_it = |end: &End| end.length < 2 * end.first_length + LEAST_WASTE;
        let end =
            self.end.take().filter(|end| end.written.leads_to(&state.pages) && is_worth_it(end));
        let written = serde_json::to_vec(label).map_err(io::Error::from).and_then(|label| {
            let append = |written: &mut Written, to: &mut Writer<&mut BufWriter<&File>>| {
                written.append(to, state, sandbox.policy(), &label)
            };
            match end {
                Some(end) => self.log.append(end, append),
                None => self.log.replace(state, append),
            }
        });
        *self.end = Some(written.map_err(Error::io(SAVE))?);
        Ok(())
    }
}

impl Log {
    fn append(
        &self,
        mut end: End,
        write: impl Fn(&mut Written, &mut Writer<&mut BufWriter<&File>>) -> io::Result<()>,
    ) -> io::Result<End> {
        let mut file = &File::options().write(true).open(&self.path)?;
        file.set_len(end.length)?;
        file.seek(SeekFrom::End(0))?;
        let mut to = BufWriter::new(file);
        let written = write(&mut end.written, &mut Writer(&mut to))
            .and_then(|()| to.into_inner()?.sync_data());
        written.inspect_err(|_| _ = file.set_len(end.length))?;
        Ok(End { length: file.stream_position()?, ..end })
    }

    fn replace(
        &self,
        state: &State,
        write: impl Fn(&mut Written, &mut Writer<&mut BufWriter<&File>>) -> io::Result<()>,
    ) -> io::Result<End> {
        let mut written = Written::default();
        let file = write_aside(&self.shelf.path, |to| {
            write(&mut written, &mut state.interpreter.start_file(to, false)?)
        })?;
        let length = file.as_file().metadata()?.len();
        let is_removed = lock_while_blocking(&self.is_removed);
        if !*is_removed {
            file.persist(&self.path)?;
        }
        drop(is_removed);
        self.shelf.locked.sync_all().map(|()| End { written, length, first_length: length })
    }
}
