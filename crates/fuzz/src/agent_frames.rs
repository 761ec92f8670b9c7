//! What a microVM's agent might send, if the guest owns it.

use super::generate::{bytes, damage, path, pick, several};
use super::scene::Scene;
use super::{Input, allocation};
use arbitrary::Result;
use wardian_data::{Outcome, Policy, Request, Status};
use wardian_guest_linux::frame::{self, Kind};
use wardian_microvm::{AgentReport, file_frames};
use wardian_run::Stop;
use wardian_vfs::Workspace;
use wardian_vfs::workspace::{Change, SCRATCH, WORK};
use wardian_wasm::hand_made;

/// Mostly short, so that frames meet at the same names.
fn rooted(input: &mut Input<'_>) -> Result<Vec<u8>> {
    let root = pick(input, &["work/", "work/", "work/", "tmp/", ""])?;
    let likely = pick(input, &["a", "a/b", "a/c", "b", "c", "c/a", "", ""])?;
    let rest = if likely.is_empty() { path(input)? } else { likely.into() };
    Ok(format!("{root}{rest}").into_bytes())
}

fn one_frame(input: &mut Input<'_>, likely: &[Kind]) -> Result<Vec<u8>> {
    let wild = Kind::from_byte(input.arbitrary()?);
    let kind = wild.unwrap_or(pick(input, likely)?);
    Ok(kind.frame(&match kind {
        Kind::File | Kind::Folder | Kind::Removed => rooted(input)?,
        Kind::SymbolicLink => frame::write_pair([&rooted(input)?, path(input)?.as_bytes()]),
        Kind::HardLink => frame::write_pair([&rooted(input)?, &rooted(input)?]),
        Kind::Attributes => {
            [frame::write_numbers(&input.arbitrary::<[u64; 2]>()?), rooted(input)?].concat()
        }
        _ => bytes(input)?.repeat(pick(input, &[1, 1, 60, 200])?),
    }))
}

/// Each path, with all that a VM would see of it.
fn listing(workspace: &mut Workspace) -> Vec<String> {
    let (mut lines, mut paths) = (Vec::new(), vec![("work".into(), WORK), ("tmp".into(), SCRATCH)]);
    while let Some((path, id)) = paths.pop() {
        let children = workspace.children(id).into_iter().flatten();
        paths.extend(children.map(|(name, id)| (format!("{path}/{name}"), *id)));
        let (found, content) = (workspace.metadata(id).unwrap(), workspace.read_whole(id).ok());
        let seen = (found.mode, found.names, found.modified, workspace.link_target(id), content);
        lines.push(format!("{path} {seen:?}"));
    }
    lines
}

/// The host reads what it writes, so it can stand for a VM that holds `earlier` and is sent the rest.
fn check_changes_lead_to(later: &mut Workspace, mut earlier: Workspace, policy: &Policy) {
    let mut report = AgentReport::new(&policy.limits, None, 0);
    let mut frames = vec![(Kind::Exit, vec![0; 24])];
    for (path, change) in file_frames::changes(later, &earlier).unwrap() {
        frames.push(file_frames::describe(&path, &change, later));
        if let Change::File(id) = change {
            frames.push((Kind::Data, later.read_whole(id).unwrap()));
        }
    }
    frames.iter().for_each(|(kind, payload)| report.take(*kind, payload, &mut earlier).unwrap());
    assert!(!report.has_lost_files, "{frames:?}");
    assert_eq!(listing(&mut earlier), listing(later));
}

pub fn agent_frames(input: &mut Input<'_>) -> Result<()> {
    use Kind::{Attributes, HardLink, Shell, SymbolicLink};
    use Kind::{Data, Exit, File, Folder, Python, Removed, Stderr, Stdout, Stop as Ended};
    let running = several(input, 3, |input| one_frame(input, &[Stdout, Stderr, Ended]))?;
    let exit = Exit.frame(&frame::write_numbers(&input.arbitrary::<[u64; 3]>()?));
    let changes =
        [File, File, Data, Folder, Removed, Python, SymbolicLink, HardLink, Attributes, Shell];
    let after = several(input, 12, |input| one_frame(input, &changes))?;
    let stream = damage(input, [running.concat(), exit, after.concat()].concat())?;

    let scene = Scene::new();
    let (policy, request) = (scene.policy(), Request::new("").file("a/b", "given"));
    let mut os = hand_made::os(&policy, &request);
    assert!(
        request.program.files.iter().all(|(name, file)| os.add_file(&policy, name, file).is_ok())
    );
    os.workspace().start_run();
    let (before, mut report) = (os.workspace().clone(), AgentReport::new(&policy.limits, None, 0));
    let mut rest = stream.as_slice();
    allocation::within(1 << 20, || {
        while let Some((header, after)) = rest.split_first_chunk().filter(|_| !report.is_done)
            && let Some((kind, length)) = frame::read_header(*header)
            && let Some((payload, after)) = after.split_at_checked(length)
        {
            match report.take(kind, payload, os.workspace()) {
                Ok(()) => rest = after,
                Err(Stop::Misbehaved(_)) => break,
                Err(other) => panic!("a frame made the host fail: {other}"),
            }
        }
    });

    check_changes_lead_to(os.workspace(), before, &policy);

    let mut outcome = Outcome::new(Status::Ok);
    wardian_run::add_output(&mut outcome, report.stdout, report.stderr);
    wardian_base::executor::block_on(os.workspace().add_artifacts_to(&mut outcome)).unwrap();
    scene.check(&outcome);
    Ok(())
}
