//! Writes a state, whole or as its changes.
//!
//! - Assumes: the state is shared, so none of its files or pages changes meanwhile.
//! - Does not trust: the state's contents, which it never interprets.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::time::SystemTime;

use super::{Description, OwnFunction, longest_description};
use crate::sandbox::state::State;
use wardian_base::{Error, Result, headroom};
use wardian_data::Policy;
use wardian_run::functions::Function;
use wardian_run::records::{PIECE, SectionKind, Writer};
use wardian_run::{PAGE, PAGES_IN_A_CHUNK, Pages, Saving, snapshot_page};

pub(super) const SAVE: &str = "save the session";

/// What a file has already.
#[derive(Clone, Default)]
pub(super) struct Written {
    pub pages_version: u64,
    pub files: HashSet<u64>,
}

pub(crate) fn write(state: &State, policy: &Policy, with_guest: bool) -> Result<Vec<u8>> {
    let guest = if with_guest { state.interpreter.size()? } else { 0 };
    headroom::require(3 * (state.bytes() as usize + guest), SAVE)?;
    let written = state.interpreter.start_file(Vec::new(), with_guest).and_then(|mut writer| {
        Written::default().append(&mut writer, state, policy, &[]).map(|()| writer.0)
    });
    written.map_err(Error::io(SAVE))
}

impl Written {
    pub fn leads_to(&self, pages: &Pages) -> bool {
        [pages.version, pages.parent].contains(&self.pages_version)
    }

    /// The file is new, or [leads to](Self::leads_to) this state. `label` goes in the last record.
    pub fn append(
        &mut self,
        writer: &mut Writer<impl Write>,
        state: &State,
        policy: &Policy,
        label: &[u8],
    ) -> io::Result<()> {
        let mut saving = Saving::default();
        let description = serde_json::to_vec(&describe(state, &mut saving))?;
        if description.len() as u64 > longest_description(policy) {
            return Err(io::Error::other("it has too many listings of folders open"));
        }
        let pages = &state.pages;
        let numbers = match self.pages_version {
            version if version == pages.version => Vec::new(),
            version if version == pages.parent => {
                pages.changed.iter().map(|it| *it as usize).collect()
            }
            _ => pages.numbers(),
        };
        write_pages(writer, state, &numbers)?;
        self.pages_version = pages.version;
        for (key, content) in saving.contents.into_iter().filter(|(key, _)| self.files.insert(*key))
        {
            let mut file = content.open()?;
            let mut piece = Vec::new();
            for offset in (0..content.size).step_by(PIECE) {
                piece.resize((content.size - offset).min(PIECE as u64) as usize, 0);
                file.read_exact(&mut piece)?;
                writer.record(SectionKind::File, key, &piece)?;
            }
        }
        for (number, attachment) in (0..).zip(saving.attachments.0.iter().flatten()) {
            writer.pieces(SectionKind::Attachment, number, attachment)?;
        }
        writer.pieces(SectionKind::Description, 0, &description)?;
        writer.record(SectionKind::End, 0, label)
    }
}

fn describe(state: &State, saving: &mut Saving) -> Description {
    let own = state.functions.registry.functions.iter().filter(|function| function.takes_json);
    let own_function = |Function { name, description, is_awaitable, .. }: &Function| OwnFunction {
        name: name.clone(),
        description: description.clone(),
        is_awaitable: *is_awaitable,
    };
    Description {
        memory_bytes: state.pages.memory_bytes,
        cells: state.cells,
        may_hold_input: state.may_hold_input,
        needs_entropy: state.needs_entropy,
        saved_at: SystemTime::now(),
        functions: state.functions.bound.clone(),
        defined: state.defined,
        own_functions: own.map(own_function).collect(),
        os: state.os.saved(saving),
        suspended: state.suspension.as_ref().map(|call| call.saved(saving)),
    }
}

/// Most of a changed page is still the snapshot's, so the difference packs far better.
fn write_pages(
    writer: &mut Writer<impl Write>,
    state: &State,
    numbers: &[usize],
) -> io::Result<()> {
    let snapshot = (**state.interpreter.wasm.snapshot_memory().map_err(io::Error::other)?).as_ref();
    let mut buffer = [0; PAGE];
    for numbers in numbers.chunk_by(|one, next| one / PAGES_IN_A_CHUNK == next / PAGES_IN_A_CHUNK) {
        let mut content = vec![0; PAGES_IN_A_CHUNK / 8];
        for &number in numbers {
            content[number % PAGES_IN_A_CHUNK / 8] |= 1 << (number % 8);
            let page = state.pages.page(number, snapshot, &mut buffer)?;
            content.extend(
                page.iter().zip(snapshot_page(snapshot, number)).map(|(now, first)| now ^ first),
            );
        }
        writer.record(SectionKind::Pages, (numbers[0] / PAGES_IN_A_CHUNK) as u64, &content)?;
    }
    Ok(())
}
