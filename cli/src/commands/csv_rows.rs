//! The rows of a CSV file, as variables. It is read twice, so that no type depends on their order.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressBarIter};
use wardian::Value;

use super::csv_columns::{Kind, Looks, Marks};
use super::csv_records::Records;
use crate::args::MapArgs;
use crate::exit::Usage;

/// Its variables, or why it could not be read.
pub type Row = Result<Vec<(String, Value)>, String>;

const CANNOT_READ: &str = "cannot read the input";

pub struct CsvRows {
    records: Records<ProgressBarIter<File>>,
    columns: Vec<Column>,
}

struct Column {
    name: String,
    kind: Kind,
    is_mentioned: bool,
}

/// A file that can be read from its header again and again.
struct Source {
    file: File,
    start: u64,
    longest: u64,
}

impl CsvRows {
    /// Fails unless there is one column for each of `needed`. No row may be longer than `longest`.
    pub fn open(
        file: File,
        args: &MapArgs,
        progress: &ProgressBar,
        needed: &[&String],
        longest: u64,
    ) -> Result<Self> {
        let mut source = Source { file, start: 0, longest };
        let delimiter = match args.delimiter.or(source.skip_stated_delimiter()?) {
            Some(delimiter) => delimiter,
            None => source.likely_delimiter(needed),
        };
        let mut records = source.records(delimiter)?;
        let names = records.header()?;
        // A column such as `id` is not among the needed ones, since Python has that name too.
        let words: Vec<_> =
            args.formula.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
        let is_mentioned = |name: &String| !name.is_empty() && words.contains(&name.as_str());
        let mentioned = names.iter().filter(|name| is_mentioned(name));
        for name in needed.iter().copied().chain(&args.text).chain(mentioned) {
            check_there_is_one(name, &names)?;
        }

        let looks = survey(records, names.len());
        let of_file = Looks::of_all(&looks);
        let unstated = if delimiter == b',' { Marks::OnlyPoints } else { Marks::Unknown };
        let marks = args.decimal.map_or(unstated, Marks::Known);
        let column = |(name, looks): (String, &Looks)| {
            let is_text = args.text.contains(&name);
            let kind = if is_text { Kind::Verbatim } else { Kind::of(looks, &of_file, marks) };
            Column { is_mentioned: is_mentioned(&name), name, kind }
        };
        let columns = names.into_iter().zip(&looks).map(column).collect();

        source.rewind()?;
        let mut records = Records::new(progress.wrap_read(source.file), delimiter, longest);
        records.header()?;
        Ok(Self { records, columns })
    }

    pub fn next_row(&mut self) -> Result<Option<Row>> {
        Ok(self.records.advance()?.then(|| self.variables()))
    }

    fn variables(&self) -> Row {
        let cells = self.records.cells(self.columns.len())?;
        self.columns.iter().zip(cells).map(|(column, cell)| column.variable(cell)).collect()
    }
}

impl Column {
    fn variable(&self, cell: &str) -> Result<(String, Value), String> {
        let value = match self.kind.value(&self.name, cell) {
            Err(_) if !self.is_mentioned => cell.into(),
            value => value?,
        };
        Ok((self.name.clone(), value))
    }
}

impl Source {
    fn rewind(&self) -> Result<()> {
        (&self.file).seek(SeekFrom::Start(self.start)).map(drop).context(CANNOT_READ)
    }

    fn records(&self, delimiter: u8) -> Result<Records<&File>> {
        self.rewind()?;
        Ok(Records::new(&self.file, delimiter, self.longest))
    }

    /// Excel reads a first line like `sep=;`, so files that are made for it have one.
    fn skip_stated_delimiter(&mut self) -> Result<Option<u8>> {
        let mut first = Vec::new();
        self.rewind()?;
        (&self.file).take(9).read_to_end(&mut first).context(CANNOT_READ)?;
        let line = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&first);
        let [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', rest @ ..] = line else {
            return Ok(None);
        };
        self.start = (first.len() - rest.len()) as u64;
        Ok(Some(*delimiter))
    }

    /// The one that gives the header the most of the needed columns, and then the most columns.
    fn likely_delimiter(&self, needed: &[&String]) -> u8 {
        let fit = |delimiter: &u8| {
            let names = self.records(*delimiter).and_then(|mut records| records.header()).ok()?;
            Some((needed.iter().filter(|name| names.contains(name)).count(), names.len()))
        };
        // Of equals, the last is taken.
        b"\t;,".iter().copied().max_by_key(fit).unwrap_or(b',')
    }
}

/// What cannot be read is left for the second reading to report.
fn survey(mut records: Records<&File>, columns: usize) -> Vec<Looks> {
    let mut looks = vec![Looks::default(); columns];
    while let Ok(true) = records.advance() {
        let cells = records.cells(columns).unwrap_or_default();
        looks.iter_mut().zip(cells).for_each(|(column, cell)| column.add(cell));
    }
    looks
}

fn check_there_is_one(name: &str, names: &[String]) -> Result<(), Usage> {
    let count = names.iter().filter(|column| *column == name).count();
    if count == 1 || names.is_empty() {
        return Ok(());
    }
    let shown: String = format!("{names:?}").chars().take(1000).collect();
    let hint = if names.len() == 1 { "; --delimiter names the separator" } else { "" };
    Err(Usage(format!(
        "there must be one column {name:?}, and the header has {count}: {shown}{hint}"
    )))
}
