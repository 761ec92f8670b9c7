//! Takes some lines out of a file of any size.
//!
//! - Assumes: nothing.
//! - Does not trust: that a line ever ends, or that the bytes are text.

use std::io::{self, BufRead, Read};

/// Lines to pass over, and the most to take then.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub skip: u64,
    pub take: u64,
}

pub struct Excerpt {
    /// Whole lines, or else the start of one that is too long.
    pub text: String,
    /// Whether the file goes on after `text`.
    pub has_more: bool,
}

/// The error is of the kind `InvalidData` if those lines are not UTF-8.
pub fn excerpt(mut file: impl BufRead, range: Range, most_bytes: usize) -> io::Result<Excerpt> {
    for _ in 0..range.skip {
        if file.skip_until(b'\n')? == 0 {
            break;
        }
    }
    let mut bytes = Vec::new();
    // Four more, so that a cut can fall between two characters.
    file.take(most_bytes as u64 + 4).read_to_end(&mut bytes)?;
    let lines = bytes.split_inclusive(|byte| *byte == b'\n').take(range.take as usize);
    let wanted: usize = lines.map(<[u8]>::len).sum();
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if valid.len() < wanted.min(most_bytes) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let text = first_lines(&valid[..wanted.min(valid.len())], most_bytes);
    Ok(Excerpt { text: text.into(), has_more: text.len() < bytes.len() })
}

/// As many whole lines as fit, or else the start of the first.
pub fn first_lines(text: &str, most_bytes: usize) -> &str {
    if text.len() <= most_bytes {
        return text;
    }
    let start = &text[..text.floor_char_boundary(most_bytes)];
    start.rfind('\n').map_or(start, |end| &start[..=end])
}
