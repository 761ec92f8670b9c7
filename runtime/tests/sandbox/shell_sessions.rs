//! What a session's shell keeps from one command to the next.

use std::time::Duration;

use wardian::{Outcome, Request, Sandbox, Session, Status};

use crate::microvm::sandbox;
use crate::support::{Expect, assert_contains};

fn run(session: &Session, command: &str) -> Outcome {
    session.run_blocking(Request::shell(command)).unwrap()
}

#[track_caller]
fn output(session: &Session, command: &str) -> String {
    let outcome = run(session, command);
    assert!(outcome.ok() && outcome.stderr.is_empty() && !outcome.rolled_back, "{outcome:#?}");
    outcome.stdout
}

#[track_caller]
fn python(session: &Session, code: &str) -> String {
    let outcome = session.run_blocking(Request::new(code)).unwrap();
    assert!(outcome.ok(), "{outcome:#?}");
    outcome.repr().into()
}

/// A VM that has only what the host keeps.
fn reloaded(session: &Session) -> Session {
    sandbox().load(&session.save().unwrap()).unwrap()
}

/// Tells one VM from another: a clone's processes are numbered from where its template's ended.
fn process_number(session: &Session) -> u32 {
    output(session, "echo $$").trim().parse().unwrap()
}

const USE_NUMBERS: &str = "for _ in {1..30}; do (:); done";

const EVERYTHING: &str = "find /work /tmp -mindepth 1 -printf '%p %y %m %n %T@ %l\\n' | sort
    find /work /tmp -type f -readable | sort | xargs -r -d '\\n' md5sum; pwd; env | sort";

#[test]
fn the_directory_variables_modes_links_times_and_tmp_last() {
    let session = sandbox().session().unwrap();
    output(
        &session,
        "mkdir -p \"it's/a b\"; cd it*/a*; printf '#!/bin/sh\\necho ran' > run; chmod 750 run
        ln -s run soft; ln run hard; touch -d @86400.5 run; echo kept > /tmp/t; mkfifo pipe
        export TEXT=$'two\\nlines \\'$(id)\\' \\xff' PATH=.:$PATH; unset LANG; unexported=1",
    );
    let look =
        "pwd; soft; stat -c '%a %h %.1Y' hard; cat /tmp/t; ls; printf %q \"$TEXT$LANG$unexported\"";
    let expected = "/work/it's/a b\nran\n750 2 86400.5\nkept\nhard\nrun\nsoft\n$'two\\nlines \\'$(id)\\' \\377'";
    assert_eq!(output(&reloaded(&session), look), expected);
    assert_eq!(output(&session, look), expected);
    let code = "import os; os.chdir(\"it's/a b\"); found = os.stat('soft')\n\
        oct(found.st_mode), found.st_nlink, found.st_mtime, open('/tmp/t').read()";
    assert_eq!(python(&session, code), r"('0o100750', 2, 86400.5, 'kept\n')");
}

#[test]
fn the_host_and_the_vm_agree_after_every_kind_of_change() {
    let session = sandbox().session().unwrap();
    for command in [
        "mkdir -p a/b/c z/d; echo 1 > a/b/c/f; echo 2 > z/d/g; echo 3 > h; ln h a/h; ln -s none l",
        "mv z/d a/d; mv a/b moved; echo 4 >> moved/c/f; mkdir a/b",
        "ln h brief; echo 5 >> brief; rm brief; mv a t; mv moved a; mv t moved",
        "rm h l; mkdir h; rmdir z; ln -s h z; echo 6 > l; chmod 0 moved/d/g; chmod 500 a/c",
        "cp -p l /tmp/old; echo 7 > l; touch -r /tmp/old l; ln -P z z2; touch -h -d @5 z",
        "python3 -S -c \"import mmap; f = open('l', 'r+'); m = mmap.mmap(f.fileno(), 0); m[0] += 1\"",
    ] {
        output(&session, command);
        assert_eq!(
            output(&reloaded(&session), EVERYTHING),
            output(&session, EVERYTHING),
            "{command}"
        );
    }
    for code in [
        "import os; os.link('l', '/tmp/l'); os.rename('moved', 'h/in'); os.symlink('/etc', 'e')",
        "open('l', 'a').write('9'); os.utime('h', (1, 2)); os.remove('z'); os.mkdir('z', 0o700)",
    ] {
        python(&session, code);
        assert_eq!(output(&reloaded(&session), EVERYTHING), output(&session, EVERYTHING), "{code}");
    }
    assert_eq!(output(&session, "cat /tmp/l h/in/h"), "8\n93\n5\n");
}

