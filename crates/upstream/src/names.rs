//! Python's names for servers, tools and parameters.
//!
//! - Assumes: the caller has bounded their number and length.
//! - Does not trust: that a name is an identifier, or differs from the others.

use std::collections::{HashMap, HashSet};

use wardian_run::functions::is_keyword;

pub(super) fn identifier(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    // Python gives names that start with two underscores meanings of its own.
    if plain.is_empty() || plain.starts_with(char::is_numeric) || plain.starts_with("__") {
        format!("x{plain}")
    } else if is_keyword(&plain) {
        plain + "_"
    } else {
        plain
    }
}

/// All different, and none is another's own name.
pub(super) fn python_names<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let mut taken: HashSet<String> = names.clone().map(String::from).collect();
    let mut counts = HashMap::new();
    let python_name = |name: &str| {
        let stem = identifier(name);
        let mut candidate = stem.clone();
        while stem != name && !taken.insert(candidate.clone()) {
            let count = counts.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(2);
            candidate = identifier(&format!("{stem}_{count}"));
        }
        candidate
    };
    names.map(python_name).collect()
}
