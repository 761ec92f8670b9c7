//! Saved sessions.

use std::path::Path;

use wardian::{Answers, ErrorKind, Function, Policy, Request, Sandbox, Session, Status};

use crate::support::{Expect, assert_contains, sandbox, sandbox_with};

#[track_caller]
fn eval(session: &Session, code: &str) -> String {
    let outcome = session.run_blocking(Request::new(code)).unwrap();
    assert!(outcome.ok(), "{outcome:#?}");
    outcome.result_repr.unwrap_or_default()
}

#[track_caller]
fn refusal(sandbox: &Sandbox, blob: &[u8]) -> String {
    let error = sandbox.load(blob).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Load, "{error}");
    error.to_string()
}

fn with_state(policy: Policy, folder: &Path) -> Sandbox {
    Sandbox::builder(policy).state(folder).build().unwrap()
}

const STATE: &str = "
import os, queue, random, sqlite3, tempfile, threading, time
numbers = (n for n in range(100)); next(numbers)
big = bytearray(b'x' * 9_000_000)
for n in range(500): open(f'/tmp/{n:0200}', 'w').close()
listing = os.scandir('/tmp'); next(listing)
log = open('log', 'ab', 0); log.write(b'a'); os.link('log', 'twin'); os.symlink('log', 'link')
hidden = tempfile.TemporaryFile(buffering=0); hidden.write(b'h')
source, sink = os.pipe(); os.write(sink, b'unread')
library = open(os.__file__, 'rb', 0); library.read(1)
db = sqlite3.connect('db'); db.execute('create table t as select 7')
jobs, done = queue.Queue(), queue.Queue()
def work():
    while True: done.put(2 * jobs.get())
threading.Thread(target=work, daemon=True).start()
def look():
    jobs.put(21); log.write(b'b')
    return (next(numbers), big.count(b'x'), len([*listing]), open('twin').read(), os.readlink('link'),
        os.pread(hidden.fileno(), 9, 0), os.read(source, 9), library.tell(), done.get(),
        db.execute('select * from t').fetchall(), random.random(), os.urandom(2), time.time())";

#[test]
fn all_of_a_session_comes_back_even_where_the_guest_is_another() {
    let session = sandbox().session().unwrap();
    let start = Request::new(STATE).seed(1).fixed_clock(std::time::UNIX_EPOCH);
    assert_eq!(session.run_blocking(start).unwrap().error, None);
    let (blob, expected) = (session.save().unwrap(), eval(&session, "look()"));
    assert!(
        expected.starts_with("(1, 9000000, 499, 'ab', 'log', b'h', b'unread', 1, 42, [(7,)], ")
    );

    let other = Sandbox::new(Policy::load("math").unwrap()).unwrap();
    let there = other.load(&blob).unwrap();
    let back = sandbox().load(&there.save().unwrap()).unwrap();
    for loaded in [there, back] {
        assert_ne!(loaded.id(), session.id());
        assert_eq!(eval(&loaded, "look()"), expected);
    }
}

#[test]
fn a_state_folder_keeps_the_guest_once_and_the_blob_is_small() {
    let folder = tempfile::tempdir().unwrap();
    let tiny = with_state(tiny_policy(), folder.path()).session().unwrap();
    assert_eq!(tiny.run_blocking(Request::new("")).unwrap().stdout, "caught");
    let (blob, python) =
        (tiny.save_without_guest().unwrap(), with_state(Policy::default(), folder.path()));
    let with_exceptions = |state: Option<&Path>| {
        let mut policy = tiny_policy();
        policy.python.guest = Some(stored("session-1/tiny.guest"));
        state
            .into_iter()
            .fold(Sandbox::builder(policy), |builder, it| builder.state(it))
            .build()
            .unwrap()
    };
    assert_contains(&refusal(&with_exceptions(None), &blob), "without its guest");
    assert_contains(&refusal(&python, &blob), "\"exceptions\"");
    let loaded = with_exceptions(Some(folder.path())).load(&blob).unwrap();
    assert_eq!(loaded.run_blocking(Request::new("")).unwrap().stdout, "caught");

    let session = python.session().unwrap();
    eval(
        &session,
        "import json; rows = [{'n': n} for n in range(100)]; open('f', 'w').write(json.dumps(rows))",
    );
    let blobs = [(); 2].map(|()| session.save_without_guest().unwrap());
    assert!(blobs[0].len() < 200_000, "{} bytes", blobs[0].len());
    assert_eq!(std::fs::read_dir(folder.path().join("guests")).unwrap().count(), 2);
    assert_eq!(eval(&python.load(&blobs[1]).unwrap(), "len(rows)"), "100");
    assert_eq!(
        sandbox().session().unwrap().save_without_guest().unwrap_err().kind(),
        ErrorKind::Config
    );
}

