//! The shell in process, together with limits, sessions, Python and the tools.
//! `fixtures/shell/` has what it does on its own.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde_json::json;
use tokio::io::AsyncWriteExt;
use wardian::{
    Answers, Cancel, Function, Isolation, Outcome, Policy, Request, Sandbox, Session, Status,
};

use crate::support::{Expect, Records, assert_contains, stdout_of};

fn sandbox() -> &'static Sandbox {
    static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| sandbox_with(|_| {}));
    &SANDBOX
}

fn sandbox_with(change: impl FnOnce(&mut Policy)) -> Sandbox {
    let mut policy = Policy::load("unix").unwrap();
    change(&mut policy);
    Sandbox::builder(policy).function(Function::external("ask")).build().unwrap()
}

fn run(request: Request) -> Outcome {
    sandbox().run_blocking(request).unwrap()
}

#[track_caller]
fn output(session: &Session, command: &str) -> String {
    stdout_of(session.run_blocking(Request::shell(command)))
}

#[test]
fn a_command_has_its_arguments_input_files_and_exit_code() {
    let script = "\u{feff}sort | cat - given >made\r\necho \"$1\" >&2\r\nsleep 999 &\r\nexit 3\r\n";
    let request = Request::shell(script).stdin("2\n1\n").file("given", "3\n").args(["$(id); a b"]);
    let outcome = run(request);
    assert_eq!((outcome.status, outcome.exit_code), (Status::Exited, Some(3)), "{outcome:#?}");
    assert_eq!((&*outcome.stderr, outcome.isolation), ("$(id); a b\n", Isolation::Wasm));
    assert_eq!(outcome.files[0].content, b"1\n2\n3\n");
    assert_contains(&outcome.warnings.concat(), "still running");

    assert_eq!(run(Request::shell("echo last > >(tr a-z A-Z)")).stdout, "LAST\n");
    assert_eq!(run(Request::shell("stat -Lc %F /dev/stdin")).stdout, "character special file\n");
    assert_contains(run(Request::shell("-x\0")).message(Status::Rejected), "NUL");
    assert_contains(run(Request::shell("true").input("x", 1)).message(Status::Rejected), "inputs");
    assert_eq!(run(Request::shell("--version")).exit_code, Some(127));
}

#[test]
fn what_is_missing_gives_127_and_one_line_of_advice() {
    for (command, advice) in [
        ("git status", "ls /usr/bin"),
        ("pip install requests", "nothing can be installed"),
        ("python3 -m pip install requests", "nothing can be installed"),
        ("curl example.invalid", "no network"),
    ] {
        let outcome = run(Request::shell(command));
        assert_eq!(
            (outcome.exit_code, outcome.stderr.lines().count()),
            (Some(127), 1),
            "{command}"
        );
        assert_contains(&outcome.stderr, advice);
    }
    let native = run(Request::shell(r"printf '\177ELF\0' >a; chmod +x a; ./a"));
    assert_eq!(native.exit_code, Some(126));
    assert_contains(&native.warnings.concat(), "microVM");
    let from_python = run(Request::new("import subprocess; subprocess.run(['git'])"));
    assert_contains(from_python.message(Status::Exception), "the programs in /usr/bin");
}

#[test]
fn a_mark_starts_nothing_that_the_policy_lacks() {
    let forge = |mark: &str| {
        format!(
            "import os, subprocess\nopen('a', 'w').write('\\0wardian program\\n{mark}')\n\
             os.chmod('a', 0o755)\nsubprocess.run('./a').returncode"
        )
    };
    for mark in ["unix bash", "microvm git"] {
        assert_contains(
            crate::support::run_code(&forge(mark)).message(Status::Exception),
            "format",
        );
    }
    assert_eq!(run(Request::new(forge("unix absent"))).repr(), "-6");
}

#[test]
fn every_limit_holds() {
    let ends = |request: Request| run(request).status;
    let spinning = || Request::shell("awk 'BEGIN { while (1); }' | while :; do :; done");
    assert_eq!(ends(spinning().timeout(Duration::from_millis(200))), Status::Timeout);
    assert_eq!(ends(spinning().fuel(50_000_000)), Status::OutOfFuel);
    assert_eq!(
        ends(Request::shell("sleep infinity").timeout(Duration::from_millis(50))),
        Status::Timeout
    );
    for greedy in ["x=a; while x=$x$x; do :; done", "awk 'BEGIN { for (;;) a[i++] = i }'"] {
        assert_eq!(ends(Request::shell(greedy).memory(20 << 20)), Status::OutOfMemory, "{greedy}");
    }
    let flood = run(Request::shell("yes | head -c 5M"));
    assert!(flood.truncated && flood.stdout.len() < 2 << 20);
    assert_contains(&run(Request::shell("head -c 65M /dev/zero >/tmp/a")).stderr, "No space left");
    assert_contains(
        &run(Request::shell("cd /tmp; seq 2000 | xargs mkfifo")).stderr,
        "No space left",
    );
    assert_contains(&run(Request::shell("touch /usr/bin/ls /etc/new")).stderr, "Read-only");
    let many_files = "for n in {1..300}; do exec {fd}</dev/null || exit; done";
    assert_contains(&run(Request::shell(many_files)).stderr, "Too many open files");

    let bomb = Request::shell(":() { : | : & }; :; sleep 9").timeout(Duration::from_millis(500));
    let bomb = run(bomb);
    assert!(bomb.status == Status::Timeout && bomb.stderr.contains("fork: retry"), "{bomb:#?}");
    let alone = sandbox_with(|policy| policy.processes.max = 0);
    assert_eq!(stdout_of(alone.run_blocking(Request::shell("echo a; exec echo b"))), "a\nb\n");
}

