//! Programs that run in the microVM, for a call whose other processes are in WebAssembly.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::json;
use wardian::{Isolation, Outcome, Policy, Request, Sandbox, Session, Status};

use crate::support::{Expect, Records, assert_contains, stdout_of};

fn policy() -> Policy {
    let mut policy = Policy::load("coding").unwrap();
    policy.processes.programs = vec!["unix".into()];
    policy
}

fn sandbox() -> &'static Sandbox {
    static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(policy()).unwrap());
    &SANDBOX
}

fn run(command: &str) -> Outcome {
    sandbox().run_blocking(Request::shell(command)).unwrap()
}

#[track_caller]
fn output(session: &Session, command: &str) -> String {
    stdout_of(session.run_blocking(Request::shell(command)))
}

#[test]
fn a_project_is_unpacked_edited_tested_and_committed() {
    let records = Records::default();
    let sandbox = Sandbox::builder(policy()).audit(records.clone()).build().unwrap();
    let session = sandbox.session().unwrap();
    let packing = "mkdir app; cd app; echo 'def add(a, b): return a - b' >calc.py
        printf '%s\n' 'import calc, unittest' 'class Adding(unittest.TestCase):' \
            '    def test(self): self.assertEqual(calc.add(2, 2), 4)' >test_calc.py
        cd ..; tar czf app.tgz app; rm -r app";
    output(&session, packing);
    output(&session, "tar xzf app.tgz && cd app && ! python3 -m unittest 2>/dev/null");
    let fixing = "sed -i 's/a - b/a + b/' calc.py && python3 -m unittest 2>&1 | tail -1";
    assert_eq!(output(&session, fixing), "OK\n");
    assert_eq!(records.last()["backend"], "wasm");

    let committing = r#"git init -q -b main; ls >../list
        while read f; do git add "$f"; done <../list
        GIT_AUTHOR_NAME=Model git commit -qm 'Fix the sum'; git log --format='%an: %s' --stat | sed -n '1p;$p'"#;
    let outcome = session.run_blocking(Request::shell(committing)).unwrap();
    assert_eq!(
        outcome.stdout, "Model: Fix the sum\n 2 files changed, 4 insertions(+)\n",
        "{outcome:#?}"
    );
    assert_eq!(outcome.isolation, Isolation::Mixed);
    let git = &records.last()["programs"][1];
    assert_eq!((&git["name"], &git["times"]), (&json!("git"), &json!(5)));
    assert_contains(git["backend"].as_str().unwrap(), "microvm");

    let undone = Request::shell("git rm -q calc.py; git commit -qm no; sleep 999");
    assert!(session.run_blocking(undone.timeout(Duration::from_secs(8))).unwrap().rolled_back);
    let checking = "echo >>calc.py; git status --short; git log --oneline | wc -l";
    for session in
        [&sandbox.load(&session.save().unwrap()).unwrap(), &session.fork().unwrap(), &session]
    {
        assert_eq!(output(session, checking), " M calc.py\n1\n");
    }
}

#[test]
fn a_program_takes_only_the_input_that_it_reads() {
    let session = sandbox().session().unwrap();
    let one_line = "dash -c 'read line; echo \"VM $line\"'";
    let script = format!(
        "seq 3 >f; {{ {one_line}; cat; }} <f; seq 4 6 | {{ {one_line}; cat; }}; {one_line}; cat"
    );
    let printed = stdout_of(session.run_blocking(Request::shell(script).stdin("7\n8\n")));
    assert_eq!(printed, "VM 1\n2\n3\nVM 4\n5\n6\nVM 7\n8\n");
    assert_eq!(output(&session, "seq 99999 | dash -c cat | dash -c 'tail -1'"), "99999\n");
}