fn stored(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/stored").join(name)
}

fn tiny_policy() -> Policy {
    let mut policy = Policy::default();
    policy.python.guest = Some(stored("bundle-1/tiny.guest"));
    policy
}

fn with_ask() -> Sandbox {
    Sandbox::builder(Policy::default()).function(Function::external("ask")).build().unwrap()
}

/// `tiny.wat` beside it says what the guest does.
#[test]
fn version_1_opens_whole() {
    let session =
        with_ask().load(&std::fs::read(stored("session-1/tiny.session")).unwrap()).unwrap();
    for (count, answer) in [(2, "b"), (3, "c")] {
        if count > 2 {
            session.run_blocking(Request::new("")).unwrap();
        }
        let call = session.pending().unwrap().remove(0);
        assert_eq!((&*call.name, &*call.args), ("ask", &[count.into()][..]));
        let outcome = session.resume_blocking(Answers::new().value(call.id, answer)).unwrap();
        assert_eq!((outcome.status, &*outcome.stdout), (Status::Ok, &*format!("{answer}tiny")));
        assert_eq!(outcome.files[0].content, b"1a2b3c"[..2 * count]);
    }
}

#[test]
fn a_damaged_one_is_refused_by_name() {
    let (blob, sandbox) = (std::fs::read(stored("session-1/tiny.session")).unwrap(), with_ask());
    for at in 0..blob.len() {
        let mut changed = blob.clone();
        changed[at] ^= 4;
        let cause =
            [(16, "not a saved session"), (20, "its format has version"), (usize::MAX, "damaged")];
        assert_contains(
            &refusal(&sandbox, &changed),
            cause.iter().find(|(end, _)| at < *end).unwrap().1,
        );
        assert_contains(
            &refusal(&sandbox, &blob[..at]),
            if at < 20 { "not a saved" } else { "cut short" },
        );
    }
    assert_contains(&refusal(&sandbox, &[&blob[..], b"\n"].concat()), "after its end");
    assert_contains(&refusal(crate::support::sandbox(), &blob), "no function of that name");
}

#[test]
fn none_gains_what_the_loading_policy_lacks() {
    let [folder, state] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("data"), "mounted").unwrap();
    let mut wide = Policy::default();
    wide.workspace.mount_roots = vec![folder.path().into()];
    let session = with_state(wide.clone(), state.path()).session().unwrap();
    let code = "big = bytes(50 << 20); open('f', 'w').write('x' * 9999); files = [open('m/data') for _ in range(9)]";
    assert!(session.run_blocking(Request::new(code).mount("m", folder.path())).unwrap().ok());
    let blob = session.save_without_guest().unwrap();
    let narrower =
        |change: fn(&mut Policy)| sandbox_with(|policy| (*policy = wide.clone(), change(policy)).1);
    assert_eq!(eval(&narrower(|_| {}).load(&blob).unwrap(), "files[0].read()"), "'mounted'");
    assert_contains(
        &refusal(&narrower(|it| it.workspace.mount_roots.clear()), &blob),
        "mount_roots",
    );
    assert_contains(&refusal(&narrower(|it| it.workspace.size = 9000), &blob), "workspace.size");
    assert_contains(&refusal(&narrower(|it| it.workspace.enabled = false), &blob), "no workspace");
    assert_contains(&refusal(&narrower(|it| it.workspace.open_files = 8), &blob), "open_files");
    assert_contains(&refusal(&narrower(|it| it.limits.memory = 40 << 20), &blob), "limits.memory");
    let full = narrower(|it| it.sessions.memory = Some(100_000)).load(&blob).unwrap_err();
    assert_eq!(full.kind(), ErrorKind::SessionLimit);
}

#[test]
fn functions_are_bound_again_by_name() {
    let with = |names: &[&'static str]| {
        let named = |name: &&'static str| {
            Function::new(*name, {
                let name = *name;
                move |_| Ok(name.into())
            })
        };
        names
            .iter()
            .map(named)
            .fold(Sandbox::builder(Policy::default()), |all, one| all.function(one))
            .build()
            .unwrap()
    };
    let session = with(&["a", "b", "c"]).session().unwrap();
    eval(&session, "kept, c = b, 'mine'");
    let loaded = with(&["d", "c", "b"]).load(&session.save().unwrap()).unwrap();
    assert_eq!(eval(&loaded, "kept(), b(), c, d()"), "('b', 'b', 'mine', 'd')");
    assert_contains(
        loaded.run_blocking(Request::new("a()")).unwrap().message(Status::Exception),
        "no longer",
    );
}
