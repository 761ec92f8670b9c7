//! The files that `python.fonts` names.
//!
//! - Assumes: the operator chose them.
//! - Does not trust: their size, or their bytes, which only a guest ever parses.

use std::fs;
use std::path::{Path, PathBuf};

use wardian_base::hash::sha256_hex;
use wardian_base::units::format_size;
use wardian_base::{Error, Result};

const MOST_FONTS: usize = 64;
const MOST_BYTES: u64 = 128 << 20;

pub(super) struct Font {
    /// Below the working directory. The number keeps the policy's order, and equal names apart.
    pub path: String,
    pub content: Vec<u8>,
}

impl Font {
    pub fn digest(&self) -> String {
        format!("{} {}", self.path, sha256_hex(&self.content))
    }
}

pub(super) fn read_all(paths: &[PathBuf]) -> Result<Vec<Font>> {
    let refuse = |why: String| Error::config(format!("cannot use python.fonts: {why}"));
    if paths.len() > MOST_FONTS {
        return Err(refuse(format!("there are more than {MOST_FONTS}")));
    }
    let mut room = MOST_BYTES;
    let mut fonts = Vec::new();
    for (number, path) in paths.iter().enumerate() {
        let content = read(path, room).map_err(|why| refuse(format!("{path:?}: {why}")))?;
        room = room.saturating_sub(content.len() as u64);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        fonts.push(Font { path: format!("fonts/{number:02}-{name}"), content });
    }
    Ok(fonts)
}

fn read(path: &Path, room: u64) -> Result<Vec<u8>, String> {
    let found = fs::metadata(path).map_err(|error| error.to_string())?;
    if !found.is_file() {
        return Err("it is not a file".into());
    }
    if found.len() > room {
        return Err(format!("together they have more than {}", format_size(MOST_BYTES)));
    }
    fs::read(path).map_err(|error| error.to_string())
}
