//! What a VM is sent before each command: its limits, its entropy, and the files that it lacks.
//!
//! - Assumes: the caller bounds the time that this takes.
//! - Does not trust: that the agent takes them.

use std::io;
use std::time::SystemTime;

use wardian_guest_linux::frame::{self, Kind, LARGEST_PAYLOAD};

use super::connection::{FromAgent, ToAgent, host, read_frame, send, send_now};
use super::file_frames;
use wardian_data::Policy;
use wardian_run::{Entropy, Stop};
use wardian_vfs::Workspace;
use wardian_vfs::workspace::Change;

/// What becomes of a VM's files.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Files {
    /// It is new, and ends after this command.
    Once,
    /// It is new, and may be kept.
    First,
    /// It has those of its last command.
    Continued,
}

pub(super) struct Setup<'a> {
    pub policy: &'a Policy,
    pub memory: u64,
    pub has_input: bool,
    pub files: Files,
    /// What the VM's files lack.
    pub changes: Vec<(String, Change)>,
}

impl Setup<'_> {
    pub async fn send(
        self,
        workspace: &mut Workspace,
        from: &mut FromAgent<'_>,
        to: &mut ToAgent<'_>,
    ) -> Result<(), Stop> {
        let Self { policy, memory, has_input, files, changes } = self;
        let mut entropy = [0; 32];
        Entropy::System.fill(&mut entropy).map_err(host("get random bytes"))?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let entries = if policy.workspace.enabled { policy.workspace.entries } else { 0 };
        let setup: frame::Setup = [
            now,
            memory,
            workspace.space().0,
            entries.into(),
            policy.microvm.processes.into(),
            (files != Files::Once).into(),
            (files == Files::Continued).into(),
            has_input.into(),
        ];
        send(to, Kind::Setup, &[&frame::write_numbers(&setup)[..], &entropy].concat()).await?;
        if changes.is_empty() {
            return Ok(());
        }
        let mut chunk = vec![0; LARGEST_PAYLOAD];
        for (path, change) in changes {
            let unreadable = |fault| host("read the workspace")(io::Error::from(fault));
            let (kind, payload) = file_frames::describe(&path, &change, workspace);
            send(to, kind, &payload).await?;
            let Change::File(id) = change else { continue };
            for offset in (0..).step_by(LARGEST_PAYLOAD) {
                match workspace.read_at(id, &mut chunk, offset).map_err(unreadable)? {
                    0 => break,
                    count => send(to, Kind::Data, &chunk[..count]).await?,
                }
            }
        }
        send_now(to, Kind::Ready, &[]).await?;
        match read_frame(from).await? {
            (Kind::Ready, _) => Ok(()),
            _ => Err(Stop::Misbehaved("its agent did not take the files".into())),
        }
    }
}
