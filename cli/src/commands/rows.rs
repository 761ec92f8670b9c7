//! Reads the rows of `wardian map` from JSON or CSV.

use std::io::Read;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use wardian::Value;

use super::stream::Input;
use crate::args::MapArgs;
use crate::exit::Usage;
use crate::lines::Line;

/// Its variables, or why it could not be read.
type Row = Result<Vec<(String, Value)>, String>;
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
        let bytes = progress.wrap_read(input.bytes).take(longest);
        let reader =
            csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(bytes);
        return csv_rows(reader, needed, &args.text, longest);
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

fn csv_rows<R: Read + 'static>(
    mut reader: csv::Reader<std::io::Take<R>>,
    needed: &[&String],
    as_text: &[String],
    longest: u64,
) -> Result<RowSource> {
    let unreadable = |why| Usage(format!("cannot read the header: {why}; save it as UTF-8"));
    let names: Vec<String> =
        reader.headers().map_err(unreadable)?.iter().map(|it| it.trim().into()).collect();
    for name in needed.iter().copied().chain(as_text).filter(|_| !names.is_empty()) {
        let count = names.iter().filter(|column| *column == name).count();
        if count != 1 {
            let shown: String = format!("{names:?}").chars().take(1000).collect();
            let why =
                format!("there must be one column {name:?}, and the header has {count}: {shown}");
            return Err(Usage(format!(
                "{why}; --delimiter names another separator than the comma"
            ))
            .into());
        }
    }
    let is_text: Vec<_> = names.iter().map(|name| as_text.contains(name)).collect();
    let mut record = csv::ByteRecord::new();
    Ok(Box::new(move || {
        loop {
            reader.get_mut().set_limit(longest);
            let has_row = reader.read_byte_record(&mut record).context("cannot read the input")?;
            let line = record.position().map_or(0, csv::Position::line);
            if reader.get_ref().limit() == 0 {
                let why = format!("line {line}: the row is over {longest} bytes; is a quote open?");
                return Err(Usage(why).into());
            }
            // A line of spaces is as blank as an empty one.
            if has_row
                && record.len() == 1
                && !record[0].is_empty()
                && record[0].trim_ascii().is_empty()
            {
                continue;
            }
            let row =
                || csv_row(&record, &names, &is_text).map_err(|why| format!("line {line}: {why}"));
            return Ok(has_row.then(row));
        }
    }))
}

fn csv_row(record: &csv::ByteRecord, names: &[String], is_text: &[bool]) -> Row {
    if record.len() != names.len() {
        return Err(format!("it has {} fields, and the header {}", record.len(), names.len()));
    }
    let variable = |((field, name), is_text): ((&[u8], &String), &bool)| {
        let text = str::from_utf8(field).map_err(|_| "it is not UTF-8 text; save it as UTF-8")?;
        Ok((name.clone(), if *is_text { text.into() } else { cell(text) }))
    };
    record.iter().zip(names).zip(is_text).map(variable).collect()
}

/// An empty cell is `None`, and a number is one. A code like `007` stays text.
fn cell(text: &str) -> Value {
    let trimmed = text.trim_ascii();
    let digits = trimmed.strip_prefix(['-', '+']).unwrap_or(trimmed);
    match digits.as_bytes() {
        _ if trimmed.is_empty() => Value::None,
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