#[test]
fn only_what_was_written_is_an_artifact_and_a_file_that_is_given_again_keeps_its_mode() {
    let session = sandbox().session().unwrap();
    output(&session, "touch run other");
    let changed = run(&session, "chmod +x run; echo > other; echo > /tmp/scratch").files;
    assert_eq!(changed.iter().map(|file| &*file.path).collect::<Vec<_>>(), ["other"]);
    let again = session.run_blocking(Request::shell("./run").file("run", "echo new")).unwrap();
    assert_eq!((&*again.stdout, again.files.len()), ("new\n", 0), "{again:#?}");
}

#[test]
fn they_last_however_the_command_ends_or_a_warning_says_so() {
    let session = sandbox().session().unwrap();
    for (number, (ending, code, stdout)) in [
        ("exit 3", Some(3), ""),
        ("set -euC; false; echo unreached", Some(1), ""),
        ("trap 'echo bye $?' EXIT; (exit 4)", Some(4), "bye 4\n"),
        ("exec > /dev/null; IFS=x; set -a; printf() { :; }; read() { :; }", None, ""),
        ("export LD_PRELOAD=/work/none BASH_ENV=/dev/zero", None, ""),
    ]
    .into_iter()
    .enumerate()
    {
        let outcome =
            run(&session, &format!("mkdir /tmp/{number}; cd $_; export N={number}\n{ending}"));
        assert_eq!((outcome.exit_code, &*outcome.stdout, &*outcome.stderr), (code, stdout, ""));
        assert_eq!(output(&session, "echo $PWD $N"), format!("/tmp/{number} {number}\n"));
    }
    output(&session, "unset LD_PRELOAD BASH_ENV");
    assert_eq!(run(&session, "set -x; true").stderr, "++ true\n");
    for lost in ["exec true", "export BIG=$(printf %200000s)"] {
        let outcome = run(&session, &format!("cd /; {lost}"));
        assert_contains(&outcome.warnings.concat(), "as before this command");
        assert_eq!(output(&session, "pwd"), "/tmp/4\n");
    }
    python(&session, "import os; os.rmdir('/tmp/4')");
    let moved = run(&session, "pwd");
    assert_eq!(moved.stdout, "/work\n");
    assert_contains(&moved.stderr, "cannot enter /tmp/4 again");
}

#[test]
fn a_rollback_a_restore_and_a_fork_cover_the_shell() {
    let session = sandbox().session().unwrap();
    output(&session, "mkdir d; cd d; export A=1; touch f /tmp/t");
    let (before, mark) = (output(&session, EVERYTHING), session.checkpoint().unwrap());
    let change = "chmod +x f; rm /tmp/t; ln -s f l; cd /; export A=2";
    let late = Request::shell(format!("{change}; sleep 99")).timeout(Duration::from_secs(2));
    let late = session.run_blocking(late).unwrap();
    assert_eq!((late.status, late.rolled_back), (Status::Timeout, true));
    assert_eq!(output(&session, EVERYTHING), before);

    let fork = session.fork().unwrap();
    output(&fork, change);
    assert_eq!(output(&session, EVERYTHING), before);
    output(&session, change);
    session.restore(&mark).unwrap();
    assert_eq!(output(&session, EVERYTHING), before);
    assert_eq!(output(&fork, "echo $A $PWD"), "2 /\n");
}

