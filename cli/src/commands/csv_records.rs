//! The records of a CSV file, each within a bound.

use std::io::{Chain, Read, Take};

use anyhow::{Context, Result};

use crate::exit::Usage;

/// Follows the input as a last row. A quote that is never closed takes it in, and so shows itself.
const END: &[u8] = b"\n\0";

pub struct Records<R> {
    reader: csv::Reader<Take<Chain<R, &'static [u8]>>>,
    current: csv::ByteRecord,
    longest: u64,
}

impl<R: Read> Records<R> {
    pub fn new(input: R, delimiter: u8, longest: u64) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).flexible(true).has_headers(false);
        let reader = builder.from_reader(input.chain(END).take(longest));
        Self { reader, current: <_>::default(), longest }
    }

    /// The names in the first record, of which an empty file has none.
    pub fn header(&mut self) -> Result<Vec<String>> {
        if !self.advance()? {
            return Ok(Vec::new());
        }
        let names = self.cells(self.current.len());
        let names = names.map_err(|why| Usage(format!("the header: {why}")))?;
        Ok(names.into_iter().map(|name| name.trim().into()).collect())
    }

    /// False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.reader.get_mut().set_limit(self.longest);
            let has_record = self.reader.read_byte_record(&mut self.current);
            if !has_record.context("cannot read the input")? || self.current == vec![&END[1..]] {
                return Ok(false);
            }
            let fields = self.current.as_slice();
            let why = if self.reader.get_ref().limit() == 0 {
                format!("the next row is over {} bytes; is a quote open?", self.longest)
            } else if fields.ends_with(END) {
                "the next row opens a quote that is never closed".into()
            } else if fields.contains(&0) {
                "the next row has NUL bytes; if the file is UTF-16, save it as UTF-8".into()
            } else if self.current.len() == 1
                && !fields.is_empty()
                && fields.trim_ascii().is_empty()
            {
                continue;
            } else {
                return Ok(true);
            };
            return Err(Usage(why).into());
        }
    }

    /// Of the current record, which must have `count`.
    pub fn cells(&self, count: usize) -> Result<Vec<&str>, String> {
        if self.current.len() != count {
            return Err(format!("it has {} fields, and the header {count}", self.current.len()));
        }
        let cells: Result<_, _> = self.current.iter().map(str::from_utf8).collect();
        cells.map_err(|_| "it is not UTF-8 text; save it as UTF-8".into())
    }
}
