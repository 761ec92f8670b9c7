//! The encoding of values between host and guest. `guest-python/shim/wire.c` is the other side.
//!
//! A value is a little-endian u32 tag, a u32 argument, and what the tag calls for: that many
//! bytes, that many items (or pairs), or for a record one tuple of fields. Every item costs at
//! least eight bytes, so the size of a frame bounds what decoding it allocates.
//!
//! - Assumes: the caller gives a limit on the size.
//! - Does not trust: every tag, length and depth of a frame that is read.

use super::{MAX_DEPTH, Value, record};

const NONE: u32 = 0;
const BOOL: u32 = 1;
pub(super) const INT32: u32 = 2;
pub(super) const INT64: u32 = 3;
pub(super) const FLOAT: u32 = 4;
pub(super) const STR: u32 = 5;
pub(super) const BYTES: u32 = 6;
pub(super) const LIST: u32 = 7;
pub(super) const TUPLE: u32 = 8;
pub(super) const SET: u32 = 9;
pub(super) const FROZEN_SET: u32 = 10;
pub(super) const DICT: u32 = 11;
pub(super) const RECORD: u32 = 12;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("nests over {MAX_DEPTH} deep")]
    TooDeep,
    #[error("is larger than limits.value")]
    TooLarge,
    #[error("is malformed")]
    Malformed,
}

#[derive(Default)]
pub struct Writer {
    bytes: Vec<u8>,
}

impl Writer {
    pub fn new() -> Self {
        Self { bytes: Vec::with_capacity(256) }
    }

    #[expect(clippy::len_without_is_empty, reason = "it marks a place")]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn truncate(&mut self, length: usize) {
        self.bytes.truncate(length);
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    /// Appends what another writer has made.
    pub fn encoded(&mut self, values: &[u8]) {
        self.bytes.extend_from_slice(values);
    }

    /// For a length that was not known when its place was written.
    pub fn overwrite(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    }

    pub fn none(&mut self) {
        self.header(NONE, 0);
    }

    pub fn int(&mut self, number: i64) {
        match i32::try_from(number) {
            Ok(small) => self.header(INT32, small.cast_unsigned() as usize),
            Err(_) => self.payload(INT64, &number.to_le_bytes()),
        }
    }

    pub fn str(&mut self, text: &str) {
        self.payload(STR, text.as_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.payload(BYTES, bytes);
    }

    /// The next `count` values are its items.
    pub fn tuple(&mut self, count: usize) {
        self.header(TUPLE, count);
    }

    /// The next `count` pairs of values are its entries.
    pub fn dict(&mut self, count: usize) {
        self.header(DICT, count);
    }

    /// The next value is the tuple of its fields.
    pub fn record(&mut self, kind: u32) {
        self.header(RECORD, kind as usize);
    }

    /// Writes a value unless it takes more than `limit` bytes.
    pub fn value(&mut self, value: &Value, limit: u64) -> Result<(), WireError> {
        self.nested(value, 0, (self.len() as u64).saturating_add(limit))
    }

    fn nested(&mut self, value: &Value, depth: usize, end: u64) -> Result<(), WireError> {
        let mut items = |tag, count, items: &mut dyn Iterator<Item = &Value>| {
            if depth >= MAX_DEPTH {
                return Err(WireError::TooDeep);
            }
            self.header(tag, count);
            for item in items {
                self.nested(item, depth + 1, end)?;
            }
            Ok(())
        };
        match value {
            Value::List(all) => items(LIST, all.len(), &mut all.iter())?,
            Value::Tuple(all) => items(TUPLE, all.len(), &mut all.iter())?,
            Value::Set(all) => items(SET, all.len(), &mut all.iter())?,
            Value::FrozenSet(all) => items(FROZEN_SET, all.len(), &mut all.iter())?,
            Value::Dict(all) => items(DICT, all.len(), &mut all.iter().flat_map(|(k, v)| [k, v]))?,
            Value::None => self.none(),
            Value::Bool(flag) => self.header(BOOL, usize::from(*flag)),
            Value::Int(number) => self.int(*number),
            Value::Float(number) => self.payload(FLOAT, &number.to_le_bytes()),
            Value::Str(text) if text.len() as u64 <= end => self.str(text),
            Value::Bytes(bytes) if bytes.len() as u64 <= end => self.bytes(bytes),
            Value::Str(_) | Value::Bytes(_) => return Err(WireError::TooLarge),
            rare => {
                let (kind, fields) = record::flatten(rare).ok_or(WireError::Malformed)?;
                self.record(kind);
                let depth = if kind < record::ARRAY { 0 } else { depth };
                self.nested(&Value::Tuple(fields), depth, end)?;
            }
        }
        if self.len() as u64 > end { Err(WireError::TooLarge) } else { Ok(()) }
    }

    fn header(&mut self, tag: u32, argument: usize) {
        // The policy keeps every frame far below 4 GiB.
        let header = u64::from(tag) | (argument as u64) << 32;
        self.bytes.extend_from_slice(&header.to_le_bytes());
    }

    fn payload(&mut self, tag: u32, payload: &[u8]) {
        self.header(tag, payload.len());
        self.bytes.extend_from_slice(payload);
    }
}

/// Decodes a frame from the guest, which may hold anything.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// Reads the start of a tuple, and gives its length.
    pub fn tuple(&mut self) -> Result<u32, WireError> {
        if let (TUPLE, count) = self.header()? { Ok(count) } else { Err(WireError::Malformed) }
    }

    /// Reads a value unless it takes more than `limit` bytes.
    pub fn value(&mut self, limit: u64) -> Result<Value, WireError> {
        self.within(limit, 0)
    }