#[test]
fn a_vm_goes_on_only_from_its_own_last_command_and_few_wait() {
    let mut policy = crate::microvm::policy();
    policy.microvm.paused = 1;
    let sandbox = Sandbox::new(policy).unwrap();
    let (session, other) = (sandbox.session().unwrap(), sandbox.session().unwrap());
    let (fresh, mark) = (process_number(&session), session.checkpoint().unwrap());
    let is_fresh = |session: &Session| process_number(session) < fresh + 25;
    output(&session, &format!("{USE_NUMBERS}; echo > /dev/shm/s; sleep 99 & disown"));
    assert!(!is_fresh(&session));
    assert_eq!(output(&session, "ls /dev/shm; ! grep -sx sleep /proc/*/comm"), "");
    session.restore(&mark).unwrap();
    assert!(is_fresh(&session));

    output(&session, &format!("{USE_NUMBERS}; echo kept > f"));
    assert!(is_fresh(&other) && is_fresh(&session));
    assert_eq!(output(&session, "cat f"), "kept\n");
}

#[test]
fn a_paused_vms_files_count_against_the_sessions_memory_and_give_way() {
    let mut policy = crate::microvm::policy();
    policy.sessions.memory = Some(8 << 20);
    let sandbox = Sandbox::new(policy).unwrap();
    let (session, other) = (sandbox.session().unwrap(), sandbox.session().unwrap());
    let fresh = process_number(&session);
    let is_fresh = || process_number(&session) < fresh + 25;
    output(&session, &format!("{USE_NUMBERS}; head -c 3M /dev/zero > f"));
    assert!(!is_fresh());
    python(&other, "kept = b'a' * (6 << 20); len(kept)");
    assert!(is_fresh());
    assert_eq!(output(&session, &format!("{USE_NUMBERS}; wc -c < f")), "3145728\n");
    assert!(is_fresh());
}

#[test]
fn a_save_holds_no_variable_of_the_policy() {
    let with = |value: &str| {
        let mut policy = crate::microvm::policy();
        policy.environment.set.insert("TOKEN".into(), value.into());
        Sandbox::new(policy).unwrap()
    };
    let session = with("first").session().unwrap();
    output(&session, "export OWN=own");
    let loaded = with("second").load(&session.save().unwrap()).unwrap();
    assert_eq!(output(&loaded, "echo $TOKEN $OWN"), "second own\n");
}

#[test]
fn what_the_host_cannot_keep_rolls_the_call_back() {
    let session = sandbox().session().unwrap();
    output(&session, "echo 1 > f");
    for command in ["touch /tmp/$'\\xff'", "truncate -s 40M a; ln a b", "ln -s $'\\xff' l"] {
        let outcome = run(&session, &format!("echo 2 > f; {command}"));
        assert!(outcome.rolled_back, "{outcome:#?}");
        assert_contains(&outcome.warnings.concat(), "did not come back");
        assert_eq!(output(&session, "cat *"), "1\n");
    }
}

#[test]
fn paths_that_are_too_long_alone_or_together_are_refused_and_nothing_is_lost() {
    let mut policy = crate::microvm::policy();
    policy.workspace.entries = 10_000;
    let session = Sandbox::new(policy).unwrap().session().unwrap();
    let after = |code: &str| {
        python(&session, &format!("{code}\n0"));
        run(&session, "ls /tmp/near | wc -l")
    };
    let many = "import os, shutil
deep = '/tmp' + 15 * ('/' + 'd' * 255); os.makedirs(deep)
for n in range(7000): open(f'{deep}/{n}', 'w').close()";
    assert_contains(after(many).message(Status::Rejected), "too many files have very long paths");
    let one = "os.rename(deep, '/tmp/near'); os.makedirs(deep + '/' + 'e' * 200)";
    assert_contains(after(one).message(Status::Rejected), "longer than the VM's 4000 bytes");
    assert_eq!(after("shutil.rmtree('/tmp/' + 'd' * 255)").stdout, "7000\n");
}
