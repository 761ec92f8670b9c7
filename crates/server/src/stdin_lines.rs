//! The lines of standard input, each of a bounded size.
//!
//! - Assumes: nothing else reads it.
//! - Does not trust: that a line ends.

use std::io::{self, BufRead, Read};

use rmcp::model::RequestId;
use serde::Deserialize;
use tokio::sync::mpsc;

pub const LONGEST: u64 = 16 << 20;
/// Of a longer line, so much is searched for its id.
const MOST_SEARCHED: u64 = 4 * LONGEST;

pub enum Line {
    Whole(Vec<u8>),
    TooLong(Option<RequestId>),
}

/// A thread of its own reads them, since a read cannot be cancelled.
pub fn start() -> io::Result<mpsc::Receiver<Line>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::Builder::new().name("wardian-stdin".into()).spawn(move || {
        let mut input = io::stdin().lock();
        while let Ok(Some(line)) = next(&mut input)
            && sender.blocking_send(line).is_ok()
        {}
    })?;
    Ok(lines)
}

fn next(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    #[derive(Deserialize)]
    struct Identified {
        id: RequestId,
    }
    let mut line = Vec::new();
    input.take(MOST_SEARCHED).read_until(b'\n', &mut line)?;
    if line.len() as u64 <= LONGEST {
        return Ok((!line.is_empty()).then_some(Line::Whole(line)));
    } else if !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(Some(Line::TooLong(serde_json::from_slice(&line).ok().map(|it: Identified| it.id))))
}
