//! Reads the rows of `wardian map` from JSON or CSV.

use std::fs::File;
use std::io;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use wardian::Value;

use super::csv_rows::{CsvRows, Row};
use super::stream::Input;
use crate::args::MapArgs;
use crate::lines::Line;

/// Gives the next row. After an error there are no more.
pub type RowSource = Box<dyn FnMut() -> Result<Option<Row>>>;

/// A CSV file must have a column for each of `needed`. No row may be longer than `longest`.
pub fn open(
    args: &MapArgs,
    input: Input,
    progress: &ProgressBar,
    needed: &[&String],
    longest: u64,
) -> Result<RowSource> {
    let extension = args.rows.as_ref().and_then(|path| path.extension()).unwrap_or_default();
    let has_csv_option =
        args.delimiter.is_some() || args.decimal.is_some() || !args.text.is_empty();
    let has_csv_name = ["csv", "tsv"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    if args.csv || has_csv_option || has_csv_name {
        let file = as_a_file(args, input).context("cannot keep the input to read it twice")?;
        let mut rows = CsvRows::open(file, args, progress, needed, longest)?;
        return Ok(Box::new(move || rows.next_row()));
    }
    let mut lines = input.json_lines(progress, longest);
    Ok(Box::new(move || {
        let line = lines.next().context("cannot read the input")?;
        Ok(line.map(|(_, Line { number, text })| {
            text.and_then(|text| json_row(&text)).map_err(|why| format!("line {number}: {why}"))
        }))
    }))
}

/// What comes through a pipe is copied to a temporary file.
fn as_a_file(args: &MapArgs, mut input: Input) -> io::Result<File> {
    if let (Some(path), Some(_)) = (&args.rows, input.size) {
        return File::open(path);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut input.bytes, &mut copy)?;
    Ok(copy)
}

fn json_row(line: &[u8]) -> Row {
    let text = str::from_utf8(line).map_err(|_| "it is not UTF-8 text; save it as UTF-8")?;
    let why = r#"not a JSON object like {"x": 20}; for CSV, give --csv"#;
    let Ok(Value::Dict(pairs)) = Value::from_json(text.trim_start_matches('\u{feff}')) else {
        return Err(why.into());
    };
    let named = |(name, value): (Value, _)| Some((name.as_str()?.into(), value));
    pairs.into_iter().map(named).collect::<Option<_>>().ok_or("a name has a lone surrogate".into())
}
