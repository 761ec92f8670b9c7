//! A model's edits to a text. It writes `\n`, whatever ends the file's lines.
//!
//! - Assumes: the caller has bounded the sizes.
//! - Does not trust: that an edit names one place.

/// The error is in words for the model.
pub fn replace_once(text: &str, old: &str, new: &str) -> Result<String, String> {
    if old.is_empty() {
        return Err("the text to replace is empty".into());
    }
    let converted = with_line_ends_of(text, old);
    let old = if text.contains(&converted) { &converted } else { old };
    let line_at = |offset: usize| text[..offset].matches('\n').count() + 1;
    match text.find(old).zip(text.rfind(old)) {
        None => {
            Err("the text to replace is not in the file; its white space must match too".into())
        }
        Some((first, last)) if first != last => Err(format!(
            "the text to replace occurs more than once, first in line {} and last in line {}; \
             give more of what is around it",
            line_at(first),
            line_at(last)
        )),
        Some(_) => Ok(text.replacen(old, &with_line_ends_of(text, new), 1)),
    }
}

/// `new` becomes whole lines after the line `after`, or at the start if that is 0.
pub fn insert_lines(text: &str, after: u64, new: &str) -> Result<String, String> {
    let lines = || text.split_inclusive('\n');
    let count = lines().count();
    if after > count as u64 {
        return Err(format!("the file has only {count} lines"));
    }
    let mark = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
    let offset: usize = lines().take(after as usize).map(str::len).sum();
    let (before, rest) = text.split_at(offset.max(mark));
    let opening = if after > 0 && !before.ends_with('\n') { "\n" } else { "" };
    let closing = if new.ends_with('\n') || rest.is_empty() { "" } else { "\n" };
    let inserted = with_line_ends_of(text, &[opening, new, closing].concat());
    Ok([before, &inserted, rest].concat())
}

fn with_line_ends_of(file: &str, text: &str) -> String {
    let has_crlf = file.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n"));
    if has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.into() }
}
