//! Checked access to the guest's memory.
//!
//! - Assumes: the guest is stopped while the host is in a call.
//! - Does not trust: every address, length and count.

use wardian_vfs::Errno;

// Both as on Linux.
const MOST_BUFFERS: u32 = 1024;
pub(super) const LONGEST_PATH: u32 = 4096;
/// The most that one step of a read or write moves before the deadline is checked again.
const STEP_BYTES: u32 = 256 << 10;

pub struct GuestMemory<'a> {
    bytes: &'a mut [u8],
    /// For a journal: the addresses and lengths that this call may have written to.
    pub written: Option<Vec<(u32, u32)>>,
}

impl<'a> GuestMemory<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, written: None }
    }

    pub fn whole(&mut self) -> &mut [u8] {
        self.bytes
    }

    /// Says that only so much of the last [`bytes_mut`](Self::bytes_mut) was used.
    pub fn used_only(&mut self, length: u32) {
        if let Some(last) = self.written.as_mut().and_then(|written| written.last_mut()) {
            last.1 = last.1.min(length);
        }
    }

    pub fn bytes(&self, at: u32, length: u32) -> Result<&[u8], Errno> {
        let range = at as usize..at as usize + length as usize;
        self.bytes.get(range).ok_or(Errno::BadAddress)
    }

    pub fn bytes_mut(&mut self, at: u32, length: u32) -> Result<&mut [u8], Errno> {
        let range = at as usize..at as usize + length as usize;
        let bytes = self.bytes.get_mut(range).ok_or(Errno::BadAddress)?;
        if let Some(written) = &mut self.written {
            written.push((at, length));
        }
        Ok(bytes)
    }

    pub fn write(&mut self, at: u32, bytes: &[u8]) -> Result<(), Errno> {
        self.bytes_mut(at, bytes.len() as u32).map(|target| target.copy_from_slice(bytes))
    }

    pub fn path(&self, at: u32, length: u32) -> Result<&str, Errno> {
        if length > LONGEST_PATH {
            return Err(Errno::NameTooLong);
        }
        str::from_utf8(self.bytes(at, length)?).map_err(|_| Errno::NotUtf8)
    }

    /// Checks an array of `iovec`s, and gives them as addresses and lengths of bounded steps.
    pub fn steps(
        &self,
        at: u32,
        count: u32,
    ) -> Result<impl Iterator<Item = (u32, u32)> + use<>, Errno> {
        if count > MOST_BUFFERS {
            return Err(Errno::Invalid);
        }
        let mut buffers = Vec::new();
        let mut total = 0u32;
        for iovec in self.bytes(at, count * 8)?.as_chunks::<8>().0 {
            let both = u64::from_le_bytes(*iovec);
            let at = both as u32;
            let length = (both >> 32) as u32;
            self.bytes(at, length)?;
            total = total.checked_add(length).ok_or(Errno::Invalid)?;
            buffers.push((at, length));
        }
        Ok(buffers.into_iter().flat_map(|(at, length)| split(at, length)))
    }
}

/// Splits a range that is known to lie in memory.
pub(super) fn split(at: u32, length: u32) -> impl Iterator<Item = (u32, u32)> {
    let step = move |done| (at + done, STEP_BYTES.min(length - done));
    (0..length).step_by(STEP_BYTES as usize).map(step)
}

/// Lays out a WASI struct from its fields' offsets.
pub(super) fn structure<const SIZE: usize>(fields: &[(usize, &[u8])]) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    for (offset, field) in fields {
        bytes[*offset..][..field.len()].copy_from_slice(field);
    }
    bytes
}
