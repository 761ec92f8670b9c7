//! Compares what a solution printed with what it should have.
//!
//! - Assumes: the output is whole.
//! - Does not trust: the length of any line or token.

use super::{Rules, note_on_texts, start_of};

const LONGEST_SHOWN: usize = 200;

/// The error says where they first differ.
pub(super) fn compare(expected: &str, got: &str, rules: &Rules) -> Result<(), String> {
    if rules.is_exact {
        let lines = |text| str::split_inclusive(text, '\n');
        first_difference("line", lines(expected), lines(got), |one, other| one == other)
    } else if rules.is_by_lines {
        let agree = |expected: &str, got: &str| compare_tokens(expected, got, rules).is_ok();
        first_difference("line", expected.trim_end().lines(), got.trim_end().lines(), agree)
    } else {
        compare_tokens(expected, got, rules)
    }
}

fn compare_tokens(expected: &str, got: &str, rules: &Rules) -> Result<(), String> {
    let tokens = str::split_ascii_whitespace;
    let agree = |expected: &str, got: &str| expected == got || is_near(expected, got, rules);
    first_difference("token", tokens(expected), tokens(got), agree)
}

fn first_difference<'a>(
    unit: &str,
    mut expected: impl Iterator<Item = &'a str>,
    mut got: impl Iterator<Item = &'a str>,
    agree: impl Fn(&str, &str) -> bool,
) -> Result<(), String> {
    let show = |part: Option<&str>| {
        part.map_or("the end of the output".into(), |it| {
            format!("{:?}", start_of(it, LONGEST_SHOWN))
        })
    };
    let mut number = 0;
    loop {
        number += 1;
        match (expected.next(), got.next()) {
            (None, None) => return Ok(()),
            (Some(expected), Some(got)) if agree(expected, got) => {}
            (expected, got) => {
                let note = note_on_texts(expected.unwrap_or_default(), got.unwrap_or_default());
                let expected = show(expected);
                let got = show(got);
                return Err(format!("{unit} {number}: expected {expected}, got {got}{note}"));
            }
        }
    }
}

/// Two integers are text: "007" is not "7".
fn is_near(expected: &str, got: &str, rules: &Rules) -> bool {
    let is_integer = |token: &str| !token.contains(['.', 'e', 'E']);
    let numbers = expected.parse().ok().zip(got.parse().ok());
    !(is_integer(expected) && is_integer(got))
        && numbers.is_some_and(|(one, other)| rules.is_near(one, is_integer(expected), other))
}
