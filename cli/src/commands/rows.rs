//! Reads the rows of `wardian map` from JSON or CSV.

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
    let is_csv = args.csv || !args.text.is_empty() || extension.eq_ignore_ascii_case("csv");
    let tab = extension.eq_ignore_ascii_case("tsv").then_some(b'\t');
    if let Some(delimiter) = args.delimiter.or(tab).or(is_csv.then_some(b',')) {
        let mut rows = CsvRows::new(progress.wrap_read(input.bytes), delimiter, longest)?;
        rows.choose_columns(&args.formula, needed, &args.text)?;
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

fn json_row(line: &[u8]) -> Row {
    let text = str::from_utf8(line).map_err(|_| "it is not UTF-8 text; save it as UTF-8")?;
    let why = r#"not a JSON object like {"x": 20}; for CSV, give --csv"#;
    let Ok(Value::Dict(pairs)) = Value::from_json(text.trim_start_matches('\u{feff}')) else {
        return Err(why.into());
    };
    let named = |(name, value): (Value, _)| Some((name.as_str()?.into(), value));
    pairs.into_iter().map(named).collect::<Option<_>>().ok_or("a name has a lone surrogate".into())
}
