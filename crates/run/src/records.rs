//! The records that a saved session is a series of.
//!
//! - Assumes: the caller bounds what it unpacks, by the lengths that it is told here.
//! - Does not trust: every length and checksum.

use std::io::{self, Write};

use wardian_base::{Error, Result, headroom};
use wardian_vfs::damaged;

const MAGIC: &[u8; 16] = b"wardian session\n";
const VERSION: u32 = 1;
const START_BYTES: usize = MAGIC.len() + 4;
const HEADER_BYTES: usize = 28;
/// Longer content goes in several records of the same kind and key.
pub const PIECE: usize = 1 << 20;
/// A chunk's pages, and the map of which they are.
const LONGEST_RECORD: usize = PIECE + 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SectionKind {
    Manifest = 1,
    Module,
    Library,
    Memory,
    Packages,
    Pages,
    File,
    Attachment,
    Description,
    End,
}

const KINDS: [SectionKind; 10] = {
    use SectionKind::*;
    [Manifest, Module, Library, Memory, Packages, Pages, File, Attachment, Description, End]
};

pub fn broken(how: &str) -> Error {
    Error::load(damaged(how))
}

pub struct Writer<W>(pub W);

impl<W: Write> Writer<W> {
    pub fn start(mut to: W) -> io::Result<Self> {
        to.write_all(&[MAGIC, &VERSION.to_le_bytes()[..]].concat()).map(|()| Self(to))
    }

    pub fn record(&mut self, kind: SectionKind, key: u64, content: &[u8]) -> io::Result<()> {
        let packed = lz4_flex::block::compress(content);
        let length = content.len() as u32;
        let packed_length = packed.len() as u32;
        let words = [
            kind as u32,
            key as u32,
            (key >> 32) as u32,
            length,
            packed_length,
            crc32fast::hash(&packed),
        ];
        let header = words.map(u32::to_le_bytes);
        self.0.write_all(header.as_flattened())?;
        self.0.write_all(&crc32fast::hash(header.as_flattened()).to_le_bytes())?;
        self.0.write_all(&packed)
    }

    pub fn pieces(&mut self, kind: SectionKind, key: u64, content: &[u8]) -> io::Result<()> {
        let pieces = content.chunks(PIECE).chain(content.is_empty().then_some(content));
        pieces.into_iter().try_for_each(|piece| self.record(kind, key, piece))
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub kind: SectionKind,
    pub key: u64,
    pub length: usize,
    packed: &'a [u8],
    checksum: u32,
    /// Where the next one starts.
    end: usize,
}

impl Record<'_> {
    pub fn check(&self) -> Result<()> {
        let is_whole = crc32fast::hash(self.packed) == self.checksum;
        is_whole.then_some(()).ok_or_else(|| broken("a part does not match its checksum"))
    }

    pub fn unpack(&self) -> Result<Vec<u8>> {
        self.check()?;
        let content = lz4_flex::block::decompress(self.packed, self.length).ok();
        content
            .filter(|it| it.len() == self.length)
            .ok_or_else(|| broken("a part cannot be unpacked"))
    }
}

/// The records up to the last `End`, and the number of bytes that they take. A bad header is an error.
pub fn index(bytes: &[u8]) -> Result<(Vec<Record<'_>>, usize)> {
    let mut records = index_to_the_damage(bytes)?;
    let rest = &bytes[records.last().map_or(START_BYTES, |record| record.end)..];
    if rest.first_chunk().is_some_and(|header| read_header(header).is_none()) {
        return Err(broken("a part has a bad header"));
    }
    up_to_the_last_end(&mut records).map(|length| (records, length))
}

/// The same for a file whose writer was killed, or lost its power. The disk may have kept any part
/// of the last write, so a state counts only if all before its end match their checksums.
pub fn last_whole_state(bytes: &[u8]) -> Result<(Vec<Record<'_>>, usize)> {
    let mut records = index_to_the_damage(bytes)?;
    records.truncate(records.iter().take_while(|record| record.check().is_ok()).count());
    up_to_the_last_end(&mut records).map(|length| (records, length))
}

fn up_to_the_last_end(records: &mut Vec<Record<'_>>) -> Result<usize> {
    let last = records.iter().rposition(|record| record.kind == SectionKind::End);
    let last = last.ok_or_else(|| broken("it is cut short"))?;
    records.truncate(last + 1);
    Ok(records[last].end)
}

/// The records before the first one that has a bad header or is cut short.
pub fn index_to_the_damage(bytes: &[u8]) -> Result<Vec<Record<'_>>> {
    let not_ours = || Error::load("it is not a saved session");
    let (version, mut rest) =
        bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(not_ours)?;
    let version = u32::from_le_bytes(*version);
    if version != VERSION {
        let why = format!("its format has version {version}, and this Wardian reads {VERSION}");
        return Err(Error::load(why));
    }
    let mut records = Vec::new();
    while let Some((header, after)) = rest.split_first_chunk()
        && let Some((kind, [low, high, length, packed_length, checksum])) = read_header(header)
        && let Some((packed, after)) = after.split_at_checked(packed_length as usize)
    {
        rest = after;
        let key = u64::from(high) << 32 | u64::from(low);
        let end = bytes.len() - rest.len();
        records.push(Record { kind, key, length: length as usize, packed, checksum, end });
    }
    Ok(records)
}

/// Its kind, and the numbers between that and its own checksum.
fn read_header(header: &[u8; HEADER_BYTES]) -> Option<(SectionKind, [u32; 5])> {
    let [kind, numbers @ .., own_checksum]: [u32; 7] =
        std::array::from_fn(|index| u32::from_le_bytes(header.as_chunks().0[index]));
    let kind = KINDS.into_iter().find(|known| *known as u32 == kind)?;
    let is_sound = crc32fast::hash(&header[..HEADER_BYTES - 4]) == own_checksum
        && numbers[2] as usize <= LONGEST_RECORD;
    is_sound.then_some((kind, numbers))
}

/// Whether the header of an `End` lies anywhere among bytes that cannot be read in order.
pub fn has_an_end(bytes: &[u8]) -> bool {
    let is_end = |header: &[u8; HEADER_BYTES]| {
        header[0] == SectionKind::End as u8
            && read_header(header).is_some_and(|it| it.0 == SectionKind::End)
    };
    bytes.array_windows().any(is_end)
}

pub fn of_kind<'a>(
    records: &'a [Record<'a>],
    kind: SectionKind,
) -> impl Iterator<Item = &'a Record<'a>> + Clone {
    records.iter().filter(move |record| record.kind == kind)
}

pub fn total_length<'a>(pieces: impl Iterator<Item = &'a Record<'a>>) -> u64 {
    pieces.map(|piece| piece.length as u64).sum()
}

/// `what` is for the error if they are longer than `most`.
pub fn join<'a>(
    pieces: impl Iterator<Item = &'a Record<'a>> + Clone,
    most: u64,
    what: &str,
) -> Result<Vec<u8>> {
    let length = total_length(pieces.clone());
    if length > most {
        return Err(Error::load(format!("its {what} has {length} bytes, and may have {most}")));
    }
    headroom::require(length as usize, "load the session")?;
    let mut content = Vec::with_capacity(length as usize);
    for piece in pieces {
        content.extend(piece.unpack()?);
    }
    Ok(content)
}
