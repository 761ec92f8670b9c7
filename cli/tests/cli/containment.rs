//! Workspaces on the disk, policies, the audit log and the terminal, as an operator meets them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value as Json;

use crate::support::{Drive, next_line, wait, wardian};

fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Starts `code`, and returns once it has run and is waiting for input.
fn paused(temp: &Path, code: &str) -> Child {
    let code = format!("{code}\nprint(flush=True)\ninput()");
    let mut child = wardian(&["run", "-c", &code]).env("TMPDIR", temp).spawn().unwrap();
    assert_eq!(next_line(&mut child), "\n");
    child
}

const WRITE: &str = "open('f', 'w').write('data')";

#[test]
fn the_typical_job_leaves_only_its_artifacts_and_its_record() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("temp")).unwrap();
    fs::write(folder.path().join("q3:final.csv"), "n\n2\n5\n").unwrap();
    let code = "import csv; total = sum(int(row['n']) for row in csv.DictReader(open('sales.csv')))\n\
                open('total.txt', 'w').write(str(total)); open('q3:final.csv'); total";
    let flags = [
        "--file",
        "q3:final.csv:sales.csv",
        "--file",
        "q3:final.csv",
        "--out",
        "out",
        "--audit",
        "log",
        "--policy",
        "data",
    ];
    let finished = wardian(&["eval", code])
        .args(flags)
        .current_dir(&folder)
        .env("TMPDIR", folder.path().join("temp"))
        .finish();
    assert_eq!(finished.success(), "7\n");
    assert_eq!(entries(folder.path().join("out")), [folder.path().join("out/total.txt")]);
    assert!(entries(folder.path().join("temp")).is_empty());
    let record: Json =
        serde_json::from_slice(&fs::read(folder.path().join("log")).unwrap()).unwrap();
    assert_eq!([&record["policy"]["name"], &record["artifacts"][0]["path"]], ["data", "total.txt"]);
}

#[test]
fn a_batch_saves_files_by_line_and_records_bad_lines() {
    let folder = tempfile::tempdir().unwrap();
    let lines = format!("nonsense\n{{\"code\": \"{WRITE}; 1 / 0\"}}");
    wardian(&["batch", "--out", "out", "--audit", "log"])
        .current_dir(&folder)
        .feed(lines)
        .success();
    assert_eq!(fs::read_to_string(folder.path().join("out/2/f")).unwrap(), "data");
    assert_eq!(fs::read_to_string(folder.path().join("log")).unwrap().lines().count(), 2);
}

#[test]
fn the_directory_is_made_late_and_private_and_holds_few_descriptors() {
    let temp = tempfile::tempdir().unwrap();
    let idle = paused(temp.path(), "import os, wave; os.listdir()");
    assert!(entries(&temp).is_empty());
    let busy = paused(
        temp.path(),
        "files = [open(str(n), 'wb', 0) for n in range(200)]\nfor f in files: f.write(b'x')",
    );
    let [workspace] = &entries(&temp)[..] else { panic!("there is one workspace") };
    assert_eq!(
        (workspace.metadata().unwrap().mode() & 0o777, entries(workspace).len()),
        (0o700, 200)
    );
    let descriptors = |child: &Child| entries(format!("/proc/{}/fd", child.id())).len();
    assert!(descriptors(&busy) <= descriptors(&idle) + 5);
    wait(idle);
    wait(busy);
}

#[test]
fn it_is_removed_after_every_ending() {
    let temp = tempfile::tempdir().unwrap();
    for (ending, code) in
        [("pass", 0), ("1 / 0", 1), ("import os; os.abort()", 125), ("while True: pass", 124)]
    {
        let mut run = wardian(&["run", "--timeout", "500ms", "-c", &format!("{WRITE}\n{ending}")]);
        assert_eq!((run.env("TMPDIR", temp.path()).finish().code, entries(&temp).len()), (code, 0));
    }
    for signal in [Signal::INT, Signal::TERM] {
        let mut child = paused(temp.path(), WRITE);
        let _open = child.stdin.take();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!((wait(child).code, entries(&temp).len()), (130, 0));
    }
}

#[test]
fn a_later_start_sweeps_what_a_killed_process_left_and_nothing_else() {
    let temp = tempfile::tempdir().unwrap();
    let precious = temp.path().join("precious");
    fs::create_dir_all(precious.join("inside")).unwrap();
    std::os::unix::fs::symlink(&precious, temp.path().join("wardian-workspace-planted")).unwrap();
    let live = paused(temp.path(), WRITE);
    let before = entries(&temp);
    let mut killed = paused(temp.path(), WRITE);
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(entries(&temp).len(), 4);

    wardian(&["eval", "1"]).env("TMPDIR", temp.path()).finish().success();
    assert_eq!((entries(&temp), entries(&precious).len()), (before, 1));
    wait(live);
}

#[test]
fn a_failure_of_the_hosts_disk_is_not_blamed_on_the_code() {
    let run = wardian(&["run", "-c", WRITE]).env("TMPDIR", "/nonexistent").finish();
    run.fails(125, "cannot use the workspace on disk");
}

#[test]
fn code_does_not_run_without_its_log() {
    for log in ["/dev/full", "/nonexistent/log"] {
        let finished = wardian(&["run", "-c", "print('ran')", "--audit", log]).finish();
        finished.fails(125, "cannot write the audit log");
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn policies_can_be_shown_and_checked() {
    let shown = wardian(&["policy", "show", "pure"]).finish();
    assert!(
        shown.success().contains("timeout = \"1s\"\n")
            && shown.stdout.contains("output = \"1MiB\"\n")
    );
    wardian(&["policy", "check", "/dev/stdin"]).feed(shown.stdout).success();
    wardian(&["policy", "check", "/dev/stdin"])
        .feed("version = 1\n[limits]\nfule = 1")
        .fails(2, "line 3: unknown key `fule`");
    wardian(&["eval", "--policy", "pure", "().__class__"]).finish().fails(126, "private attribute");
}

#[test]
fn a_guest_cannot_drive_a_real_terminal() {
    let code = r"s = '\x1b]0;title\x07\x1b[32mgreen'; print(s); raise ValueError(s)";
    let mut in_terminal = Command::new("python3");
    in_terminal.args([
        "-c",
        "import pty, sys; pty.spawn(sys.argv[1:])",
        env!("CARGO_BIN_EXE_wardian"),
        "run",
        "-c",
        code,
    ]);
    let shown = String::from_utf8(in_terminal.output().unwrap().stdout).unwrap();
    assert_eq!(shown.matches("\\u001b]0;title\\u0007\x1b[32mgreen").count(), 2, "{shown:?}");
    assert!(!shown.contains("\x1b]"));
}
