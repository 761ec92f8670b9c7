//! Anthropic's `str_replace_based_edit_tool`, whose results are plain text.
//!
//! - Assumes: the arguments have passed its schema, and the call is first in its line.
//! - Does not trust: that a command comes with the arguments that it needs.

use std::fmt::Write;

use super::content::Content;
use super::delivery::Delivered;
use super::file_tools::{FileTools, Seen, count, text};
use wardian_base::{Error, Result};
use wardian_data::Value;
use wardian_formats::editing::{insert_lines, replace_once};
use wardian_formats::lines::{Excerpt, Range, first_lines};
use wardian_formats::text::brief;

pub(super) async fn run(tools: &FileTools<'_>, arguments: &Value) -> Result<Content> {
    let command = text(arguments, "command");
    let path = text(arguments, "path");
    let missing = |name: &str| Error::file_refused(format!("`{command}` needs `{name}`"));
    let needed = |name| arguments.get(name).and_then(Value::as_str).ok_or_else(|| missing(name));
    let delivered = match command {
        "view" => return view(tools, path, range(arguments)?).await,
        "create" => tools.write(path, needed("file_text")?.into()).await?,
        "str_replace" => {
            let old = needed("old_str")?;
            tools.edit(path, |file| replace_once(file, old, text(arguments, "new_str"))).await?.0
        }
        _ => {
            let after = count(arguments, "insert_line").ok_or_else(|| missing("insert_line"))?;
            // Earlier versions of the tool gave it that name.
            let new = needed("insert_text").or_else(|why| needed("new_str").or(Err(why)))?;
            tools.edit(path, |file| insert_lines(file, after, new)).await?.0
        }
    };
    let Delivered { files, notes } = delivered;
    let done = format!("The file {:?} has been written.", brief(path));
    Ok(Content { text: [vec![done], notes].concat().join("\n"), files, ..Content::default() })
}

/// Lines count from 1, and -1 is the last.
fn range(arguments: &Value) -> Result<Range> {
    let Some(Value::List(ends)) = arguments.get("view_range") else {
        return Ok(Range { skip: 0, take: u64::MAX });
    };
    match ends[..] {
        [Value::Int(first @ 1..), Value::Int(-1)] => {
            Ok(Range { skip: first as u64 - 1, take: u64::MAX })
        }
        [Value::Int(first @ 1..), Value::Int(last)] if last >= first => {
            Ok(Range { skip: first as u64 - 1, take: (last - first) as u64 + 1 })
        }
        _ => {
            Err(Error::file_refused("`view_range` is the first line, from 1, and the last, or -1"))
        }
    }
}

async fn view(tools: &FileTools<'_>, path: &str, range: Range) -> Result<Content> {
    if tools.session.os().await?.tree.has_folder(path) {
        return view_folder(tools, path).await;
    }
    let (text, images) = match tools.look(path, range).await?.0 {
        Seen::Image(image) => (format!("The image {:?}", brief(path)), vec![image]),
        Seen::Text(excerpt) if excerpt.text.is_empty() => {
            (format!("The file has no line {}.", range.skip + 1), Vec::new())
        }
        Seen::Text(excerpt) => (numbered(&excerpt, range, tools.limit), Vec::new()),
    };
    Ok(Content { text, images, ..Content::default() })
}

fn numbered(excerpt: &Excerpt, range: Range, limit: usize) -> String {
    let mut all = String::new();
    for (number, line) in (range.skip + 1..).zip(excerpt.text.split_inclusive('\n')) {
        let _ = write!(all, "{number:6}\t{line}");
    }
    let shown = first_lines(&all, limit.saturating_sub(80));
    let lines = shown.split_inclusive('\n').count() as u64;
    let is_as_asked = lines == range.take && shown.ends_with('\n');
    if is_as_asked || (!excerpt.has_more && shown.len() == all.len()) {
        return shown.into();
    }
    format!("{shown}\n[cut here; view_range shows more, from line {}]", range.skip + lines + 1)
}

async fn view_folder(tools: &FileTools<'_>, path: &str) -> Result<Content> {
    let listing = tools.list(path).await?;
    let all: String =
        listing.files.iter().map(|file| format!("{}\n", file.path.escape_debug())).collect();
    let mut text = first_lines(&all, tools.limit.saturating_sub(80)).to_owned();
    if listing.truncated || text.len() < all.len() {
        text += "[there are more files]\n";
    } else if all.is_empty() {
        text += "[there are no files]\n";
    }
    if !listing.skipped.is_empty() {
        text += "[what is in .git is left out]\n";
    }
    Ok(Content { text, ..Content::default() })
}
