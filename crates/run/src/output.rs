//! Captures a guest's output within a fixed size.
//!
//! - Assumes: one thread writes at a time.
//! - Does not trust: the amount, and that it is UTF-8.

use std::collections::VecDeque;

use wardian_base::{Result, fork, headroom};
use wardian_data::{Listener, Outcome, Stream};

/// Keeps the first and the last half of the limit. A listener hears the first half as it is
/// written and the rest at the end, so it gets exactly what the outcome holds.
pub struct Capture {
    stream: Stream,
    listener: Option<Listener>,
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Capture {
    pub fn new(stream: Stream, limit: u64, listener: Option<Listener>) -> Self {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        Self { stream, listener, limit, head: Vec::new(), tail: VecDeque::new(), cut: 0 }
    }

    /// Fails if the process has no room for what it would then keep, and for its copy as text.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let held = self.head.len() + self.tail.len();
        let before = held + 1;
        let after = (held + bytes.len()).min(self.limit) + 1;
        if after.ilog2() > before.ilog2() {
            headroom::require(8 * after, "keep the output")?;
        }
        let tail_limit = self.limit / 2;
        let head_room = self.limit - tail_limit - self.head.len();
        let (early, late) = bytes.split_at(bytes.len().min(head_room));
        self.head.extend_from_slice(early);
        self.announce(early);

        let excess = (self.tail.len() + late.len()).saturating_sub(tail_limit);
        let from_tail = excess.min(self.tail.len());
        self.tail.drain(..from_tail);
        self.tail.extend(&late[excess - from_tail..]);
        self.cut += excess as u64;
        Ok(())
    }

    /// The text, and whether its middle was cut.
    pub fn finish(mut self) -> (String, bool) {
        let announced = self.head.len();
        if self.cut > 0 {
            let notice = format!("\n[... {} bytes cut by limits.output ...]\n", self.cut);
            self.head.extend_from_slice(notice.as_bytes());
        }
        self.head.extend(&self.tail);
        self.announce(&self.head[announced..]);
        (String::from_utf8_lossy(&self.head).into_owned(), self.cut > 0)
    }

    pub fn has_listener(&self) -> bool {
        self.listener.is_some()
    }

    fn announce(&self, bytes: &[u8]) {
        if let Some(listener) = self.listener.as_ref().filter(|_| !bytes.is_empty()) {
            fork::allow(|| listener(self.stream, bytes));
        }
    }
}

pub fn add_output(outcome: &mut Outcome, stdout: Capture, stderr: Capture) {
    let (stdout, is_stdout_cut) = stdout.finish();
    let (stderr, is_stderr_cut) = stderr.finish();
    outcome.stdout = stdout;
    outcome.stderr = stderr;
    outcome.cut.stdout = is_stdout_cut;
    outcome.truncated |= is_stdout_cut || is_stderr_cut;
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn keeps_the_head_and_the_tail(writes in prop::collection::vec("[a-z]{0,30}", 0..12), limit in 0..40usize) {
            let mut capture = Capture::new(Stream::Stdout, limit as u64, None);
            writes.iter().for_each(|text| capture.write(text.as_bytes()).unwrap());
            let (text, truncated) = capture.finish();
            let whole = writes.concat();
            prop_assert_eq!(truncated, whole.len() > limit);
            if truncated {
                let head = &whole[..limit.div_ceil(2)];
                let tail = &whole[whole.len() - limit / 2..];
                let cut = whole.len() - limit;
                prop_assert_eq!(text, format!("{head}\n[... {cut} bytes cut by limits.output ...]\n{tail}"));
            } else {
                prop_assert_eq!(text, whole);
            }
        }
    }
}
