//! Reads the read-only file trees that the prelude's `pack.py` writes, in place.
//!
//! - Assumes: nothing of the pack.
//! - Does not trust: every offset and length in it. A pack of packages is a guest's output.

use std::cmp::Ordering;
use std::ops::Range;

/// Embedded, mapped or on the heap.
pub type SharedBytes = std::sync::Arc<dyn AsRef<[u8]> + Send + Sync>;

const NODE_BYTES: usize = 20;

/// A damaged pack reads as having fewer files, never out of bounds.
#[derive(Clone, Copy)]
pub struct Pack<'a>(pub &'a [u8]);

pub struct Entry<'a> {
    pub name: &'a [u8],
    pub content: Content<'a>,
}

pub enum Content<'a> {
    File(&'a [u8]),
    /// The indices of its children.
    Folder(Range<u32>),
}

impl<'a> Pack<'a> {
    pub const ROOT: u32 = 0;

    pub fn entry(self, index: u32) -> Option<Entry<'a>> {
        let node = self.0.get(index as usize * NODE_BYTES..)?.first_chunk::<NODE_BYTES>()?;
        let words = node.as_chunks::<4>().0;
        let [name_at, name_length, is_folder, start, length] =
            std::array::from_fn(|field| u32::from_le_bytes(words[field]));
        let bytes = |at: u32, length: u32| self.0.get(at as usize..)?.get(..length as usize);
        let content = match is_folder {
            0 => Content::File(bytes(start, length)?),
            _ => Content::Folder(start..start.checked_add(length)?),
        };
        Some(Entry { name: bytes(name_at, name_length)?, content })
    }

    /// What is at the end of these names.
    pub fn walk<'n>(self, names: impl IntoIterator<Item = &'n str>) -> Option<Content<'a>> {
        let mut content = self.entry(Self::ROOT)?.content;
        for name in names {
            let Content::Folder(children) = content else { return None };
            content = self.entry(self.find(children, name)?)?.content;
        }
        Some(content)
    }

    pub fn child(self, folder: u32, name: &str) -> Option<u32> {
        let Content::Folder(children) = self.entry(folder)?.content else { return None };
        self.find(children, name)
    }

    /// A folder comes before its children.
    pub fn parent(self, index: u32) -> Option<u32> {
        let holds_it = |folder: &u32| match self.entry(*folder).map(|entry| entry.content) {
            Some(Content::Folder(children)) => children.contains(&index),
            _ => false,
        };
        (Self::ROOT..index).find(holds_it)
    }

    pub fn find(self, mut children: Range<u32>, name: &str) -> Option<u32> {
        while !children.is_empty() {
            let middle = children.start.midpoint(children.end);
            match self.entry(middle)?.name.cmp(name.as_bytes()) {
                Ordering::Less => children.start = middle + 1,
                Ordering::Greater => children.end = middle,
                Ordering::Equal => return Some(middle),
            }
        }
        None
    }
}
