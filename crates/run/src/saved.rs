//! A guest's operating system and its suspended call, as a saved session describes them. These
//! types are part of that format.
//!
//! - Assumes: the reader has bounded the description and the attachments.
//! - Does not trust: any of it. Limits are the loading policy's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::SeedableRng;
use serde::{Deserialize, Serialize};

use super::clock::{Clock, Stopwatch};
use super::entropy::Entropy;
use super::functions::{OpenCalls, Waiting};
use super::os_state::OsState;
use super::script_file::{ScriptFile, ScriptName};
use super::shell::{LARGEST_ENVIRONMENT, Shell};
use super::suspension::{RestartPoint, StoppingPlace, Suspension, Used};
use wardian_base::{Error, Result};
use wardian_data::{PendingKind, Policy};
use wardian_vfs::workspace::{Content, Contents, SavedWorkspace};
use wardian_vfs::{Descriptors, Packs, SavedDescriptors, SavedParts, Tree, Workspace, damaged};

const LONGEST_ID: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct SavedOs {
    workspace: SavedWorkspace,
    descriptors: SavedDescriptors,
    /// Since 1970, if the clock is fixed.
    fixed_time: Option<Duration>,
    elapsed: Duration,
    processor_time: Duration,
    /// ChaCha20's key, and how many of its words have been used.
    seeded: Option<([u8; 32], u64)>,
    /// The attachment with the shell's working directory and variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shell: Option<usize>,
    /// A suspended call's: its name, and the attachment with its code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    script: Option<(ScriptName, usize)>,
    #[serde(default)]
    children_started: u32,
}

#[derive(Serialize, Deserialize)]
pub struct SavedSuspension {
    os: SavedOs,
    place: StoppingPlace,
    /// With the attachment that has its pages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    restart: Option<(Used, usize)>,
    journal: usize,
    stdin: Option<usize>,
    calls_made: u32,
    waiting: Vec<SavedCall>,
    /// Tickets and answers.
    ready: Vec<(u32, usize)>,
}

#[derive(Serialize, Deserialize)]
struct SavedCall {
    ticket: u32,
    id: String,
    kind: PendingKind,
    name: String,
    frame: usize,
}

/// What a description refers to, as it is written.
#[derive(Default)]
pub struct Saving {
    pub attachments: SavedParts,
    pub contents: BTreeMap<u64, Content>,
}

/// The same as it is read, and what it must fit.
pub struct Loading<'a> {
    pub attachments: SavedParts,
    pub contents: Contents<'a>,
    pub policy: &'a Policy,
    pub packs: Arc<Packs>,
}

impl OsState {
    pub fn saved(&self, saving: &mut Saving) -> SavedOs {
        SavedOs {
            workspace: self.tree.workspace.saved(&mut saving.contents),
            descriptors: self.descriptors.saved(&mut saving.attachments),
            fixed_time: if let Clock::Fixed { wall, .. } = self.clock { Some(wall) } else { None },
            elapsed: self.clock.elapsed(),
            processor_time: self.processor_time.so_far(),
            seeded: match &self.entropy {
                Entropy::System => None,
                Entropy::Seeded(stream) => Some((stream.get_seed(), stream.get_word_pos() as u64)),
            },
            shell: Some(&self.shell.environment)
                .filter(|bytes| !bytes.is_empty())
                .map(|bytes| saving.attachments.add(bytes.to_vec())),
            script: self.script.as_ref().map(|ScriptFile { name, bytes }| {
                (name.clone(), saving.attachments.add(bytes.to_vec()))
            }),
            children_started: self.children_started,
        }
    }

