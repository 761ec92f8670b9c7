//! The rows of a CSV file, as variables.

use std::io::{Chain, Read, Take};

use anyhow::{Context, Result};
use wardian::Value;

use crate::exit::Usage;

/// Its variables, or why it could not be read.
pub type Row = Result<Vec<(String, Value)>, String>;

/// Follows the input as a last row. A quote that is never closed takes it in, and so shows itself.
const END: &[u8] = b"\n\0";

pub struct CsvRows<R> {
    reader: csv::Reader<Take<Chain<R, &'static [u8]>>>,
    record: csv::ByteRecord,
    columns: Vec<Column>,
    longest: u64,
}

struct Column {
    name: String,
    is_text: bool,
    is_needed: bool,
    /// Whether its first cell that was not empty held text.
    began_with_text: Option<bool>,
}

impl<R: Read> CsvRows<R> {
    /// Reads the header.
    pub fn new(input: R, delimiter: u8, longest: u64) -> Result<Self> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).flexible(true).has_headers(false);
        let reader = builder.from_reader(input.chain(END).take(longest));
        let mut rows = Self { reader, record: <_>::default(), columns: Vec::new(), longest };
        if rows.read_record()? {
            for name in &rows.record {
                let name = text_of(name).map_err(|why| Usage(format!("the header: {why}")))?;
                let name = name.trim().into();
                rows.columns.push(Column {
                    name,
                    is_text: false,
                    is_needed: false,
                    began_with_text: None,
                });
            }
        }
        Ok(rows)
    }

    /// Fails unless there is one column for each of `needed` and `as_text`.
    pub fn choose_columns(
        &mut self,
        formula: &str,
        needed: &[&String],
        as_text: &[String],
    ) -> Result<(), Usage> {
        let names: Vec<_> = self.columns.iter().map(|column| column.name.clone()).collect();
        // A column such as `id` is not among the needed ones, since Python has that name too.
        let words: Vec<_> = formula.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
        let mentioned =
            names.iter().filter(|name| !name.is_empty() && words.contains(&name.as_str()));
        for name in needed.iter().copied().chain(as_text).chain(mentioned) {
            let count = names.iter().filter(|column| *column == name).count();
            if count != 1 && !names.is_empty() {
                let shown: String = format!("{names:?}").chars().take(1000).collect();
                let hint = if names.len() == 1 { "; --delimiter names the separator" } else { "" };
                return Err(Usage(format!(
                    "there must be one column {name:?}, and the header has {count}: {shown}{hint}"
                )));
            }
        }
        for column in &mut self.columns {
            column.is_text = as_text.contains(&column.name);
            column.is_needed = words.contains(&column.name.as_str());
        }
        Ok(())
    }

    pub fn next_row(&mut self) -> Result<Option<Row>> {
        Ok(self.read_record()?.then(|| self.variables()))
    }

    /// False at the end.
    fn read_record(&mut self) -> Result<bool> {
        loop {
            self.reader.get_mut().set_limit(self.longest);
            let has_record = self.reader.read_byte_record(&mut self.record);
            if !has_record.context("cannot read the input")? || self.record == vec![&END[1..]] {
                return Ok(false);
            }
            let fields = self.record.as_slice();
            let why = if self.reader.get_ref().limit() == 0 {
                format!("the next row is over {} bytes; is a quote open?", self.longest)
            } else if fields.ends_with(END) {
                "the next row opens a quote that is never closed".into()
            } else if fields.contains(&0) {
                "the next row has NUL bytes; if the file is UTF-16, save it as UTF-8".into()
            } else if self.record.len() == 1 && !fields.is_empty() && fields.trim_ascii().is_empty()
            {
                continue;
            } else {
                return Ok(true);
            };
            return Err(Usage(why).into());
        }
    }

    fn variables(&mut self) -> Row {
        let (fields, columns) = (self.record.len(), self.columns.len());
        if fields != columns {
            return Err(format!("it has {fields} fields, and the header {columns}"));
        }
        let cells = self.record.iter().zip(&mut self.columns);
        cells
            .map(|(field, column)| Ok((column.name.clone(), column.value(text_of(field)?)?)))
            .collect()
    }
}

impl Column {
    /// Refuses what may be a number in another form: as text, `1,5` times 2 would be `1,51,5`.
    fn value(&mut self, text: &str) -> Result<Value, String> {
        let value = if self.is_text { text.into() } else { cell(text) };
        if self.is_text || !self.is_needed || value == Value::None {
            return Ok(value);
        }
        let is_text = value.as_str().is_some();
        let why = if is_number_with_commas(text) {
            "which could be two different numbers"
        } else if *self.began_with_text.get_or_insert(is_text) != is_text {
            "and the column mixes text with numbers"
        } else {
            return Ok(value);
        };
        let (name, shown) = (&self.name, text.chars().take(100).collect::<String>());
        Err(format!("{name} is {shown:?}, {why}; write numbers like 1234.5, or give --text {name}"))
    }
}

fn text_of(field: &[u8]) -> Result<&str, &'static str> {
    str::from_utf8(field).map_err(|_| "it is not UTF-8 text; save it as UTF-8")
}

fn is_number_with_commas(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    text.contains(',') && text.trim().trim_start_matches('-').split([',', '.']).all(is_digits)
}

/// An empty cell is `None`, and a number or a truth value is one. A code like `007` stays text.
fn cell(text: &str) -> Value {
    let trimmed = text.trim_ascii();
    let digits = trimmed.strip_prefix(['-', '+']).unwrap_or(trimmed);
    match digits.as_bytes() {
        _ if trimmed.is_empty() => Value::None,
        _ if let Ok(flag) = trimmed.to_ascii_lowercase().parse() => Value::Bool(flag),
        [b'0', b'0'..=b'9', ..] => text.into(),
        [b'0'..=b'9', ..] if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            let digits = trimmed.trim_start_matches('+');
            digits.parse().map_or_else(|_| Value::BigInt(digits.into()), Value::Int)
        }
        [b'0'..=b'9' | b'.', ..] => {
            let number = trimmed.parse().ok().filter(|number: &f64| number.is_finite());
            number.map_or_else(|| text.into(), Value::Float)
        }
        _ => text.into(),
    }
}
