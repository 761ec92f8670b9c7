//! A guest's names of files, as text in a URI, in a header and on the host's disk.
//!
//! - Assumes: nothing.
//! - Does not trust: any name or URI.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use wardian_data::LONGEST_NAME;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// What an MCP resource stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum FileUri {
    /// A session's name, and a path.
    InSession(String, String),
    /// The random name of a call that had no session, and a path.
    OfCall(String, String),
}

impl FileUri {
    pub fn parse(uri: &str) -> Option<Self> {
        let (kind, rest) = uri.strip_prefix("wardian://")?.split_once("/@")?;
        let (owner, path) = rest.split_once('/')?;
        let decoded = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
        match kind {
            "session" => Some(Self::InSession(decoded(owner)?, decoded(path)?)),
            "call" => Some(Self::OfCall(decoded(owner)?, decoded(path)?)),
            _ => None,
        }
    }
}

impl std::fmt::Display for FileUri {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (kind, owner, path) = match self {
            Self::InSession(owner, path) => ("session", owner, path),
            Self::OfCall(owner, path) => ("call", owner, path),
        };
        let parts: Vec<_> = path.split('/').map(encoded).collect();
        // Without the `@`, a client would take a session named `..` for a step up.
        write!(f, "wardian://{kind}/@{}/{}", encoded(owner), parts.join("/"))
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The value of `Content-Disposition` for a download.
pub fn attachment(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default();
    format!("attachment; filename*=UTF-8''{}", encoded(&printable(name)))
}

/// Without what would steer a terminal, or turn the end of a name around in a file manager.
pub fn printable(name: &str) -> String {
    let steers = |it: char| {
        it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    name.replace(steers, "_")
}

/// `report (2).xlsx` for the second. The first keeps its name.
pub fn numbered(name: &str, number: u32) -> String {
    if number == 1 {
        return name.into();
    }
    let is_ending = |dot: &usize| name.len() - dot <= 16;
    let dot = name.rfind(".tar.").or_else(|| name.rfind('.')).filter(is_ending);
    let (stem, ending) = name.split_at(dot.unwrap_or(name.len()));
    let ending = format!(" ({number}){ending}");
    [&stem[..stem.floor_char_boundary(LONGEST_NAME - ending.len())], &ending].concat()
}