    /// Its clock stands still.
    pub fn restore(saved: SavedOs, loading: &mut Loading<'_>) -> Result<Self> {
        let policy = &loading.policy.workspace;
        let elapsed = saved.elapsed;
        let descriptors = Descriptors::restore(saved.descriptors, &mut loading.attachments, policy);
        let descriptors = descriptors.map_err(Error::load)?;
        if descriptors.held_bytes() > loading.policy.limits.memory {
            return Err(Error::load("its pipes hold more than the policy's limits.memory"));
        }
        let open = descriptors.private_files();
        let workspace = Workspace::restore(saved.workspace, open, policy, &mut loading.contents)?;
        let seeded = |(key, used): (_, u64)| {
            let mut stream = Box::new(ChaCha20Rng::from_seed(key));
            stream.set_word_pos(used.into());
            Entropy::Seeded(stream)
        };
        let shell = saved.shell.map(|number| loading.attachments.take(number)).transpose();
        let environment = shell.map_err(Error::load)?.unwrap_or_default();
        if environment.len() > LARGEST_ENVIRONMENT {
            return Err(Error::load(damaged("its shell's variables are too large")));
        }
        let script = saved.script.map(|(name, number)| {
            loading.attachments.take(number).map(|bytes| ScriptFile { name, bytes: bytes.into() })
        });
        let real = Clock::Real(Stopwatch::at(elapsed));
        Ok(Self {
            tree: Tree::new(workspace, loading.packs.clone()),
            descriptors,
            clock: saved.fixed_time.map_or(real, |wall| Clock::Fixed { wall, elapsed }),
            processor_time: Stopwatch::at(saved.processor_time),
            entropy: saved.seeded.map_or(Entropy::System, seeded),
            shell: Shell { environment: environment.into(), machine: None },
            script: script.transpose().map_err(Error::load)?,
            children_started: saved.children_started,
        })
    }
}

impl Suspension {
    pub fn saved(&self, saving: &mut Saving) -> SavedSuspension {
        let os = self.os.saved(saving);
        let restart = self.restart.as_ref();
        let restart = restart.map(|it| (it.used, saving.attachments.add(it.pages.to_vec())));
        let mut attach = |bytes: &Vec<u8>| saving.attachments.add(bytes.clone());
        let call = |Waiting { ticket, id, kind, name, frame }: &Waiting| SavedCall {
            ticket: *ticket,
            id: id.clone(),
            kind: *kind,
            name: name.clone(),
            frame: attach(frame),
        };
        SavedSuspension {
            os,
            place: self.place.clone(),
            restart,
            calls_made: self.calls.made,
            waiting: self.calls.waiting.iter().map(call).collect(),
            ready: self
                .calls
                .ready
                .iter()
                .map(|(ticket, answer)| (*ticket, attach(answer)))
                .collect(),
            journal: attach(&self.journal),
            stdin: self.stdin.as_ref().map(attach),
        }
    }

    pub fn restore(saved: SavedSuspension, loading: &mut Loading<'_>) -> Result<Self> {
        let is_id =
            |id: &str| id.len() <= LONGEST_ID && id.bytes().all(|it| it.is_ascii_hexdigit());
        let mut ids: Vec<_> = saved.waiting.iter().map(|call| call.id.as_str()).collect();
        ids.sort_unstable();
        let are_sound = ids.iter().all(|id| is_id(id)) && ids.is_sorted_by(|one, next| one < next);
        if ids.is_empty() || !are_sound || !is_id(&saved.place.id) {
            return Err(Error::load(damaged("its suspended call has bad ids")));
        }
        let os = OsState::restore(saved.os, loading)?;
        let mut take = |number| loading.attachments.take(number).map_err(Error::load);
        let mut calls = OpenCalls { made: saved.calls_made, ..OpenCalls::default() };
        for SavedCall { ticket, id, kind, name, frame } in saved.waiting {
            calls.waiting.push(Waiting { ticket, id, kind, name, frame: take(frame)? });
        }
        for (ticket, answer) in saved.ready {
            calls.ready.push_back((ticket, take(answer)?));
        }
        let restart = match saved.restart {
            Some((used, pages)) => Some(RestartPoint { used, pages: take(pages)?.into() }),
            None => None,
        };
        let journal = take(saved.journal)?;
        let stdin = saved.stdin.map(take).transpose()?;
        if journal.len() as u64 > loading.policy.sessions.journal {
            return Err(Error::load("its suspended call has read more than sessions.journal"));
        }
        Ok(Self { os, restart, journal, calls, stdin, place: saved.place })
    }
}