#[test]
fn a_crash_is_a_signal_and_a_wait_that_cannot_end_is_an_error() {
    let overflow = run(Request::shell("f() { f; }; (f); echo $?; f"));
    assert_eq!((&*overflow.stdout, overflow.exit_code), ("139\n", Some(139)), "{overflow:#?}");
    assert_contains(run(Request::shell("mkfifo p; cat p")).message(Status::Timeout), "never end");
}

#[test]
fn a_seed_and_a_fixed_clock_repeat_a_command_and_its_fuel() {
    let script = "for n in 1 2 3; do seq 20000 | sed s/^/$n/ & done | md5sum; echo $RANDOM $SRANDOM; \
                  sleep 0.01; date +%s; mktemp; shuf -n3 -i1-999";
    let once = || run(Request::shell(script).seed(7).fixed_clock(SystemTime::UNIX_EPOCH));
    let [first, second] = [once(), once()];
    assert!(first.ok(), "{first:#?}");
    assert_eq!((first.stdout, first.usage.fuel), (second.stdout, second.usage.fuel));
    let random = || run(Request::shell("echo $RANDOM$RANDOM $SRANDOM")).stdout;
    assert_ne!(random(), random());
}

#[tokio::test]
async fn a_wait_for_input_holds_up_no_other_process() {
    let (mut writer, reader) = tokio::io::duplex(64);
    let script = "timeout 0.05 cat; echo $?; read -t 0.05; echo $?; echo ready >&2; python3 -c 'print(input())'";
    let (ready, is_ready) = std::sync::mpsc::channel();
    let request = Request::shell(script).stdin_from(reader);
    let running = sandbox().run(request.on_output(move |_, text| _ = ready.send(text.to_vec())));
    let typing = async {
        let heard = move || is_ready.iter().any(|text| text.starts_with(b"ready"));
        tokio::task::spawn_blocking(heard).await.unwrap();
        writer.write_all(b"typed\n").await.unwrap();
    };
    assert_eq!(tokio::join!(running, typing).0.unwrap().stdout, "124\n142\ntyped\n");
}

#[test]
fn mounts_can_be_walked_and_never_left() {
    let outside = tempfile::tempdir().unwrap();
    let data = outside.path().join("data");
    std::fs::create_dir_all(data.join("a/b/c/d/e/f")).unwrap();
    std::fs::write(data.join("a/b/c/d/e/f/deep"), "").unwrap();
    std::fs::write(outside.path().join("secret"), "").unwrap();
    let sandbox = sandbox_with(|policy| policy.workspace.mount_roots = vec![outside.path().into()]);
    let script =
        "find in -type f; cd in/put/a; env pwd -P; ls ../..; ls ../../..; cd /usr/lib; env pwd";
    let printed = stdout_of(sandbox.run_blocking(Request::shell(script).mount("in/put", data)));
    assert_eq!(printed, "in/put/a/b/c/d/e/f/deep\n/work/in/put/a\nput\nin\n/usr/lib\n");
}

#[test]
fn a_session_keeps_its_shell_through_rollback_fork_and_save() {
    let sandbox =
        sandbox_with(|policy| policy.environment.set = [("GIVEN".into(), "secret".into())].into());
    let session = sandbox.session().unwrap();
    let defining = r#"mkdir -p 'a b'; cd 'a b'; mkfifo pipe; export X=$'1\n2'; local_one=1; unset USER
        shopt -s extglob
        greet() { case $1 in +(a)) cat <<END
hello $1 $X
END
        esac; }; shared() { echo shared; }; export -f shared; trap 'export LAST=1' EXIT; exit"#;
    output(&session, defining);
    let showing = r#"pwd; shopt -s extglob; greet aa; bash -c 'shared; type -t greet'; echo "$local_one.$USER.$LAST.$GIVEN"; stat -c %F pipe"#;
    let expected = "/work/a b\nhello aa 1\n2\nshared\n..1.secret\nfifo\n";
    assert_eq!(output(&session, showing), expected);

    let changing = "cd /; unset -f greet; export X=3; rm /work/*/pipe";
    let undone = Request::shell(format!("{changing}; sleep 9")).timeout(Duration::from_millis(50));
    assert!(session.run_blocking(undone).unwrap().rolled_back);
    let fork = session.fork().unwrap();
    output(&fork, changing);
    assert_eq!(output(&fork, "pwd; type -t greet; echo $X"), "/\n3\n");
    let saved = session.save().unwrap();
    assert_eq!(output(&sandbox.load(&saved).unwrap(), showing), expected);

    // The last command of a script takes the shell's place.
    output(&session, "cd /tmp; export Y=1; exec true");
    assert_eq!(output(&session, "pwd; echo $Y; cd -"), "/tmp\n1\n/work/a b\n");
    for losing in ["cd /; kill -KILL $$", "cd /; export BIG=$(seq 99999)"] {
        let outcome = session.run_blocking(Request::shell(losing)).unwrap();
        assert_contains(&outcome.warnings.concat(), "are as before this command");
    }
    output(&session, "rm -r \"$PWD\"");
    let moved = session.run_blocking(Request::shell("pwd")).unwrap();
    assert!(moved.stdout == "/work\n" && moved.stderr.contains("cannot enter"), "{moved:#?}");
}

