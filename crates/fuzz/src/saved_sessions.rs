//! A saved session that has been damaged, or forged with right checksums, and is then used.

use arbitrary::Result;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::generate::{damage, path, pick};
use super::scene::Scene;
use super::{Input, allocation, scene};
use wardian::Answers;
use wardian::Sandbox;
use wardian_base::{Error, ErrorKind};
use wardian_data::Request;
use wardian_run::functions::{Approval, Function};
use wardian_run::records::{Writer, index};

const DESCRIPTION: u32 = 9;
const START: &str = "
import os
os.mkdir('a'); open('a/b', 'w').write('given'); os.link('a/b', 'c'); os.symlink('a/b', 'd')
file, (source, sink) = os.open('c', os.O_RDWR), os.pipe(); os.write(sink, b'unread')
def use():
    for fd in range(8):
        for act in (lambda: os.write(fd, b'x'), lambda: os.ftruncate(fd, 2), lambda: print(os.read(fd, 99))):
            try: act()
            except OSError: pass
    for folder, _, names in os.walk('.'):
        for name in names:
            try: print(open(f'{folder}/{name}').read()); os.rename(f'{folder}/{name}', name + 'x')
            except OSError: pass
    os.closerange(3, 8)";
const SUSPENDS: &str =
    "import asyncio; os.remove('c'); await asyncio.gather(later(1), asked(input())); use()";

/// With its blobs, which lack their guest: one that is at rest, and one that is suspended. The
/// state folder has the guest.
type Saved = (Scene, Sandbox, [Vec<u8>; 2], TempDir);

fn save() -> Saved {
    let scene = Scene::new();
    let mut policy = scene.policy();
    policy.limits.fuel *= 10;
    let asked = Function::new_async("asked", async |_| Ok(1.into())).changes_state();
    let sandbox = Sandbox::builder(policy).approve_or_defer(|_| Approval::Deferred);
    let sandbox =
        sandbox.function(Function::external("later").awaitable()).function(asked.awaitable());
    let state = TempDir::new().unwrap();
    let sandbox = sandbox.state(state.path()).build().unwrap();
    let session = sandbox.session().unwrap();
    let requests = [
        Request::new(START).mount("m", scene.path("public")),
        Request::new(SUSPENDS).stdin("1\n2"),
    ];
    let blobs = requests.map(|request| {
        assert_eq!(session.run_blocking(request).unwrap().error, None);
        session.save_without_guest().unwrap()
    });
    (scene, sandbox, blobs, state)
}

/// Replaces, removes or repeats some part of it.
fn forge(input: &mut Input<'_>, json: &mut Json, private: &str) -> Result<()> {
    let goes_deeper = input.ratio(15, 16)?;
    match json {
        Json::Object(fields) if goes_deeper && !fields.is_empty() => {
            // Mostly where there is most to get wrong.
            let weights = fields.values().map(|value| value.to_string().len());
            let mut at = input.choose_index(weights.sum())?;
            let is_chosen = |value: &&mut Json| {
                at.checked_sub(value.to_string().len()).map(|rest| at = rest).is_none()
            };
            forge(input, fields.values_mut().find(is_chosen).unwrap(), private)?;
        }
        Json::Array(items) if !items.is_empty() => match input.choose_index(items.len())? {
            at if goes_deeper => forge(input, &mut items[at], private)?,
            at if input.arbitrary()? => items.push(items[at].clone()),
            at => _ = items.remove(at),
        },
        Json::Bool(flag) => *flag ^= true,
        Json::Number(_) => {
            *json =
                pick(input, &[0, 1, 2, 3, 4, 5, 6, 7, 1 << 16, u32::MAX.into(), u64::MAX])?.into()
        }
        _ => {
            let choices = [
                json!(path(input)?),
                json!(private),
                json!({"mount": private}),
                json!({"mounted": private}),
                json!({"folder": [["up", 1]]}),
                json!({"private": 3}),
                json!({"pipe": 0}),
                json!("call"),
                json!(0),
                Json::Null,
            ];
            *json = input.choose(&choices)?.clone();
        }
    }
    Ok(())
}

/// Changes the records' keys and contents and mends the checksums, as a forger would.
fn rewrite(bytes: &[u8], mut change: impl FnMut(u32, &mut u64, &mut Vec<u8>)) -> Vec<u8> {
    let mut writer = Writer::start(Vec::new()).unwrap();
    for mut record in index(bytes).unwrap().0 {
        let mut content = record.unpack().unwrap();
        change(record.kind as u32, &mut record.key, &mut content);
        writer.record(record.kind, record.key, &content).unwrap();
    }
    writer.0
}

pub fn saved_sessions(input: &mut Input<'_>) -> Result<()> {
    thread_local! {
        static SAVED: Saved = save();
    }
    SAVED.with(|saved| check(input, saved))
}

fn check(input: &mut Input<'_>, (scene, sandbox, blobs, _): &Saved) -> Result<()> {
    let (private, blob) = (scene.path("private").display().to_string(), input.choose(blobs)?);
    let chosen = pick(input, &[DESCRIPTION, DESCRIPTION, DESCRIPTION, DESCRIPTION, 1, 6, 7, 8, 0])?;
    let forged = rewrite(blob, |kind, key, content| {
        let mut change = || -> Result<()> {
            if kind == DESCRIPTION {
                let mut json = serde_json::from_slice(content).unwrap();
                (0..input.int_in_range(1..=3)?)
                    .try_for_each(|_| forge(input, &mut json, &private))?;
                *content = json.to_string().into();
            } else if input.ratio(1, 4)? {
                *key = pick(input, &[0, 1, 31, 32, 4096, u64::MAX])?;
            } else {
                *content = damage(input, content.clone())?;
            }
            Ok(())
        };
        let _ = (kind == chosen).then(&mut change);
    });
    let forged = if chosen == 0 { damage(input, forged)? } else { forged };
    let session = match allocation::within(16 << 20, || sandbox.load(&forged)) {
        Ok(session) => session,
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Load, "{error}");
            return Ok(());
        }
    };
    let answers = session.pending().unwrap().into_iter().fold(Answers::new(), |answers, call| {
        assert!(
            call.name == "later" || call.kind.as_str() == "approval",
            "it skipped its approval"
        );
        if call.kind.as_str() == "call" {
            answers.value(call.id, 1)
        } else {
            answers.approval(call.id, true)
        }
    });
    let resumed = session.resume_blocking(answers);
    let kind = resumed.as_ref().err().map(Error::kind);
    assert!(matches!(kind, None | Some(ErrorKind::Resume)), "{resumed:?}");
    session.cancel().unwrap();
    for mut outcome in
        resumed.into_iter().chain([session.run_blocking(Request::new("use()")).unwrap()])
    {
        scene::check_outcome(&outcome, sandbox.policy());
        // The scene lasts, so nothing is saved in it.
        (outcome.files, outcome.usage.fuel) = (Vec::new(), 0);
        scene.check(&outcome);
    }
    sandbox.load(&session.save_without_guest().unwrap()).unwrap();
    scene::check_next_run_is_clean();
    Ok(())
}

#[test]
fn a_guest_whose_stack_is_beyond_its_memory_is_refused() {
    let sample = include_bytes!("../../../fixtures/stored/session-1/tiny.session");
    let forged = rewrite(sample, |kind, _, content| {
        if kind == 1 {
            let text = String::from_utf8_lossy(content);
            *content =
                text.replace(r#""stack_bytes":0"#, r#""stack_bytes":18446744073709551615"#).into();
        }
    });
    assert!(scene::sandbox().load(&forged).unwrap_err().to_string().contains("stack is larger"));
}
