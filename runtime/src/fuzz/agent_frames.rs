//! What a microVM's agent might send, if the guest owns it.

use super::generate::{bytes, damage, path, pick, several};
use super::scene::Scene;
use super::{Input, allocation};
use crate::backends::microvm::Report;
use crate::backends::wasm::test_modules;
use crate::data::{Outcome, Request, Status};
use crate::run::Stop;
use arbitrary::Result;
use wardian_guest_linux::frame::{self, Kind};

fn one_frame(input: &mut Input<'_>, likely: &[Kind]) -> Result<Vec<u8>> {
    let wild = Kind::from_byte(input.arbitrary()?);
    let kind = wild.unwrap_or(pick(input, likely)?);
    Ok(kind.frame(&match kind {
        Kind::File | Kind::Folder | Kind::Removed => path(input)?.into_bytes(),
        _ => bytes(input)?.repeat(pick(input, &[1, 1, 60, 200])?),
    }))
}

pub fn agent_frames(input: &mut Input<'_>) -> Result<()> {
    use Kind::{Data, Exit, File, Folder, Python, Removed, Stderr, Stdout, Stop as Ended};
    let running = several(input, 3, |input| one_frame(input, &[Stdout, Stderr, Ended]))?;
    let exit = Exit.frame(&frame::write_numbers(&input.arbitrary::<[u64; 3]>()?));
    let changes = [File, File, Data, Folder, Removed, Python];
    let after = several(input, 12, |input| one_frame(input, &changes))?;
    let stream = damage(input, [running.concat(), exit, after.concat()].concat())?;

    let scene = Scene::new();
    let (policy, request) = (scene.policy(), Request::new("").file("a/b", "given"));
    let mut os = test_modules::os(&policy, &request);
    assert!(request.files.iter().all(|(name, file)| os.add_file(&policy, name, file).is_ok()));
    os.workspace().start_run();
    let mut report = Report::new(&policy.limits, None, 0);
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

    let mut outcome = Outcome::new(Status::Ok);
    outcome.add_output(report.stdout, report.stderr);
    outcome.files = crate::base::executor::block_on(os.workspace().artifacts()).unwrap();
    scene.check(&outcome);
    Ok(())
}