#[test]
fn python_and_the_shell_share_files_and_nothing_else() {
    let session = sandbox().session().unwrap();
    let python = |code| session.run_blocking(Request::new(code)).unwrap();
    python(
        "import os, subprocess; os.mkdir('d'); os.chdir('d'); log = open('log', 'w', 1); print(1, file=log)",
    );
    python("os.environ['PATH'] += ':/work'; os.dup2(log.fileno(), 1); users = open('/etc/passwd')");
    assert_eq!(output(&session, "pwd; cat d/log; ls /dev/fd | xargs"), "/work\n1\n0 1 2 3\n");
    let session = sandbox().load(&session.save().unwrap()).unwrap();
    let code =
        "os.system('echo 2; exit 3'), subprocess.getoutput('cat log; echo $PATH'), users.read(4)";
    let outcome = session.run_blocking(Request::new(code)).unwrap();
    assert_eq!(outcome.repr(), r"(768, '1\n2\n/usr/local/bin:/usr/bin:/bin:/work', 'root')");
}

#[test]
fn a_suspended_call_does_not_run_its_programs_again() {
    let session = sandbox().session().unwrap();
    let code = "import os; os.system('echo a >>log'); n = next(iter(ask, None)); os.system(f'echo {n} >>log; cat log')";
    let first = session.run_blocking(Request::new(code)).unwrap();
    for session in [&sandbox().load(&session.save().unwrap()).unwrap(), &session] {
        let answers = Answers::new().value(&first.pending[0].id, 5);
        assert_eq!(stdout_of(session.resume_blocking(answers)), "a\n5\n");
    }
}

#[test]
fn a_cancelled_command_is_rolled_back() {
    let session = sandbox().session().unwrap();
    let cancel = Cancel::new();
    let request = Request::shell("touch a; echo on; yes | wc").cancel_with(&cancel);
    let outcome = session.run_blocking(request.on_output(move |_, _| cancel.cancel())).unwrap();
    assert!(outcome.status == Status::Cancelled && outcome.rolled_back);
    assert_eq!(output(&session, "ls"), "");
}

#[test]
fn many_commands_at_once_each_get_their_own_answer() {
    let script = "sleep 0.05 | cat | cat | cat | cat; echo $1 | rev | rev";
    let ask =
        |n: u32| stdout_of(sandbox().run_blocking(Request::shell(script).args([n.to_string()])));
    std::thread::scope(|threads| {
        for n in 0..48 {
            threads.spawn(move || assert_eq!(ask(n), format!("{n}\n")));
        }
    });
}

#[test]
fn the_checks_and_the_audit_record_reach_the_shells_children() {
    let mut policy = Policy::load("unix").unwrap();
    policy.checks.deny_imports = vec!["socket".into()];
    let records = Records::default();
    let sandbox = Sandbox::builder(policy).audit(records.clone()).build().unwrap();
    let script = "cat /dev/null | cat; env -i python3 -c 'import socket'";
    assert_contains(&sandbox.run_blocking(Request::shell(script)).unwrap().stderr, "socket");
    let program = |name, times| json!({"name": name, "backend": "wasm", "times": times});
    let expected =
        [program("bash", 1), program("cat", 2), program("env", 1), program("python3", 1)];
    assert_eq!(records.last()["programs"], json!(expected));
}

#[cfg(feature = "dispatch")]
#[test]
fn the_tool_says_what_is_there_and_runs_it() {
    use wardian::dispatch::{Dispatcher, Format, ToolCall};
    let dispatcher = Dispatcher::new(sandbox().clone()).unwrap();
    let definitions = json!(dispatcher.definitions(Format::Anthropic)).to_string();
    for part in ["run_shell", "bash 5.2", "jq 1.7", "python3 is 3.13", "os.system can run"] {
        assert_contains(&definitions, part);
    }
    let call = |command| {
        let call = json!({"name": "run_shell", "arguments": {"command": command, "session": "a"}});
        ToolCall::parse(call.to_string())
    };
    dispatcher.dispatch_blocking(call("twice() { echo $(($1 * 2)); }"));
    assert_contains(dispatcher.dispatch_blocking(call("twice 21")).text(), "42");
}
