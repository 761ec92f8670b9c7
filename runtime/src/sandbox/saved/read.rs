//! Makes a state from records, under the loading sandbox's policy and with its functions.
//!
//! - Assumes: only the sandbox's own folder is read as `Source::Folder`.
//! - Does not trust: any record. Each size is checked before anything is unpacked.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::guest::{has_parts, read_manifest, too_much_memory};
use super::{Description, OwnFunction, longest_description};
use crate::sandbox::interpreter::{Interpreter, Manifest};
use crate::sandbox::shared::Sandbox;
use crate::sandbox::state::State;
use wardian_base::arena::BLOCK;
use wardian_base::{Error, Result, fork, headroom};
use wardian_data::{Policy, sessions_full};
use wardian_run::functions::{Bindings, Function};
use wardian_run::records::{Record, SectionKind, broken, index, join, of_kind, total_length};
use wardian_run::{Loading, OsState, PAGE, PAGES_IN_A_CHUNK, Pages, Suspension};
use wardian_vfs::SavedParts;
use wardian_vfs::workspace::Contents;
use wardian_wasm::WASM_PAGE;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Blob,
    /// The very session that was written. It may also declare functions, name its call's caller, and
    /// say that a call was approved.
    Folder,
}

type ByKey<'a> = BTreeMap<u64, Vec<&'a Record<'a>>>;

pub(crate) fn read(sandbox: &Sandbox, blob: &[u8]) -> Result<State> {
    let (records, length) = index(blob)?;
    if length < blob.len() {
        return Err(broken("it has bytes after its end"));
    }
    records.iter().try_for_each(Record::check)?;
    read_records(sandbox, &records, Source::Blob)
}

