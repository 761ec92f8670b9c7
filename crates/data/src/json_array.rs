//! Lets a reader of JSON lines take a file that is one JSON array, in constant memory.
//!
//! - Assumes: whoever reads the lines bounds their length, and checks their syntax.
//! - Does not trust: every byte.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

/// Gives each item of an array of objects as one line. Any other input passes unchanged.
///
/// If the array is not closed, its last line is followed by [`io::ErrorKind::UnexpectedEof`].
pub struct ArrayAsLines<R> {
    input: R,
    ready: VecDeque<u8>,
    state: ScanState,
}

#[derive(Clone, Copy, PartialEq)]
enum ScanState {
    Start,
    /// After a `[`, which may only begin a line that is no request.
    Opened,
    /// With the number of containers that are open inside the array.
    Items(u64),
    Text(u64),
    Escape(u64),
    Lines,
    Unclosed,
}

impl<R: BufRead> ArrayAsLines<R> {
    /// It reads nothing yet.
    pub fn new(input: R) -> Self {
        Self { input, ready: VecDeque::new(), state: ScanState::Start }
    }
}

impl ScanState {
    fn step(self, byte: u8, out: &mut VecDeque<u8>) -> Self {
        let (next, written) = match (self, byte) {
            (Self::Start, b'[') | (Self::Opened, b' ' | b'\t') => return Self::Opened,
            (Self::Start, ..=b' ' | 0xef | 0xbb | 0xbf) => (Self::Start, byte),
            (Self::Opened, b'{' | b']' | b'\r' | b'\n') => return Self::Items(0).step(byte, out),
            (Self::Opened, _) => {
                out.push_back(b'[');
                (Self::Lines, byte)
            }
            (Self::Items(0), b',') => (self, b'\n'),
            (Self::Items(0), b']') => (Self::Start, b'\n'),
            (Self::Items(_), b'\n') => (self, b' '),
            (Self::Items(depth), b'[' | b'{') => (Self::Items(depth + 1), byte),
            (Self::Items(depth), b']' | b'}') => (Self::Items(depth.saturating_sub(1)), byte),
            (Self::Items(depth), b'"') => (Self::Text(depth), byte),
            (Self::Items(_), _) => (self, byte),
            // No string may have either, and this one does not end the line.
            (Self::Text(depth) | Self::Escape(depth), b'\n') => (Self::Text(depth), b'\r'),
            (Self::Text(depth), b'\\') => (Self::Escape(depth), byte),
            (Self::Text(depth), b'"') => (Self::Items(depth), byte),
            (Self::Text(depth) | Self::Escape(depth), _) => (Self::Text(depth), byte),
            (Self::Start | Self::Lines | Self::Unclosed, _) => (Self::Lines, byte),
        };
        out.push_back(written);
        next
    }
}

impl<R: BufRead> Read for ArrayAsLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.is_empty() {
            match self.state {
                ScanState::Lines => return self.input.read(buffer),
                ScanState::Unclosed => {
                    let why = "the input ends before its array is closed";
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, why));
                }
                _ => {}
            }
            let bytes = self.input.fill_buf()?;
            if bytes.is_empty() {
                if self.state == ScanState::Start {
                    return Ok(0);
                }
                self.state = ScanState::Unclosed;
                self.ready.push_back(b'\n');
            }
            self.state =
                bytes.iter().fold(self.state, |state, it| state.step(*it, &mut self.ready));
            let length = bytes.len();
            self.input.consume(length);
        }
        self.ready.read(buffer)
    }
}
