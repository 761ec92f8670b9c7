//! A session's files, as the application reaches them.

use std::io::Read;

use pollster::block_on;
use wardian::{ErrorKind, Function, Policy, Request, Sandbox, Session};

use crate::support::{Expect, Records, sandbox, sandbox_with};

fn run(session: &Session, code: &str) -> wardian::Outcome {
    session.run_blocking(Request::new(code)).unwrap()
}

fn paths(session: &Session, folder: &str) -> Vec<String> {
    let listing = block_on(session.list_files(folder)).unwrap();
    listing.files.into_iter().map(|file| file.path).collect()
}

fn read(session: &Session, path: &str) -> Result<String, ErrorKind> {
    let read = block_on(session.read_file(path));
    read.map(|bytes| String::from_utf8(bytes).unwrap()).map_err(|error| error.kind())
}

#[test]
fn the_code_and_the_application_see_the_same_files_under_every_name() {
    let session = sandbox().session().unwrap();
    block_on(session.write_file("/mnt/data/in/a.txt", "A")).unwrap();
    block_on(session.write_file("/tmp/b", "B")).unwrap();
    let code = "import os\nos.chdir('/mnt/data/in')\n\
        open('/workspace/c', 'w').write(open('a.txt').read() + open('/tmp/b').read())\n\
        os.getcwd(), os.listdir('/mnt')";
    let outcome = run(&session, code);
    assert_eq!(outcome.repr(), "('/mnt/data/in', ['data'])");
    assert_eq!(outcome.files.iter().map(|file| &*file.path).collect::<Vec<_>>(), ["c"]);
    assert_eq!(read(&session, "/work/c").unwrap(), "AB");
    assert_eq!(
        [paths(&session, "."), paths(&session, "/tmp")].concat(),
        ["c", "in/a.txt", "/tmp/b"]
    );
    block_on(session.remove_file("c")).unwrap();
    assert_eq!(read(&session, "c"), Err(ErrorKind::FileNotFound));
}

#[test]
fn no_path_or_link_leads_out() {
    let session = sandbox().session().unwrap();
    let code = "import os; os.symlink('/dev/zero', 'zero'); os.symlink('loop', 'loop'); \
        os.symlink('/usr', 'usr'); os.mkfifo('pipe'); os.mkdir('folder')";
    assert!(run(&session, code).ok());
    for path in
        ["../x", "/etc/passwd", "/workspace2", "/tmp/../usr", "zero", "loop", "pipe", "folder"]
    {
        assert_eq!(read(&session, path), Err(ErrorKind::FileRefused), "{path}");
    }
    for path in ["../x", "/etc/x", "", "a\0", "folder", "usr/x"] {
        assert_eq!(
            block_on(session.write_file(path, "x")).unwrap_err().kind(),
            ErrorKind::FileRefused,
            "{path}"
        );
    }
}

#[test]
fn an_upload_that_is_refused_or_dropped_changes_nothing() {
    let session = sandbox_with(|policy| policy.workspace.size = 10).session().unwrap();
    block_on(session.write_file("a", "first")).unwrap();
    let too_large = block_on(session.write_file("new/a", "x".repeat(11)));
    assert_eq!(too_large.unwrap_err().kind(), ErrorKind::WorkspaceFull);
    block_on(session.upload("a")).unwrap().write(b"dropped").unwrap();

    let mut overtaken = block_on(session.upload("a")).unwrap();
    overtaken.write(b"12345678").unwrap();
    assert!(run(&session, "open('b', 'w').write('bbb')").ok());
    assert_eq!(block_on(overtaken.finish()).unwrap_err().kind(), ErrorKind::WorkspaceFull);
    assert_eq!(
        run(&session, "import os; sorted(os.listdir()), open('a').read()").repr(),
        "(['a', 'b'], 'first')"
    );
}

#[test]
fn files_go_with_checkpoints_forks_and_saves_and_outlast_a_rollback() {
    let session = sandbox().session().unwrap();
    block_on(session.write_file("a", "1")).unwrap();
    let mark = session.checkpoint().unwrap();
    let copies = [session.fork().unwrap(), sandbox().load(&session.save().unwrap()).unwrap()];
    let mut opened = block_on(session.open_file("a")).unwrap();
    block_on(session.write_file("a", "2")).unwrap();
    assert!(run(&session, "import os; os.remove('a'); os.abort()").rolled_back);
    assert_eq!(read(&session, "a").unwrap(), "2");
    session.restore(&mark).unwrap();
    for one in copies.iter().chain([&session]) {
        assert_eq!(read(one, "a").unwrap(), "1");
    }
    let mut text = String::new();
    opened.read_to_string(&mut text).unwrap();
    assert_eq!(text, "1");
}

#[test]
fn a_suspended_session_can_be_read_but_not_changed() {
    let builder = Sandbox::builder(Policy::default()).function(Function::external("ask"));
    let session = builder.build().unwrap().session().unwrap();
    block_on(session.write_file("a", "1")).unwrap();
    assert_eq!(run(&session, "open('a', 'w').write('2'); ask()").pending.len(), 1);
    assert_eq!(read(&session, "a").unwrap(), "1");
    assert_eq!(block_on(session.remove_file("a")).unwrap_err().kind(), ErrorKind::FileRefused);
}

#[test]
fn each_transfer_has_an_audit_record() {
    let records = Records::default();
    let sandbox = Sandbox::builder(Policy::default()).audit(records.clone()).build().unwrap();
    let session = sandbox.session().unwrap().used_by("app");
    block_on(session.write_file("a", "abc")).unwrap();
    let record = records.last();
    assert_eq!(
        [&record["kind"], &record["caller"], &record["tool"]["name"]],
        ["file", "app", "write_file"]
    );
    assert!(record["files"][0]["sha256"].as_str().unwrap().starts_with("ba7816bf"));
    assert!(read(&session, "b").is_err());
    assert_eq!(records.last()["status"], "rejected");
}

#[test]
fn every_run_and_session_starts_with_the_operators_files() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("n.txt");
    std::fs::write(&file, "old").unwrap();
    let builder = Sandbox::builder(Policy::default()).host_file("copy", &file);
    let sandbox = builder.mount("data", folder.path()).mount("one", &file).build().unwrap();
    std::fs::write(&file, "new").unwrap();
    let code =
        "seen = [open(it).read() for it in ('copy', 'data/n.txt', 'one')]; open('copy', 'w'); seen";
    for _ in 0..2 {
        assert_eq!(
            sandbox.run_blocking(Request::new(code)).unwrap().repr(),
            "['old', 'new', 'new']"
        );
    }
    let session = sandbox.session().unwrap();
    assert_eq!(paths(&session, "."), ["copy", "data/n.txt", "one"]);
    assert_eq!(read(&session, "data/n.txt").unwrap(), "new");
    assert!(block_on(session.write_file("data/n.txt", "x")).is_err());
    assert!(block_on(session.remove_file("data/n.txt")).is_err() && file.exists());
}