#[test]
fn signals_pipes_and_statuses_cross_over() {
    let script = r#"dash -c 'exec yes' | head -1; echo "${PIPESTATUS[0]}"
        mkfifo pipe; { dash -c 'trap "touch stopped; exit 9" TERM; echo up; while :; do sleep 0.1; done' >pipe & }
        read <pipe; kill $!; wait $!; echo $? stop*
        (umask 027; cd /tmp; X=1 dash -c 'echo $X $PWD; umask; echo a >&2; echo b; exit 3' 2>&1); echo $?
        dash -c 'cp /usr/bin/seq native'; ./native 2; command -v git; nothing 2>/dev/null; echo $?"#;
    let outcome = run(script);
    let expected = "y\n141\n9 stopped\n1 /tmp\n0027\na\nb\n3\n1\n2\n/usr/bin/git\n127\n";
    assert_eq!(outcome.stdout, expected, "{outcome:#?}");
}

#[test]
fn what_cannot_be_carried_is_an_error() {
    let both_write = "mkfifo go; { read <go; echo ours >f; echo; } | dash -c 'echo; read x; echo theirs >f; : >more' >go
        echo $? *; cat f";
    let conflict = run(both_write);
    assert_eq!(conflict.stdout, "126 f go\nours\n", "{conflict:#?}");
    assert_contains(&conflict.stderr, "another process changed \"f\"");
    assert_contains(&run("git diff --no-index <(echo) a").stderr, "/dev/fd");
    let killed =
        run("mkfifo up; dash -c 'touch f; echo; sleep 99' >up & read <up; kill -KILL $!; wait");
    assert_contains(&killed.warnings.concat(), "changes to the files are lost");

    let folder = tempfile::tempdir().unwrap();
    let mut policy = policy();
    policy.workspace.mount_roots = vec![folder.path().into()];
    let mounted = Request::shell("ls; git status").mount("data", folder.path());
    let outcome = Sandbox::new(policy).unwrap().run_blocking(mounted).unwrap();
    assert_eq!((&*outcome.stdout, outcome.exit_code), ("data\n", Some(126)));
    assert_contains(&outcome.stderr, "mounts do not reach");
}

#[test]
fn python_stays_in_process_and_only_its_programs_move() {
    let session = crate::microvm::sandbox().session().unwrap();
    let python = |code| session.run_blocking(Request::new(code)).unwrap();
    assert_eq!(
        python("import os; out = 'old'; os.mkdir('d'); os.chdir('d'); os.environ['X'] = '1'")
            .isolation,
        Isolation::Wasm
    );
    let moved = python("import subprocess; out = subprocess.getoutput('echo new $X $PWD')");
    assert_eq!(moved.isolation, Isolation::Mixed, "{moved:#?}");
    assert_eq!(
        python("out, os.system('echo a >f; exit 2'), open('f').read()").repr(),
        r"('new 1 /work/d', 512, 'a\n')"
    );
    let version =
        "subprocess.check_output([sys.executable, '-c', 'import sys; print(sys.platform)'])";
    assert_eq!(python("import shutil, sys; shutil.which('jq')").repr(), "'/usr/bin/jq'");
    assert_eq!(python(version).repr(), r"b'linux\n'");

    let pools = "import multiprocessing as m\n[m.get_context(it).Pool(2).map(abs, [-1]) for it in ('fork', 'spawn')]";
    let pools = crate::microvm::sandbox()
        .run_blocking(Request::new(format!(
            "if __name__ == '__main__':\n    {}",
            pools.replace('\n', "\n    result = ")
        )))
        .unwrap();
    assert_eq!((pools.repr(), pools.isolation), ("[[1], [1]]", Isolation::Wasm));
}

#[test]
fn python_that_has_to_move_leaves_no_variable_stale_without_an_error() {
    let session = crate::microvm::sandbox().session().unwrap();
    let python = |code| session.run_blocking(Request::new(code)).unwrap();
    python("import os; out = 'old'; os.mkdir('d'); os.chdir('d'); os.environ['X'] = '1'");
    assert_eq!(
        python("import os, termios; os.getcwd(), os.environ['X']").repr(),
        "('/work/d', '1')"
    );
    assert_contains(python("import termios; out = 'new'").message(Status::Rejected), "sets out");
    for hidden in [
        "import termios; globals()['out'] = 1",
        "import termios\ndef f():\n global out; out = 1\nf()",
    ] {
        let outcome = python(hidden);
        assert_contains(&outcome.error.expect("it has changed a variable").message, "out");
    }
}
