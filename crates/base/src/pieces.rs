//! A file that was too large for one package, and came as `NAME`, `NAME.2`, `NAME.3` and so on.
//!
//! - Assumes: whoever reads the whole notices if its end is missing.
//! - Does not trust: the pieces' sizes.

use std::fs::File;
use std::io;

use memmap2::{Mmap, MmapOptions};
use rustix::mm::{MapFlags, ProtFlags, mmap};

/// Each piece but the last is a multiple of this, which is the largest size of a page.
const UNIT: usize = 64 << 10;

/// What `find` gives for each piece's name, up to the first that is missing.
pub fn gather<T>(name: &str, find: impl Fn(&str) -> Option<T>) -> Vec<T> {
    let later = (2..).map(|number| format!("{name}.{number}"));
    std::iter::once(name.to_owned()).chain(later).map_while(|name| find(&name)).collect()
}

/// Maps them end to end, so that nothing is copied.
///
/// # Safety
///
/// As for any mapping, the files must not change while it lasts.
pub unsafe fn map(pieces: &[File]) -> io::Result<Mmap> {
    let length_of = |piece: &File| Ok(piece.metadata()?.len() as usize);
    let lengths = pieces.iter().map(length_of).collect::<io::Result<Vec<_>>>()?;
    if !lengths.iter().rev().skip(1).all(|length| length.is_multiple_of(UNIT)) {
        return Err(io::Error::other("one of its pieces is cut short"));
    }
    let mut whole = MmapOptions::new().len(lengths.iter().sum()).no_reserve_swap().map_anon()?;
    let mut offset = 0;
    for (piece, length) in pieces.iter().zip(lengths).filter(|(_, length)| *length > 0) {
        let place = whole[offset..offset + length].as_mut_ptr().cast();
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        // SAFETY: The place starts a page, and lies within `whole`, which nothing else refers to.
        unsafe { mmap(place, length, ProtFlags::READ, flags, piece, 0) }?;
        offset += length;
    }
    whole.make_read_only()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn mapped(contents: &[&[u8]]) -> io::Result<Mmap> {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in ["f", "f.2", "f.3", "f.5"].iter().zip(contents) {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let pieces = gather("f", |name| File::open(folder.path().join(name)).ok());
        // SAFETY: Nothing else knows of these files.
        unsafe { map(&pieces) }
    }

    #[test]
    fn pieces_read_as_one_file_up_to_the_first_that_is_missing() {
        let pieces: [&[u8]; 4] = [&[1; UNIT], &[2; 2 * UNIT], b"end", b"stray"];
        assert!(*mapped(&pieces).unwrap() == pieces[..3].concat());
        assert_eq!(*mapped(&[b"whole"]).unwrap(), *b"whole");
        assert_eq!(mapped(&[b""]).unwrap().len(), 0);
    }

    #[test]
    fn a_piece_that_is_cut_short_is_refused() {
        let error = mapped(&[&[1; UNIT - 1], b"end"]).unwrap_err();
        assert_eq!(error.to_string(), "one of its pieces is cut short");
    }
}
