//! Operations on a file's bytes, within the quota on size.
//!
//! - Assumes: no one else changes the files on the disk.
//! - Does not trust: offsets and sizes. A hole counts like any other bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::store::{Blob, Store};
use super::{Inode, InodeId, InodeKind, Timestamp, Workspace};
use crate::fault::{Errno, Fault};
use wardian_base::workers::sized_step;

impl Workspace {
    pub fn read_at(&mut self, id: InodeId, buffer: &mut [u8], offset: u64) -> Result<usize, Fault> {
        let Some(InodeKind::File { size, blob }) = self.inodes.get(&id).map(|inode| &inode.kind)
        else {
            return Err(Errno::IsFolder.into());
        };
        let count = size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if let Some(blob) = blob.as_ref().filter(|_| count > 0) {
            self.store.file(blob)?.read_exact_at(&mut buffer[..count], offset)?;
        }
        Ok(count)
    }

    pub fn write_at(
        &mut self,
        id: InodeId,
        bytes: &[u8],
        offset: u64,
        now: Timestamp,
    ) -> Result<(), Fault> {
        if !bytes.is_empty() {
            let end = offset.checked_add(bytes.len() as u64).ok_or(Errno::NoSpace)?;
            let size = self.metadata(id)?.size.max(end);
            self.change(id, size, now, |file| file.write_all_at(bytes, offset))?;
        }
        Ok(())
    }

    pub fn set_size(&mut self, id: InodeId, size: u64, now: Timestamp) -> Result<(), Fault> {
        self.change(id, size, now, |file| file.set_len(size))
    }

    /// The bytes that the quota allows, and those in use.
    pub fn space(&self) -> (u64, u64) {
        (if self.quota.enabled { self.quota.bytes } else { 0 }, self.bytes)
    }

    /// So that an idle session holds no descriptor.
    pub fn close_handles(&mut self) {
        self.store.close_handles();
    }

    /// Charges the quota for `new_size`, and lets `write` bring the file to that size.
    fn change(
        &mut self,
        id: InodeId,
        new_size: u64,
        now: Timestamp,
        write: impl FnOnce(&File) -> io::Result<()>,
    ) -> Result<(), Fault> {
        let inodes = Arc::make_mut(&mut self.inodes);
        let Some(Inode { kind: InodeKind::File { size, blob }, names, .. }) = inodes.get_mut(&id)
        else {
            return Err(Errno::IsFolder.into());
        };
        let copies = u64::from(*names).max(1);
        let others = self.bytes - *size * copies;
        if new_size > (self.quota.bytes - others) / copies {
            return Err(Errno::NoSpace.into());
        }
        if new_size == 0 {
            if let Some(blob) = blob.take() {
                self.store.discard(blob);
            }
        } else {
            let own = make_exclusive(&mut self.store, blob, new_size)?;
            write(self.store.file(own)?)?;
        }
        *size = new_size;
        self.bytes = others + new_size * copies;
        Ok(self.mark_changed(id, now)?)
    }
}

fn make_exclusive<'a>(
    store: &mut Store,
    slot: &'a mut Option<Arc<Blob>>,
    bytes_to_keep: u64,
) -> io::Result<&'a Blob> {
    let own = match slot {
        Some(own) if Store::is_exclusive(own) => own.clone(),
        // The slot keeps the shared one until the copy is whole.
        Some(shared) => {
            let mut original = store.file(shared)?.try_clone()?;
            store.discard(shared.clone());
            original.rewind()?;
            let copy = store.create(None)?;
            let mut target = store.file(&copy)?;
            sized_step(bytes_to_keep, || io::copy(&mut original.take(bytes_to_keep), &mut target))?;
            copy
        }
        None => store.create(None)?,
    };
    Ok(slot.insert(own))
}
