//! Which of a server's tools need no approval.
//!
//! - Assumes: the patterns are the operator's.
//! - Does not trust: a tool's hint, unless the operator does.

use super::config::Config;
use super::tools::Tool;

#[derive(Clone, Default)]
pub(super) struct Grants {
    patterns: Vec<String>,
    pub trusts_read_only: bool,
}

impl Grants {
    /// Says whether the pattern is about this server. Either name may have dots of its own.
    pub fn allow(&mut self, server: &Config, pattern: &str) -> bool {
        let pattern = if pattern == "*" { "*.*" } else { pattern };
        let before = self.patterns.len();
        for (dot, _) in pattern.match_indices('.') {
            if server.names().iter().any(|name| matches(&pattern[..dot], name)) {
                self.patterns.push(pattern[dot + 1..].into());
            }
        }
        self.patterns.len() > before
    }

    pub fn cover(&self, tool: &Tool) -> bool {
        let is_named = |it: &String| matches(it, &tool.name) || matches(it, &tool.python_name);
        (self.trusts_read_only && tool.is_read_only) || self.patterns.iter().any(is_named)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (first, Some(last)) = (pieces.next().unwrap_or_default(), pieces.next_back()) else {
        return pattern == name;
    };
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|it| pieces.try_fold(it, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}
