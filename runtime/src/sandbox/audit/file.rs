//! The sink that appends to a file.
//!
//! - Assumes: other writers take the file's lock too.
//! - Does not trust: that the last of them finished its line.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::AuditSink;
use super::record::Record;
use wardian_base::{Error, ErrorKind, Result};

/// Appends one JSON line per record to a file, which any number of processes may share.
///
/// The file is opened for each record, so it can be rotated by renaming it. A written record
/// survives the death of the process; it is not synced against a loss of power.
#[derive(Clone, Debug)]
pub struct AuditFile {
    path: PathBuf,
}

impl AuditFile {
    /// Creates the file, readable by this user alone, unless it exists.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let opened = std::path::absolute(&path).map(|path| Self { path });
        let checked = opened.and_then(|log| log.check().map(|()| log));
        checked.map_err(|cause| {
            let message =
                format!("cannot write the audit log {}: {cause}", path.as_ref().display());
            Error::new(ErrorKind::Audit, message)
        })
    }

    fn file(&self) -> io::Result<File> {
        OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&self.path)
    }
}

impl AuditSink for AuditFile {
    fn write(&self, record: &Record) -> io::Result<()> {
        let mut file = self.file()?;
        file.lock()?;
        let mut last = [b'\n'];
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        // A writer that died in the middle of a line must not spoil this one.
        let mut line = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
        serde_json::to_writer(&mut line, record)?;
        line.push(b'\n');
        let written = file.write_all(&line);
        // Closing would not do, if another thread has forked a child that holds the descriptor.
        file.unlock().and(written)
    }

    fn check(&self) -> io::Result<()> {
        let mut file = self.file()?;
        // A device that takes nothing refuses even this.
        file.write(&[]).map(drop)?;
        let space = rustix::fs::fstatvfs(&file)?;
        let is_full = space.f_blocks > 0 && space.f_bfree == 0;
        if is_full { Err(rustix::io::Errno::NOSPC.into()) } else { Ok(()) }
    }
}
