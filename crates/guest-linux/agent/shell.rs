//! Carries a session's working directory and exported variables from one bash to the next.
//!
//! They go to the host as the directory, then `NAME=value` for each variable that differs from the
//! policy's, or `NAME` if it was unset, each ended by NUL. Saved sessions hold those bytes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};

use crate::files::{self, WORK};
use crate::frame::LARGEST_PAYLOAD;

pub type Variables = BTreeMap<Vec<u8>, Vec<u8>>;

/// With the script as `$0`. The trap serves `exit`, and the call a script that has its own trap.
pub const COMMAND: &str = r#". /run/shell.sh; . "$0"; { __wardian_keep && :; } 2>/dev/null"#;
const START: &str = "/run/shell.sh";
const NAMES: &str = "/run/exported";
const KEPT: &str = "/run/kept";
/// Bash sets these itself.
const NOT_KEPT: [&[u8]; 5] = [b"PWD", b"SHLVL", b"_", b"SHELLOPTS", b"BASHOPTS"];

/// It starts no program, since that is slow under emulation. An empty entry marks the end.
const KEEP: &str = r#"__wardian_keep() {
    local __wardian_status=$? __wardian_name -
    builtin set +aefuvx
    [[ $__wardian_is_kept ]] && builtin return "$__wardian_status"
    __wardian_is_kept=1
    builtin compgen -e >| /run/exported
    {
        builtin printf '%s\0' "${DIRSTACK[0]}"
        while IFS= builtin read -r __wardian_name; do
            builtin printf '%s=%s\0' "$__wardian_name" "${!__wardian_name}"
        done < /run/exported
        builtin printf '\0'
    } >| /run/kept
    builtin return "$__wardian_status"
}
trap '{ __wardian_keep && :; } 2>/dev/null' EXIT
"#;

fn quoted(text: &[u8]) -> Vec<u8> {
    let parts: Vec<_> = text.split(|byte| *byte == b'\'').collect();
    [b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat()
}

/// Only a shell in process keeps those, as `NAME()=body`.
fn is_function(entry: &[u8]) -> bool {
    entry.iter().take_while(|byte| **byte != b'=').any(|byte| *byte == b'(')
}

pub fn split_variable(entry: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut parts = entry.splitn(2, |byte| *byte == b'=').map(Vec::from);
    parts.next().zip(parts.next())
}

/// Bash takes them on once it has started, so that no variable can keep it from starting.
pub fn prepare(kept: &[u8]) -> io::Result<()> {
    let mut script = Vec::from(KEEP);
    let mut entries = kept.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
    if let Some(directory) = entries.next().filter(|it| *it != WORK.as_bytes()).map(quoted) {
        let otherwise = b" 2>/dev/null || printf 'wardian: cannot enter %q again, so this command starts in /work\\n' ";
        script.extend([b"cd -- ", &directory[..], otherwise, &directory, b" >&2\n"].concat());
    }
    for entry in entries.filter(|entry| !is_function(entry)) {
        let verb = if entry.contains(&b'=') { "export" } else { "unset -v" };
        script.extend(
            [b"builtin ", verb.as_bytes(), b" ", &quoted(entry), b" 2>/dev/null\n"].concat(),
        );
    }
    [NAMES, KEPT].iter().try_for_each(|path| files::make_file(path).map(drop))?;
    fs::write(START, script)
}

/// `None` if bash left nothing whole, or too much.
pub fn collect(mut given: Variables) -> Option<Vec<u8>> {
    let mut left = Vec::new();
    File::open(KEPT).ok()?.take(16 * LARGEST_PAYLOAD as u64).read_to_end(&mut left).ok()?;
    let mut entries = left.strip_suffix(b"\0\0")?.split(|byte| *byte == 0);
    let mut kept = [entries.next().filter(|it| it.starts_with(b"/"))?, b"\0"].concat();
    for entry in entries {
        let (name, value) = split_variable(entry)?;
        let is_bashs = NOT_KEPT.contains(&&name[..]) || name.starts_with(b"__wardian");
        if given.remove(&name) != Some(value) && !is_bashs {
            kept.extend([entry, b"\0"].concat());
        }
    }
    given.keys().for_each(|name| kept.extend([name, &b"\0"[..]].concat()));
    (kept.len() <= LARGEST_PAYLOAD).then_some(kept)
}