    /// As [`value`](Self::value), but refuses a container, which takes six times its size to hold.
    pub fn plain_value(&mut self, limit: u64) -> Result<Value, WireError> {
        self.within(limit, MAX_DEPTH)
    }

    fn within(&mut self, limit: u64, depth: usize) -> Result<Value, WireError> {
        let allowed = self.0.len().min(usize::try_from(limit).unwrap_or(usize::MAX));
        let mut bounded = Reader(&self.0[..allowed]);
        let value = bounded.nested(depth, &mut (allowed / 8))?;
        self.0 = &self.0[allowed - bounded.0.len()..];
        Ok(value)
    }

    /// `room` is how many more items the frame could hold, which bounds what all claims allocate.
    fn nested(&mut self, depth: usize, room: &mut usize) -> Result<Value, WireError> {
        let (tag, argument) = self.header()?;
        let count = argument as usize;
        if (LIST..=DICT).contains(&tag) {
            if depth >= MAX_DEPTH {
                return Err(WireError::TooDeep);
            }
            let claimed = if tag == DICT { 2 * count } else { count };
            *room = room.checked_sub(claimed).ok_or(WireError::TooLarge)?;
        }
        let mut item = || self.nested(depth + 1, room);
        Ok(match tag {
            LIST => Value::List(exactly(count, item)?),
            TUPLE => Value::Tuple(exactly(count, item)?),
            SET => Value::Set(exactly(count, item)?),
            FROZEN_SET => Value::FrozenSet(exactly(count, item)?),
            DICT => Value::Dict(exactly(count, || Ok((item()?, item()?)))?),
            RECORD if matches!(argument, record::ARRAY | record::TABLE) => {
                // A record in a record would nest without counting as deeper.
                let (TUPLE, _) = Reader(self.0).header()? else { return Err(WireError::Malformed) };
                let Value::Tuple(fields) = self.nested(depth, room)? else {
                    return Err(WireError::Malformed);
                };
                record::rebuild(argument, fields).ok_or(WireError::Malformed)?
            }
            RECORD => record::rebuild(argument, self.fields()?).ok_or(WireError::Malformed)?,
            _ => self.scalar(tag, argument)?,
        })
    }

    fn fields(&mut self) -> Result<Vec<Value>, WireError> {
        let (TUPLE, count @ ..=record::MOST_FIELDS) = self.header()? else {
            return Err(WireError::Malformed);
        };
        let field = |_| self.header().and_then(|(tag, argument)| self.scalar(tag, argument));
        (0..count).map(field).collect()
    }

    fn scalar(&mut self, tag: u32, argument: u32) -> Result<Value, WireError> {
        Ok(match (tag, argument) {
            (NONE, _) => Value::None,
            (BOOL, flag) => Value::Bool(flag != 0),
            (INT32, number) => Value::Int(number.cast_signed().into()),
            (INT64, 8) => Value::Int(self.word()?.cast_signed()),
            (FLOAT, 8) => Value::Float(f64::from_bits(self.word()?)),
            (STR, length) => {
                str::from_utf8(self.take(length)?).map_err(|_| WireError::Malformed)?.into()
            }
            (BYTES, length) => self.take(length)?.into(),
            _ => return Err(WireError::Malformed),
        })
    }

    fn header(&mut self) -> Result<(u32, u32), WireError> {
        self.word().map(|word| (word as u32, (word >> 32) as u32))
    }

    fn word(&mut self) -> Result<u64, WireError> {
        let (word, rest) = self.0.split_first_chunk().ok_or(WireError::TooLarge)?;
        self.0 = rest;
        Ok(u64::from_le_bytes(*word))
    }

    fn take(&mut self, length: u32) -> Result<&'a [u8], WireError> {
        self.0.split_off(..length as usize).ok_or(WireError::TooLarge)
    }
}

/// Collecting would round the capacity up, to four times the need for a list of one.
fn exactly<T>(
    count: usize,
    mut next: impl FnMut() -> Result<T, WireError>,
) -> Result<Vec<T>, WireError> {
    let mut all = Vec::with_capacity(count);
    for _ in 0..count {
        all.push(next()?);
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(headers: impl IntoIterator<Item = (u32, usize)>) -> Vec<u8> {
        let mut writer = Writer::new();
        headers.into_iter().for_each(|(tag, argument)| writer.header(tag, argument));
        writer.finish()
    }

    #[test]
    fn a_deep_frame_is_refused_before_the_stack_runs_out() {
        let deep = frame(std::iter::repeat_n((LIST, 1), 1_000_000));
        assert_eq!(Reader(&deep).value(u64::MAX), Err(WireError::TooDeep));
        let records = frame([(RECORD, 0), (TUPLE, 1)].into_iter().cycle().take(1_000_000));
        assert_eq!(Reader(&records).value(u64::MAX), Err(WireError::Malformed));
    }

    #[test]
    fn a_claimed_size_allocates_nothing() {
        for tag in [STR, BYTES, LIST, DICT] {
            let huge = frame([(tag, u32::MAX as usize)]);
            assert_eq!(Reader(&huge).value(u64::MAX), Err(WireError::TooLarge));
        }
    }

    #[test]
    fn the_size_limit_is_exact_in_both_directions() {
        let value = Value::from(vec![1, 2, 3]);
        assert_eq!(Writer::new().value(&value, 31), Err(WireError::TooLarge));
        let mut writer = Writer::new();
        writer.value(&value, 32).unwrap();
        let bytes = writer.finish();
        assert_eq!(Reader(&bytes).value(31), Err(WireError::TooLarge));
        assert_eq!(Reader(&bytes).value(32), Ok(value));
    }
}
