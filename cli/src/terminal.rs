//! Writes a guest's text so that it cannot drive the user's terminal.
//!
//! - Assumes: everything that a guest chose goes through here.
//! - Does not trust: every byte, however the writes are split.

use std::io::{self, IsTerminal, Write};

const ESCAPE: u8 = 0x1b;
const LONGEST_COLOUR: usize = 64;

/// Passes bytes on unchanged, unless they go to a terminal. There, colours and line breaks still
/// work, and every other control character shows as `\u001b` does, which keeps JSON valid.
pub struct Safe<W: Write> {
    to: W,
    is_terminal: bool,
    /// The start of a character or a colour that the next write may complete.
    unfinished: Vec<u8>,
    is_coloured: bool,
}

pub fn stdout() -> Safe<io::Stdout> {
    Safe::new(io::stdout(), io::stdout().is_terminal())
}

pub fn stderr() -> Safe<io::Stderr> {
    Safe::new(io::stderr(), io::stderr().is_terminal())
}

/// A line from Wardian itself. There is nowhere to report a failure to write it.
pub fn note(message: &str) {
    let _ = stderr().write_all(format!("wardian: {message}\n").as_bytes());
}

enum Next {
    Keep(usize),
    Show(usize, char),
    Unfinished,
}

impl<W: Write> Safe<W> {
    fn new(to: W, is_terminal: bool) -> Self {
        Self { to, is_terminal, unfinished: Vec::new(), is_coloured: false }
    }

    fn filter(&mut self, bytes: &[u8], at_end: bool) -> io::Result<()> {
        let pending = [&std::mem::take(&mut self.unfinished), bytes].concat();
        let mut rest = pending.as_slice();
        let mut safe = Vec::with_capacity(pending.len());
        while let [first, ..] = rest {
            let (length, shown) = match classify(rest) {
                Next::Keep(length) => (length, None),
                Next::Show(length, character) => (length, Some(character)),
                Next::Unfinished if !at_end => break,
                Next::Unfinished if *first == ESCAPE => (1, Some(ESCAPE.into())),
                Next::Unfinished => (1, Some(char::REPLACEMENT_CHARACTER)),
            };
            match shown {
                Some(character) => write!(safe, "\\u{:04x}", u32::from(character))?,
                None => safe.extend_from_slice(&rest[..length]),
            }
            self.is_coloured |= shown.is_none() && *first == ESCAPE;
            rest = &rest[length..];
        }
        self.unfinished = rest.to_vec();
        self.to.write_all(&safe)
    }
}

fn classify(bytes: &[u8]) -> Next {
    if let [ESCAPE, sequence @ ..] = bytes {
        let is_parameter = |byte: &u8| matches!(byte, b'0'..=b';');
        return match sequence {
            [] => Next::Unfinished,
            [b'[', rest @ ..] => {
                match rest.iter().take(LONGEST_COLOUR).position(|b| !is_parameter(b)) {
                    Some(end) if rest[end] == b'm' => Next::Keep(end + 3),
                    None if rest.len() < LONGEST_COLOUR => Next::Unfinished,
                    _ => Next::Show(1, ESCAPE.into()),
                }
            }
            _ => Next::Show(1, ESCAPE.into()),
        };
    }
    let window = &bytes[..bytes.len().min(4)];
    match window.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
        Some('\n' | '\r' | '\t') => Next::Keep(1),
        Some(control) if control.is_control() => Next::Show(control.len_utf8(), control),
        Some(character) => Next::Keep(character.len_utf8()),
        None if str::from_utf8(window).is_err_and(|e| e.error_len().is_none()) => Next::Unfinished,
        None => Next::Show(1, char::REPLACEMENT_CHARACTER),
    }
}

impl<W: Write> Write for Safe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_terminal {
            self.filter(bytes, false).map(|()| bytes.len())
        } else {
            self.to.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

impl<W: Write> Drop for Safe<W> {
    fn drop(&mut self) {
        let _ = self.filter(&[], true);
        // A colour that is left on could hide whatever comes next.
        if self.is_coloured {
            let _ = self.to.write_all(b"\x1b[0m");
        }
        let _ = self.to.flush();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a terminal gets, which must not depend on how the writes were split.
    fn shown(bytes: &[u8]) -> String {
        let in_pieces = |size: usize| {
            let mut written = Vec::new();
            let mut safe = Safe::new(&mut written, true);
            bytes.chunks(size).for_each(|piece| safe.write_all(piece).unwrap());
            drop(safe);
            String::from_utf8(written).unwrap()
        };
        assert_eq!(in_pieces(1), in_pieces(1000));
        in_pieces(3)
    }

    #[test]
    fn text_and_colours_pass() {
        assert_eq!(shown("å\t語\r\n😀".as_bytes()), "å\t語\r\n😀");
        assert_eq!(shown(b"\x1b[1;31mred"), "\x1b[1;31mred\x1b[0m");
    }

    #[test]
    fn other_controls_are_shown_and_not_obeyed() {
        assert_eq!(shown(b"\x1b]52;c;aGk=\x07"), "\\u001b]52;c;aGk=\\u0007");
        assert_eq!(shown(b"\x1b[2J\x1b[>4;2m\x08"), "\\u001b[2J\\u001b[>4;2m\\u0008");
        assert_eq!(shown("\u{9b}2J".as_bytes()), "\\u009b2J");
        assert_eq!(shown(b"\x9b2J\xe8\xaa"), "\\ufffd2J\\ufffd\\ufffd");
        assert_eq!(shown(b"\x1b[3"), "\\u001b[3");
    }

    #[test]
    fn a_pipe_gets_the_bytes_unchanged() {
        let mut written = Vec::new();
        Safe::new(&mut written, false).write_all(b"\x1b[2J\xff").unwrap();
        assert_eq!(written, b"\x1b[2J\xff");
    }
}
