//! Files on their way in and out.

use std::fs;
use std::os::unix::fs::symlink;

use wardian::{Outcome, Request, Status};

use crate::support::{Expect, assert_contains, run, run_code, sandbox, sandbox_with};

fn artifacts(outcome: &Outcome) -> Vec<(&str, &str)> {
    outcome.files.iter().map(|file| (&*file.path, str::from_utf8(&file.content).unwrap())).collect()
}

#[test]
fn new_and_changed_files_come_back_even_after_a_limit() {
    let folder = tempfile::tempdir().unwrap();
    let original = folder.path().join("sales.csv");
    fs::write(&original, "a,1\n").unwrap();
    let code = "
import os, pathlib, tempfile
with open('in/sales.csv', 'a') as file: file.write('b,2\\n')
os.rename('old', 'new')
os.remove('gone')
(pathlib.Path.home() / 'ø.txt').write_text(open('kept').read())
tempfile.mkstemp()
while True: pass";
    let request = Request::new(code).host_file("in/sales.csv", &original).fuel(100_000_000);
    let outcome = run(request.file("kept", "k").file("old/moved", "m").file("gone", ""));
    assert_eq!(outcome.status, Status::OutOfFuel, "{outcome:#?}");
    assert_eq!(
        artifacts(&outcome),
        [("in/sales.csv", "a,1\nb,2\n"), ("new/moved", "m"), ("ø.txt", "k")]
    );
    assert_eq!(fs::read_to_string(original).unwrap(), "a,1\n");
}

#[test]
fn each_name_of_a_file_comes_back_whatever_its_mode_and_no_symbolic_link_does() {
    let code = "
import os
with open('file', 'w') as file: file.write('text')
os.link('file', 'second')
os.symlink('file', 'symbolic')
os.symlink('/usr/share/licenses', 'outward')
os.chmod('file', 0)
os.chmod('.', 0)";
    assert_eq!(artifacts(&run_code(code)), [("file", "text"), ("second", "text")]);
}

#[test]
fn writes_to_a_mapping_that_was_never_closed_reach_the_file_and_reads_change_nothing() {
    for ending in ["", "os._exit(0)", "1 / 0"] {
        let code = "import mmap, os\n\
            read, changed = (mmap.mmap(os.open(name, os.O_RDWR), 0) for name in 'ab')\n\
            changed[:] = read[:]\n";
        let request = Request::new(format!("{code}{ending}")).file("a", "new").file("b", "old");
        assert_eq!(artifacts(&run(request)), [("b", "new")], "{ending}");
    }
}

#[test]
fn a_file_that_was_never_closed_is_flushed() {
    let outcome = run_code(
        "import gzip\nplain = open('plain', 'w'); plain.write('kept')\npacked = gzip.open('packed', 'wt'); packed.write('kept too')",
    );
    let packed = outcome.files[0].content.clone();
    assert_eq!(outcome.files[1].content, b"kept");
    assert_eq!(
        run(Request::new("import gzip; gzip.open('packed').read()").file("packed", packed)).repr(),
        "b'kept too'"
    );
}

#[test]
fn a_name_that_leaves_the_workspace_is_refused() {
    let long = "n".repeat(256);
    for (name, why) in [
        ("../up", "\"..\""),
        ("a/../../up", "\"..\""),
        ("/etc/passwd", "absolute"),
        ("", "not a file's name"),
        ("folder/", "not a file's name"),
        ("a\0b", "not a file's name"),
        ("file/below", "runs through a file"),
        (&long, "255 bytes"),
    ] {
        let outcome = run(Request::new("print('ran')").file("file", "").file(name, "x"));
        assert_contains(outcome.message(Status::Rejected), why);
        assert_eq!((outcome.stdout.as_str(), outcome.files.len()), ("", 0));
    }
}

#[test]
fn a_file_that_cannot_go_in_is_refused_without_naming_the_hosts_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::File::create(path("huge")).unwrap().set_len(1 << 40).unwrap();
    symlink(path("huge"), path("link")).unwrap();
    for (name, why) in [
        ("huge", "workspace.size (64MiB)"),
        ("link", "is a link"),
        ("absent", "No such file"),
        (".", "not a regular file"),
    ] {
        let outcome = run(Request::new("1").host_file("data", path(name)));
        assert_contains(outcome.message(Status::Rejected), why);
        assert!(!outcome.message(Status::Rejected).contains(folder.path().to_str().unwrap()));
    }
    let closed = sandbox_with(|policy| policy.workspace.enabled = false);
    assert_contains(
        closed.run_blocking(Request::new("1").file("a", "")).unwrap().message(Status::Rejected),
        "no workspace",
    );
}

#[test]
fn a_mount_is_read_only_follows_no_link_and_needs_a_listed_root() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir_all(path("root/set/deep")).unwrap();
    fs::create_dir(path("root-sibling")).unwrap();
    fs::write(path("secret"), "secret").unwrap();
    fs::write(path("root/set/deep/rows.csv"), "rows").unwrap();
    fs::File::create(path("root/large")).unwrap().set_len(5 << 30).unwrap();
    symlink(path("secret"), path("root/set/escape")).unwrap();
    symlink(folder.path(), path("root/set/above")).unwrap();
    let granted = sandbox_with(|policy| policy.workspace.mount_roots = vec![path("root")]);

    let code = "
import os
def error(attempt, *args):
    try: attempt(*args)
    except OSError as error: return error.strerror
