//! The file that lists a server's callers. It holds no token, only where to find one.
//!
//! - Assumes: the operator wrote it.
//! - Does not trust: that it is free of mistakes. A message never quotes it, since a token may be
//!   there.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use wardian::{Error, Result};

/// A shorter token could be guessed.
const SHORTEST_TOKEN: usize = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u32,
    callers: Vec<Listed>,
}

/// One caller.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "they are the keys that docs/server.md describes")]
pub struct Listed {
    pub name: String,
    pub token_env: Option<String>,
    token_sha256: Option<String>,
    pub policy: Option<PathBuf>,
    pub concurrency: Option<u16>,
    pub queue: Option<u16>,
    pub calls_per_minute: Option<std::num::NonZeroU32>,
    #[serde(default)]
    pub upstream: Vec<String>,
}

/// Tokens are compared by this, so the time of a comparison says nothing about them.
pub(crate) fn token_hash(token: &str) -> String {
    Sha256::digest(token).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Gives each caller with its token's hash.
pub fn read(path: &Path) -> Result<Vec<(String, Listed)>> {
    let problem = |why: String| Error::config(format!("{}: {why}", path.display()));
    let text = std::fs::read_to_string(path).map_err(|error| problem(error.to_string()))?;
    let file: File = toml::from_str(&text).map_err(|error| {
        // toml's own message quotes the line, where someone may have put a token.
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        problem(format!("line {line}: {}", error.message()))
    })?;
    if file.version != 1 || file.callers.is_empty() {
        return Err(problem("it needs `version = 1` and at least one [[callers]]".into()));
    }
    let mut callers: Vec<(String, Listed)> = Vec::new();
    for mut caller in file.callers {
        let hash =
            caller.hash().map_err(|why| problem(format!("the caller {:?} {why}", caller.name)))?;
        if let Some((_, other)) =
            callers.iter().find(|(known, other)| *known == hash || other.name == caller.name)
        {
            return Err(problem(format!(
                "{:?} and {:?} have the same name or token",
                other.name, caller.name
            )));
        }
        let beside = |policy: &PathBuf| {
            Some(path.with_file_name(policy))
                .filter(|_| policy.extension().is_some() || policy.components().count() > 1)
        };
        caller.policy = caller.policy.as_ref().and_then(beside).or(caller.policy);
        callers.push((hash, caller));
    }
    Ok(callers)
}

impl Listed {
    fn hash(&self) -> Result<String, String> {
        match (&self.token_env, &self.token_sha256) {
            (Some(variable), None) => match std::env::var(variable) {
                Ok(token) if token.trim().len() >= SHORTEST_TOKEN => Ok(token_hash(token.trim())),
                _ => Err(format!(
                    "needs a token of at least {SHORTEST_TOKEN} characters in ${variable}"
                )),
            },
            (None, Some(hash))
                if hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) =>
            {
                Ok(hash.to_ascii_lowercase())
            }
            _ => Err("needs either token_env, or a token_sha256 of 64 hexadecimal digits".into()),
        }
    }
}
