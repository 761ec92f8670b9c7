//! Keeps a shelf to one process, also where a lock does not reach all who use the folder, as under
//! gVisor or on some network file systems.
//!
//! Beside taking the lock, its holder writes its name into the file, and touches that every second.
//! A newcomer that finds a name waits to see whether its holder is alive.
//!
//! - Assumes: all users of the folder see each other's writes within a few seconds.
//! - Does not trust: the lock, and other machines' clocks to the minute.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use wardian_base::executor::{background, spawn_blocking};
use wardian_base::{Error, Result, fork, system};
use wardian_run::random_id;

const BETWEEN_TOUCHES: Duration = Duration::from_secs(1);
/// A holder that has not touched the file for so long is taken to be gone.
const SILENCE: Duration = Duration::from_secs(5);
/// So old a time is beyond any difference between clocks, and needs no watching.
const LONG_AGO: Duration = Duration::from_secs(600);
/// An earlier holder in this process may still be finishing a write.
const TIME_TO_LET_GO: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(20);
const LOCK: &str = "lock the state folder";

#[derive(PartialEq, Serialize, Deserialize)]
struct Holder {
    token: String,
    process: u32,
    process_space: Option<String>,
}

pub(super) struct Lease {
    path: PathBuf,
    locked: File,
    holder: Holder,
    generation: u64,
}

impl Holder {
    fn in_file(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn is_near(&self) -> bool {
        self.process_space.is_some() && self.process_space == system::process_space()
    }

    fn is_known_to_be_gone(&self) -> bool {
        let process = Pid::from_raw(self.process.cast_signed().max(0));
        let is_gone = |process| test_kill_process(process) == Err(rustix::io::Errno::SRCH);
        self.is_near() && process.is_some_and(is_gone)
    }
}

impl Lease {
    /// `None` if another has it.
    pub fn take(path: PathBuf) -> Result<Option<Arc<Self>>> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false).mode(0o600);
        let mut locked = options.open(&path).map_err(Error::io(LOCK))?;
        let is_free = lock(&locked, &path).and_then(|has_it| Ok(has_it && is_abandoned(&path)?));
        if !is_free.map_err(Error::io(LOCK))? {
            return Ok(None);
        }
        let holder = Holder {
            token: random_id(16)?,
            process: std::process::id(),
            process_space: system::process_space(),
        };
        sign(&mut locked, &holder).map_err(Error::io(LOCK))?;
        let lease = Arc::new(Self { path, locked, holder, generation: fork::generation() });
        let runtime = background().map_err(Error::io("start the timer thread"))?;
        runtime.spawn(keep_touching(Arc::downgrade(&lease)));
        Ok(Some(lease))
    }

    /// Goes before each change to the shelf. A holder that stood still for long may have lost it.
    pub fn check(&self) -> Result<()> {
        if self.generation != fork::generation() {
            return Err(fork::refusal("the state folder's sessions belong to its parent"));
        }
        let taken_over = || io::Error::other("another process has taken it over");
        match fs::read(&self.path).map(|text| serde_json::from_slice::<Holder>(&text)) {
            Ok(Ok(holder)) if holder == self.holder => Ok(()),
            Ok(_) => Err(Error::io("use the state folder")(taken_over())),
            Err(cause) => Err(Error::io("use the state folder")(cause)),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.check().is_ok() {
            // Spaces keep its block, so that the next holder can sign on a full disk.
            let _ = std::os::unix::fs::FileExt::write_all_at(&self.locked, b" ", 0);
            let _ = self.locked.set_len(1);
            // A forked child has the descriptor too.
            let _ = self.locked.unlock();
        }
    }
}

fn sign(file: &mut File, holder: &Holder) -> io::Result<()> {
    let text = serde_json::to_vec(holder)?;
    file.write_all(&text)?;
    file.set_len(text.len() as u64)?;
    file.sync_data()
}

fn lock(file: &File, path: &Path) -> io::Result<bool> {
    let is_ours = |holder: Holder| holder.is_near() && holder.process == std::process::id();
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Err(TryLockError::WouldBlock) => {}
        }
        if started.elapsed() > TIME_TO_LET_GO || !Holder::in_file(path).is_none_or(is_ours) {
            return Ok(false);
        }
        std::thread::sleep(PAUSE);
    }
}

fn is_abandoned(path: &Path) -> io::Result<bool> {
    // Opening it anew makes a network file system ask its server.
    let touched = || File::open(path)?.metadata()?.modified();
    let first = touched()?;
    let started = Instant::now();
    if first.elapsed().is_ok_and(|age| age > LONG_AGO) {
        return Ok(true);
    }
    while started.elapsed() < SILENCE {
        if Holder::in_file(path).is_none_or(|holder| holder.is_known_to_be_gone()) {
            return Ok(true);
        }
        if touched()? != first {
            return Ok(false);
        }
        std::thread::sleep(PAUSE);
    }
    Ok(true)
}

async fn keep_touching(lease: Weak<Lease>) {
    while lease.strong_count() > 0 {
        tokio::time::sleep(BETWEEN_TOUCHES).await;
        let own = lease.clone();
        let touch = move || {
            let lease = own.upgrade().filter(|lease| lease.check().is_ok())?;
            lease.locked.set_modified(SystemTime::now()).ok()
        };
        if let Ok(touching) = spawn_blocking(touch) {
            let _ = touching.await;
        }
    }
}