rows = 'data/deep/rows.csv'
large = open('large', 'rb'); large.seek(-2, os.SEEK_END)
print(open(rows).read(), large.read(), os.listdir('data'), os.listdir('data/..'), os.listdir('data/deep/../../..'))
print({error(open, name) for name in ('data/escape', 'data/above/secret', 'data/../large/../secret')} - {'Not a directory'})
print({error(open, rows, 'a'), error(open, 'data/new', 'w'), error(os.remove, rows), error(os.remove, 'large'),
       error(os.rename, rows, 'x'), error(os.mkdir, 'data/x'), error(os.utime, rows), error(os.truncate, rows, 0)})";
    let outcome = granted
        .run_blocking(
            Request::new(code).mount("data", path("root/set")).mount("large", path("root/large")),
        )
        .unwrap();
    let expected = "rows b'\\x00\\x00' ['deep'] ['data', 'large'] ['dev', 'tmp', 'usr', 'work']\n\
                    {'No such file or directory'}\n{'Read-only file system'}\n";
    assert_eq!((outcome.stdout.as_str(), outcome.files.len()), (expected, 0), "{outcome:#?}");

    for (sandbox, name, why) in [
        (sandbox(), "root/set", "mount_roots"),
        (&granted, "secret", "mount_roots"),
        (&granted, "root-sibling", "mount_roots"),
        (&granted, "root/../secret", "mount_roots"),
        (&granted, "root/set/escape", "a link"),
        (&granted, "root/set/above/secret", "a link"),
    ] {
        let outcome = sandbox.run_blocking(Request::new("1").mount("data", path(name))).unwrap();
        assert_contains(outcome.message(Status::Rejected), why);
    }
}

#[test]
fn saving_follows_no_link_and_loses_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir(path("out")).unwrap();
    fs::write(path("victim"), "intact").unwrap();
    symlink(path("victim"), path("out/a-link")).unwrap();
    symlink(folder.path(), path("out/b-folder")).unwrap();
    fs::hard_link(path("victim"), path("out/c-hard")).unwrap();
    let code = "
import os
for name in ('a-link', 'b-folder/victim', 'c-hard', 'd/plain'):
    os.makedirs(os.path.dirname(name) or '.', exist_ok=True)
    open(name, 'w').write('new')";
    let mut outcome = run_code(code);
    assert_contains(
        &outcome.save_files(path("out")).unwrap_err().to_string(),
        "\"a-link\" exists there as a link",
    );
    outcome.files[0].path = "../victim".into();
    assert_contains(&outcome.save_files(path("out")).unwrap_err().to_string(), "\"..\"");
    let read = |name| fs::read_to_string(path(name)).unwrap();
    assert_eq!([read("victim"), read("out/c-hard"), read("out/d/plain")], ["intact", "new", "new"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_callers_see_nothing_of_each_other() {
    let code = "
import builtins, os, sys, time
builtins.seen = getattr(builtins, 'seen', '') + me
for folder in ('.', '/tmp'): open(f'{folder}/{me}', 'w').write(me)
open('shared', 'a').write(me)
print(me, end='')
time.sleep(0.3)
[seen, sys.stdin.read(), open('shared').read(), open('given').read(), *os.listdir('/tmp'), *set(os.listdir()) - {'given', 'shared'}]";
    let wide =
        wardian::Sandbox::builder(wardian::Policy::default()).concurrency(200).build().unwrap();
    let mut runs = tokio::task::JoinSet::new();
    for me in (0..200).map(|number| format!("caller-{number}")) {
        let wide = wide.clone();
        runs.spawn(async move {
            let request =
                Request::new(code).caller(&me).input("me", &*me).stdin(&*me).file("given", &*me);
            let outcome = wide.run(request).await.unwrap();
            assert_eq!(
                (&outcome.result, &outcome.stdout),
                (&Some(vec![&*me; 6].into()), &me),
                "{outcome:#?}"
            );
            assert_eq!(artifacts(&outcome), [(&*me, &*me), ("shared", &*me)]);
        });
    }
    assert_eq!(runs.join_all().await.len(), 200);
}

#[test]
fn listings_of_a_folder_are_shared_or_count_as_the_guests_memory() {
    let start = "import os
for n in range(990): open(f'{n:0250}', 'w').close()
held = []
def hold(): held.append(os.scandir()); next(held[-1])\n";
    let limited = |code| run(Request::new(format!("{start}{code}")).memory(48 << 20));
    assert_eq!(limited("for _ in range(250): hold()\nlen([*held[0]])").repr(), "989");
    let distinct = limited("for n in range(250): os.rename(f'{n:0250}', f'x{n:0250}'); hold()");
    assert_contains(distinct.message(Status::OutOfMemory), "48MiB");
}

#[test]
fn far_more_files_than_fit_are_refused_before_any_is_written() {
    let request = (0..3000).fold(Request::new(""), |request, _| request.file("same", "x"));
    assert_contains(run(request).message(Status::Rejected), "3000 files do not fit");
}

/// The Node package gives a fresh run its first slice on the event loop's thread.
#[cfg(target_os = "linux")]
#[test]
fn a_fresh_runs_first_slice_writes_to_no_disk() {
    use std::task::{Context, Waker};

    let writes = || {
        let counters = fs::read_to_string("/proc/thread-self/io").unwrap();
        counters.lines().find(|line| line.starts_with("syscw")).unwrap().to_owned()
    };
    let code = "import os; os.write(os.open('a', os.O_CREAT | os.O_WRONLY), b'x')";
    assert_eq!(artifacts(&run_code(code)), [("a", "x")]);
    // A slice that is slow ends sooner by itself.
    for _ in 0..100 {
        let (before, mut running) = (writes(), std::pin::pin!(sandbox().run(Request::new(code))));
        assert!(running.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(writes(), before);
    }
}