/// The records match their checksums.
pub(super) fn read_records(
    sandbox: &Sandbox,
    records: &[Record<'_>],
    source: Source,
) -> Result<State> {
    let policy = sandbox.policy();
    let earlier = &records[..records.len() - 1];
    let last = earlier.rsplit(|record| record.kind == SectionKind::End).next().unwrap_or_default();
    let text =
        join(of_kind(last, SectionKind::Description), longest_description(policy), "description")?;
    let description: Description =
        serde_json::from_slice(&text).map_err(|_| broken("its description is bad"))?;
    let Description { memory_bytes, cells, may_hold_input, defined, .. } = description;
    if memory_bytes as u64 > policy.limits.memory {
        return Err(too_much_memory(memory_bytes as u64, sandbox));
    }
    let own = description.own_functions.into_iter().filter(|_| source == Source::Folder);
    let own = own.map(|OwnFunction { name, description, is_awaitable }| {
        Function::of_a_client(name, description, is_awaitable)
    });
    let registry = sandbox.0.functions.with(own.collect())?;
    let bound = description.functions.len();
    let interpreter = find_interpreter(sandbox, records)?;

    let files = by_key(records, SectionKind::File);
    let fill =
        |key, size, file: &File| fill(files.get(&key).map_or(&[], Vec::as_slice), size, file);
    let attachments = attachments(last, policy)?;
    let packs = interpreter.packs.clone();
    let contents = Contents::new(&fill, &sandbox.0.session_files);
    let mut loading = Loading { attachments, contents, policy, packs };
    let away = description
        .saved_at
        .elapsed()
        .ok()
        .filter(|_| source == Source::Folder)
        .unwrap_or_default();
    let needs_entropy = description.needs_entropy || source == Source::Blob;
    let os = OsState::restore(description.os, &mut loading)?.with_running_clock(away);
    let mut suspension =
        description.suspended.map(|it| Suspension::restore(it, &mut loading)).transpose()?;
    if let Some(Suspension { calls, place, .. }) = &mut suspension {
        place.caller.take_if(|_| source == Source::Blob);
        calls.bind_again(&registry, source == Source::Folder).map_err(Error::load)?;
    }
    if defined.max(suspension.as_ref().map_or(0, |call| call.place.defined)) > bound {
        return Err(broken("it lacks the names of its functions"));
    }
    let pages = Arc::new(read_pages(sandbox, &interpreter, records, memory_bytes)?);
    let suspension = suspension.map(Arc::new);
    let functions = Bindings::new(registry, description.functions);
    let warnings = missing_mounts(&os, sandbox);
    let state = State { warnings, ..State::new(interpreter, os, functions) };
    Ok(State { pages, cells, defined, suspension, needs_entropy, may_hold_input, ..state })
}

/// The application hears of them now, and the session's next call has them in its outcome.
fn missing_mounts(os: &OsState, sandbox: &Sandbox) -> Vec<String> {
    let describe = |path| format!("the session had mounted {path:?}, whose source is now missing");
    let warnings: Vec<_> = os.tree.workspace.missing_mounts().iter().map(describe).collect();
    for warning in &warnings {
        sandbox.warn(warning);
    }
    warnings
}

fn find_interpreter(sandbox: &Sandbox, records: &[Record<'_>]) -> Result<Arc<Interpreter>> {
    let manifest = read_manifest(records)?;
    if let Some(known) = sandbox.known_interpreter(&manifest.digest)? {
        return Ok(known);
    }
    // After an upgrade, all sessions want the same one at once.
    sandbox.0.loading.run(|| match sandbox.known_interpreter(&manifest.digest)? {
        Some(known) => Ok(known),
        None if has_parts(records) => sandbox.read_interpreter(manifest, records),
        None => read_kept_interpreter(sandbox, manifest),
    })
}

fn read_kept_interpreter(sandbox: &Sandbox, manifest: Manifest) -> Result<Arc<Interpreter>> {
    let kept =
        sandbox.0.state.as_ref().map(|folder| folder.open_guest(&manifest.digest)).transpose()?;
    let kept = kept.flatten().ok_or_else(|| {
        Error::load(format!(
            "it was saved without its guest, {}; load it with the state folder that keeps that",
            manifest.digest
        ))
    })?;
    sandbox.read_interpreter(manifest, &index(&kept)?.0)
}

fn by_key<'a>(records: &'a [Record<'a>], kind: SectionKind) -> ByKey<'a> {
    let mut found = ByKey::new();
    of_kind(records, kind).for_each(|record| found.entry(record.key).or_default().push(record));
    found
}

fn attachments(records: &[Record<'_>], policy: &Policy) -> Result<SavedParts> {
    // Pipes before the suspended call and after it, its journal, its changed pages and its input,
    // and its open calls.
    let calls =
        (u64::from(policy.functions.concurrency) + 1) * (policy.functions.size + (128 << 10));
    let most = 2 * policy.limits.memory + 3 * policy.sessions.journal + calls;
    if total_length(of_kind(records, SectionKind::Attachment)) > most {
        return Err(Error::load("it holds more than the policy's limits let a session hold"));
    }
    let joined = |pieces: Vec<_>| join(pieces.into_iter(), most, "attachment").map(Some);
    by_key(records, SectionKind::Attachment)
        .into_values()
        .map(joined)
        .collect::<Result<_>>()
        .map(SavedParts)
}

fn fill(pieces: &[&Record<'_>], size: u64, file: &File) -> Result<()> {
    if total_length(pieces.iter().copied()) != size {
        return Err(broken("a file is missing, or has another size"));
    }
    let unwritten = || Error::io("fill the workspace");
    let mut offset = 0;
    for piece in pieces {
        let content = piece.unpack()?;
        if content.iter().any(|byte| *byte != 0) {
            file.write_all_at(&content, offset).map_err(unwritten())?;
        }
        offset += content.len() as u64;
    }
    file.set_len(size).map_err(unwritten())
}

fn read_pages(
    sandbox: &Sandbox,
    interpreter: &Interpreter,
    records: &[Record<'_>],
    memory_bytes: usize,
) -> Result<Pages> {
    let snapshot = (**interpreter.wasm.snapshot_memory()?).as_ref();
    let budgets = &sandbox.0.budgets;
    let bad = || broken("its memory has a bad layout");
    let mut pages = Pages::default().successor();
    memory_bytes.is_multiple_of(WASM_PAGE).then_some(()).ok_or_else(bad)?;
    for (index, versions) in by_key(records, SectionKind::Pages) {
        let start = usize::try_from(index).ok().and_then(|index| index.checked_mul(BLOCK));
        let start = start.filter(|start| *start < memory_bytes).ok_or_else(bad)?;
        headroom::require(4 * BLOCK, "load the session")?;
        let mut content = vec![0; BLOCK.min(memory_bytes - start)];
        let mut changed = BTreeSet::new();
        for version in versions {
            let version = version.unpack()?;
            let (map, mut rest) = version.split_at_checked(PAGES_IN_A_CHUNK / 8).ok_or_else(bad)?;
            for place in
                (0..PAGES_IN_A_CHUNK).filter(|place| map[place / 8] >> (place % 8) & 1 == 1)
            {
                let page = content.get_mut(place * PAGE..(place + 1) * PAGE).ok_or_else(bad)?;
                page.copy_from_slice(rest.split_off(..PAGE).ok_or_else(bad)?);
                changed.insert(place as u8);
            }
        }
        // Those that were released are the snapshot's again.
        changed.retain(|place| content.as_chunks().0[usize::from(*place)] != [0; PAGE]);
        let first = snapshot.get(start..).unwrap_or_default();
        content.iter_mut().zip(first).for_each(|(byte, first)| *byte ^= first);
        budgets.make_room(2 * BLOCK as u64);
        let _hold = fork::hold_off();
        let budget = &budgets.memory;
        pages.replace(start / BLOCK, (&content, &Vec::from_iter(changed)), snapshot, budget);
        if budget.used() > budget.limit() {
            return Err(sessions_full(budget.limit()));
        }
    }
    Ok(pages.finish(memory_bytes, &budgets.memory))
}
