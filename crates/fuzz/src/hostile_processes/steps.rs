//! What the guest can be told to do, and arguments that are mostly plausible.

use arbitrary::Result;

use super::guest::{BUFFER, BUFFER_BYTES, INVOCATION, INVOCATION_BYTES, OUT, PAIRS};
use crate::Input;
use crate::generate::pick;

pub const MOST_STEPS: u32 = 24;

/// Each action, and what its arguments are for. Those without an underscore are the guest's own,
/// and the others are imports. Some come twice, to be chosen more often.
pub const ACTIONS: &[(&str, &str)] = &[
    ("process_fork", "0o"),
    ("process_fork", "0o"),
    ("process_spawn", "ImPco"),
    ("process_replace", "ImPc"),
    ("process_reap", "wko"),
    ("process_signal", "ws"),
    ("process_ids", "po"),
    ("process_set_group", "pp"),
    ("signals_declare", "MM"),
    ("signals_take", "o"),
    ("await_news", "t"),
    ("await_news", "t"),
    ("fd_pipe", "o"),
    ("fd_pipe", "o"),
    ("fd_meet", "f"),
    ("fd_read", "fb1o"),
    ("fd_write", "fb1o"),
    ("fd_close", "f"),
    ("fd_duplicate_to", "ff"),
    ("fd_grow_pipe", "f"),
    ("fd_pass", "pfpko"),
    ("fd_count", "fnko"),
    ("fd_lock", "fk"),
    ("fd_lock_range", "fkkk"),
    ("fd_lock_in_the_way", "fkkko"),
    ("grow", "g"),
    ("burn", "B"),
    ("end", "k"),
];

pub struct Step {
    /// In [`ACTIONS`].
    pub action: usize,
    pub arguments: Vec<i32>,
    /// Where a child that this starts begins.
    pub target: u32,
}

impl Step {
    pub fn name(&self) -> &'static str {
        ACTIONS[self.action].0
    }
}

pub fn generate(input: &mut Input<'_>) -> Result<Vec<Step>> {
    let count = input.int_in_range(1..=MOST_STEPS)?;
    let step = |_| {
        let action = input.choose_index(ACTIONS.len())?;
        let arguments = ACTIONS[action].1.chars().map(|role| argument(input, role));
        let arguments = arguments.collect::<Result<_>>()?;
        Ok(Step { action, arguments, target: input.int_in_range(0..=count)? })
    };
    (0..count).map(step).collect()
}

fn argument(input: &mut Input<'_>, role: char) -> Result<i32> {
    // A wrong address must not lie in the guest's own data, and descriptor 1 takes its notes.
    let (likely, wrong): (&[i32], &[i32]) = match role {
        '0' => (&[0], &[-1]),
        '1' => (&[1], &[0, -1]),
        'o' => (&[OUT], &[-1, -9]),
        'b' => (&[BUFFER - 8, BUFFER - 16], &[-1, BUFFER + BUFFER_BYTES]),
        // An invocation, its length, the pairs of descriptors, and their number.
        'I' => (&[INVOCATION], &[-1]),
        'm' => (&[INVOCATION_BYTES], &[300, i32::MAX, -1]),
        'P' => (&[PAIRS], &[-4]),
        'c' => (&[1, 1, 2, 3], &[4, -1]),
        'f' => (&[4, 5, 4, 5, 6, 7], &[0, 2, 3, 8, 99, -1]),
        // A process, a selection of them, a signal, and a mask of those.
        'p' => (&[42, 43, 43, 44, 45, 0], &[1, 99, -1]),
        'w' => (&[43, 43, 44, 45, -1, -1], &[0, 42, -42, -43, i32::MIN]),
        's' => (&[9, 15, 10, 17, 18, 19, 0], &[63, 64, -1]),
        'M' => (&[0, 1 << 15 | 1 << 10, 1 << 17], &[-1]),
        // In nanoseconds. Any real sleep takes a millisecond.
        't' => (&[-1, -1, 0], &[0]),
        'n' => (&[1, -1, 0], &[i32::MAX, i32::MIN]),
        'g' => (&[1, 30, 60], &[65_535]),
        'B' => (&[100, 100, 100, 60_000], &[200_000]),
        _ => (&[0, 1, 2], &[3, -1]),
    };
    let choices = if input.ratio(15, 16)? { likely } else { wrong };
    pick(input, choices)
}
