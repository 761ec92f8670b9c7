//! Builds a value from JSON that serde_json has found well formed, in one pass.
//!
//! serde_json's own pass would round big integers. Its `arbitrary_precision` keeps them, but changes
//! how every other crate in the user's program sees numbers.
//!
//! - Assumes: the syntax is right.
//! - Does not trust: the depth, and the size of numbers.

use std::borrow::Cow;

use serde::de::Error as _;
use serde_json::{Error, Result};

use super::json_text::JsonText;
use super::{MAX_DEPTH, Value};

/// What Python's `json.dumps` writes for floats that JSON lacks.
const WORDS: [(&str, f64); 3] =
    [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];

/// `json` is well formed, once its words are [masked](with_words_masked). Its first `outer_levels`
/// only hold the values, and do not count against their depth.
pub fn parse_checked(json: &str, outer_levels: usize) -> Result<Value> {
    Rest(json, MAX_DEPTH + outer_levels).value(0)
}

/// The same length of text, with an empty array for each of Python's words, for serde_json to check.
pub fn with_words_masked(json: &[u8]) -> Cow<'_, [u8]> {
    let mut masked = Cow::Borrowed(json);
    let mut at = 0;
    let mut is_in_text = false;
    while let Some(byte) = json.get(at) {
        let is_here = |word: &&str| json[at..].starts_with(word.as_bytes());
        match byte {
            b'"' => is_in_text = !is_in_text,
            b'\\' => at += 1,
            b'N' | b'I' | b'-'
                if !is_in_text
                    && let Some(word) = WORDS.map(|it| it.0).into_iter().find(is_here) =>
            {
                let mask = format!("[{:1$}]", "", word.len() - 2);
                masked.to_mut()[at..][..word.len()].copy_from_slice(mask.as_bytes());
                at += word.len() - 1;
            }
            _ => {}
        }
        at += 1;
    }
    masked
}

/// With how deep it may nest.
struct Rest<'a>(&'a str, usize);

impl<'a> Rest<'a> {
    fn value(&mut self, depth: usize) -> Result<Value> {
        Ok(match self.peek() {
            Some(b'[' | b'{') if depth >= self.1 => {
                return Err(Error::custom(format!("a value nests over {MAX_DEPTH} deep")));
            }
            Some(b'[') => Value::List(self.items(|rest| rest.value(depth + 1))?),
            Some(b'{') => {
                Value::Dict(self.items(|rest| Ok((rest.value(depth)?, rest.value(depth + 1)?)))?)
            }
            Some(b'"') => {
                let mut strings = serde_json::Deserializer::from_str(self.0).into_iter();
                let text = strings.next().transpose()?;
                self.take(strings.byte_offset());
                text.map_or(Value::None, JsonText::into_value)
            }
            _ => {
                let is_after = |byte| matches!(byte, b',' | b']' | b'}' | ..=b' ');
                word(self.take(self.0.bytes().position(is_after).unwrap_or(self.0.len())))?
            }
        })
    }

    fn items<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.take(1);
        while !matches!(self.peek(), Some(b']' | b'}')) {
            all.push(item(self)?);
        }
        self.take(1);
        all.shrink_to_fit();
        Ok(all)
    }

    /// Separators say nothing in text that is well formed.
    fn peek(&mut self) -> Option<u8> {
        self.0 = self.0.trim_start_matches([',', ':', ' ', '\t', '\r', '\n']);
        self.0.bytes().next()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(bytes);
        taken
    }
}

fn word(text: &str) -> Result<Value> {
    Ok(match text {
        "null" => Value::None,
        "true" | "false" => Value::Bool(text == "true"),
        _ if let Some((_, number)) = WORDS.iter().find(|it| it.0 == text) => Value::Float(*number),
        _ if text.is_empty() || text.contains(['.', 'e', 'E']) => {
            Value::Float(text.parse().map_err(Error::custom)?)
        }
        _ => text.parse().map_or_else(|_| Value::BigInt(text.into()), Value::Int),
    })
}
