//! Changes to a workspace as frames, in both directions.
//!
//! - Assumes: a payload's length has been checked.
//! - Does not trust: a frame that comes in. It can reach only the workspace, within its quotas, and
//!   no link is followed.

use wardian_guest_linux::frame::{self, Kind};

use wardian_vfs::workspace::{Change, InodeId, SCRATCH, Timestamp, TooLong, WORK};
use wardian_vfs::{Errno, Fault, FileType, Workspace};

/// With the VM's own name for the root before it, it has to fit Linux's limit.
const LONGEST_PATH: usize = 4000;

/// What a VM that holds `earlier` lacks. The error says why it cannot be given that.
pub fn changes(now: &Workspace, earlier: &Workspace) -> Result<Vec<(String, Change)>, String> {
    now.changes_since(earlier, [frame::WORK, frame::SCRATCH], LONGEST_PATH).map_err(|what| {
        match what {
            TooLong::OnePath => {
                format!("a path or a link is longer than the VM's {LONGEST_PATH} bytes")
            }
            TooLong::AllPaths => "too many files have very long paths to be sent to the VM".into(),
        }
    })
}

/// A file's content is to follow.
pub fn describe(path: &str, change: &Change, workspace: &Workspace) -> (Kind, Vec<u8>) {
    let with = |other: &str| frame::write_pair([path.as_bytes(), other.as_bytes()]);
    match change {
        Change::Removed => (Kind::Removed, path.into()),
        Change::Folder => (Kind::Folder, path.into()),
        Change::File(_) => (Kind::File, path.into()),
        Change::SymbolicLink(target) => (Kind::SymbolicLink, with(target)),
        Change::HardLink(original) => (Kind::HardLink, with(original)),
        Change::Attributes(id) => {
            let found = workspace.metadata(*id).expect("the change comes from this workspace");
            let is_link = found.file_type == FileType::Link;
            let mode = if is_link { frame::NO_MODE } else { found.mode.into() };
            (
                Kind::Attributes,
                [frame::write_numbers(&[mode, found.modified]), path.into()].concat(),
            )
        }
    }
}

fn text(bytes: &[u8]) -> Result<&str, Errno> {
    str::from_utf8(bytes).map_err(|_| Errno::NotUtf8)
}

fn root(name: &str) -> Result<InodeId, Errno> {
    match name {
        frame::WORK => Ok(WORK),
        frame::SCRATCH => Ok(SCRATCH),
        _ => Err(Errno::Invalid),
    }
}

fn place<'p>(workspace: &Workspace, path: &'p [u8]) -> Result<(InodeId, &'p str), Errno> {
    // Or the next VM could not be given it.
    if path.len() > LONGEST_PATH {
        return Err(Errno::NameTooLong);
    }
    let (first, rest) = text(path)?.split_once('/').ok_or(Errno::Invalid)?;
    workspace.place_of(root(first)?, rest)
}

fn find(workspace: &Workspace, path: &[u8]) -> Result<InodeId, Errno> {
    root(text(path)?).or_else(|_| {
        place(workspace, path).and_then(|(folder, name)| workspace.child(folder, name))
    })
}

/// Gives the file that the next `Data` is for, if there is one.
pub(super) fn apply(
    (kind, payload): (Kind, &[u8]),
    workspace: &mut Workspace,
    now: Timestamp,
) -> Result<Option<InodeId>, Fault> {
    if kind == Kind::Attributes {
        let ([mode, modified], path) = frame::read_numbers(payload).ok_or(Errno::Invalid)?;
        let id = find(workspace, path)?;
        if mode != frame::NO_MODE {
            workspace.set_mode(id, mode as u16)?;
        }
        return Ok(workspace.set_times(id, None, Some(modified)).map(|()| None)?);
    }
    let [path, other] = match kind {
        Kind::SymbolicLink | Kind::HardLink => frame::read_pair(payload).ok_or(Errno::Invalid)?,
        _ => [payload, &[]],
    };
    let (folder, name) = place(workspace, path)?;
    match kind {
        Kind::Removed => workspace.remove_all(folder, name, now)?,
        Kind::Folder => _ = workspace.create_folder(folder, name, now)?,
        Kind::SymbolicLink if other.len() > LONGEST_PATH => return Err(Errno::NameTooLong.into()),
        Kind::SymbolicLink => workspace.create_symbolic_link((folder, name), text(other)?, now)?,
        Kind::HardLink => {
            workspace.create_hard_link((folder, name), find(workspace, other)?, now)?
        }
        _ => {
            // In place, so that its other names and a session's open descriptors see the change.
            let existing = workspace.child(folder, name);
            let id = existing.or_else(|_| workspace.create_file(folder, name, now))?;
            return workspace.set_size(id, 0, now).map(|()| Some(id));
        }
    }
    Ok(None)
}
