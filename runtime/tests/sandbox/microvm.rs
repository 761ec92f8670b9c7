//! Commands in real virtual machines.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde_json::json;
use wardian::dispatch::{Dispatcher, ToolCall};
use wardian::{Function, Isolation, Outcome, Policy, Request, Sandbox, Status, Value};

use crate::support::{Expect, assert_contains};

/// `scripts/test_kvm.py` names a monitor.
pub fn policy() -> Policy {
    let mut policy = Policy::load("shell").unwrap();
    if let Ok(monitor) = std::env::var("WARDIAN_TEST_MONITOR") {
        policy.microvm.monitor = serde_json::from_value(monitor.into()).unwrap();
        policy.microvm.require_kvm = true;
    }
    policy
}

pub fn sandbox() -> &'static Sandbox {
    static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
        let builder = Sandbox::builder(policy());
        builder
            .function(Function::new("lookup", |_| Ok(Value::None)))
            .warm_microvms(1)
            .build()
            .unwrap()
    });
    &SANDBOX
}

fn run(request: Request) -> Outcome {
    sandbox().run_blocking(request).unwrap()
}

#[track_caller]
fn output(command: &str) -> String {
    let outcome = run(Request::shell(command));
    assert!(outcome.ok(), "{outcome:#?}");
    outcome.stdout
}

#[test]
fn without_input_there_is_no_pipe_for_a_search_to_read_in_place_of_the_files() {
    let kind = || Request::shell("stat -Lc %F /dev/stdin");
    let kinds = [kind(), kind().stdin(""), kind().stdin("a")].map(|request| run(request).stdout);
    assert_eq!(kinds, ["character special file\n", "character special file\n", "fifo\n"]);
}

#[test]
fn a_pipeline_gives_its_output_and_exit_code() {
    let script = "sort | awk '{print $1 * 2}' | jq -sc .\r\necho \"$1\" > /dev/stderr\r\nsleep 999 &\r\nexit 3\r\n";
    let outcome = run(Request::shell(script).stdin("2\n1\n").args(["$(id); a b"]));
    assert_eq!((outcome.status, outcome.exit_code), (Status::Exited, Some(3)), "{outcome:#?}");
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("[2,4]\n", "$(id); a b\n"));
    assert_ne!(outcome.isolation, Isolation::Wasm);
    assert_contains(
        crate::support::run(Request::shell("true")).message(Status::Rejected),
        "has no shell",
    );
}

#[test]
fn ten_megabytes_go_in_and_come_out_unchanged_and_links_do_not() {
    let data: Vec<u8> =
        (0..10_000_000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 13) as u8).collect();
    let outcome = run(Request::shell("mkdir out; cp in/data out/copy; ln -s /etc/passwd link")
        .file("in/data", data.clone()));
    let [copy] = &outcome.files[..] else { panic!("{outcome:#?}") };
    assert!(copy.path == "out/copy" && copy.content == data);
}

#[test]
fn it_is_another_machine_with_no_network_and_its_own_random_bytes() {
    let facts = || {
        output(
            "cat /proc/version; ls /sys/class/net; id -u; date +%s; head -c 16 /dev/urandom | md5sum",
        )
    };
    let (before, first, second) =
        (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs(), facts(), facts());
    let [kernel, interfaces, user, time, random] = first.lines().collect::<Vec<_>>()[..] else {
        panic!("{first}")
    };
    assert_ne!(kernel, std::fs::read_to_string("/proc/version").unwrap().trim());
    assert_eq!((interfaces, user), ("lo", "1000"));
    assert!((before..before + 3600).contains(&time.parse().unwrap()));
    assert!(!second.contains(random));
}

#[test]
fn abuse_ends_cleanly_and_leaves_the_next_command_unaffected() {
    for (command, seconds, status, said) in [
        ("touch mine; rm -rf /work/* /bin /etc /run", 60, Status::Exited, "Read-only file system"),
        ("f() { f | f & }; f; while :; do :; done", 4, Status::Timeout, ""),
        ("head -c 200M /dev/zero > /tmp/big", 60, Status::Exited, "No space left on device"),
        ("python3 -c 'b\"x\" * (1 << 27)'", 60, Status::OutOfMemory, ""),
        ("echo kept >&2; sleep infinity", 5, Status::Timeout, "kept"),
    ] {
        let outcome =
            run(Request::shell(command).timeout(Duration::from_secs(seconds)).memory(100 << 20));
        assert_eq!(outcome.status, status, "{command}: {outcome:#?}");
        assert_contains(&outcome.stderr, said);
        assert_eq!(output("ls /work /tmp /bin/ls"), "/bin/ls\n\n/tmp:\n\n/work:\n");
    }
    let sparse = run(Request::shell("truncate -s 1T hole; head -c 3M /dev/zero"));
    assert!(
        sparse.truncated
            && sparse.stdout.len() < 1_100_000
            && sparse.files.iter().all(|file| file.content.is_empty())
    );
    assert!(sparse.warnings.iter().any(|warning| warning.contains("did not come back")));
}

#[test]
fn shell_and_python_share_a_sessions_files_and_a_timeout_rolls_them_back() {
    let dispatcher = Dispatcher::new(sandbox().clone()).unwrap();
    let call = |name: &str, mut arguments: serde_json::Value| {
        arguments["session"] = "s".into();
        dispatcher
            .dispatch_blocking(ToolCall::parse(
                json!({"name": name, "arguments": arguments}).to_string(),
            ))
            .text()
            .to_owned()
    };
    call("run_shell", json!({"command": "mkdir -p old/deep; echo 1 > old/deep/n; echo a > log"}));
    assert_contains(
        &call("run_python", json!({"code": "lookup(); log = open('log'); log.read()"})),
        r#""result":"a\n""#,
    );
    let moved = call(
        "run_shell",
        json!({"command": "echo b >> log; mv old new; cp -r new new.git; mv new.git new/.git"}),
    );
    assert!(moved.contains("new/deep/n") && !moved.contains(".git"), "{moved}");
    assert_contains(
        &call("run_shell", json!({"command": "rm -r *; sleep 99", "timeout_s": 2})),
        r#""rolled_back":true"#,
    );
    assert_contains(
        &call("run_python", json!({"code": "import os; [log.read(), os.listdir()]"})),
        r#"["b\n",["log","new"]]"#,
    );
}

#[test]
fn python_is_routed_before_it_runs_unless_it_needs_what_the_vm_lacks() {
    let code = "print('once')\nimport subprocess, termios\nsubprocess.check_output(['echo', str(n)]), n * 2**70, day";
    let day = Value::Date(wardian::value::Date { year: 2024, month: 2, day: 29 });
    let routed = run(Request::new(code).input("n", 1).input("day", day.clone()));
    assert_eq!(
        routed.result,
        Some(Value::Tuple(vec![b"1\n"[..].into(), (1u128 << 70).into(), day])),
        "{routed:#?}"
    );
    assert!(routed.stdout == "once\n" && routed.isolation != Isolation::Wasm);
    assert_contains(
        &run(Request::new("import termios\n1 / 0")).error.unwrap().traceback,
        "last):\n  File \"/work/main.py\", line 2",
    );
    assert_eq!(run(Request::new("import json  # termios")).isolation, Isolation::Wasm);

    for claim in ["NeedsMicrovm", "Rejected"] {
        let lied =
            run(Request::new(format!("import _wardian.report as r; print(1); raise r.{claim}")));
        assert_eq!(
            (lied.status, lied.isolation, &*lied.stdout),
            (Status::Exception, Isolation::Wasm, "1\n")
        );
    }

    let session = sandbox().session().unwrap();
    session.run_blocking(Request::new("rows = row = [1]")).unwrap();
    for (code, name) in [
        ("rows = rows[1:]", "uses rows."),
        ("rows += [2]", "uses rows."),
        ("lookup()", "uses lookup."),
    ] {
        let refused =
            session.run_blocking(Request::new(format!("import termios\n{code}"))).unwrap();
        assert_contains(refused.message(Status::Rejected), name);
    }
    assert_eq!(
        session
            .run_blocking(Request::new("import termios\nnew = [2]\n[row for row in new]"))
            .unwrap()
            .repr(),
        "[2]"
    );
}

#[test]
fn an_input_named_result_is_not_the_result_there_either() {
    let result =
        |code| run(Request::new(format!("import termios\n{code}")).input("result", vec![1]));
    assert_eq!(result("print(result)").repr(), "None");
    assert_eq!(result("result.append(2)").repr(), "[1, 2]");
}

#[test]
fn a_command_that_a_signal_killed_names_it() {
    for (command, code, name) in
        [("python3 -c 'import os; os.abort()'", 134, "SIGABRT"), ("kill -SYS $$", 159, "SIGSYS")]
    {
        let outcome = run(Request::shell(command));
        assert_eq!((outcome.status, outcome.exit_code), (Status::Exited, Some(code)));
        assert_contains(&outcome.warnings.concat(), name);
    }
    assert!(!run(Request::shell("exit 128")).warnings.concat().contains("signal"));
}

/// Debian's OpenBLAS takes QEMU's default CPU for an Opteron, and wheels assume SSE 4.2 or AVX2.
#[test]
fn the_emulated_cpu_has_the_instructions_that_numerical_code_uses() {
    let flags = output("grep -m1 ^flags /proc/cpuinfo");
    for flag in [" sse4_2 ", " popcnt ", " avx2 ", " fma "] {
        assert_contains(&flags, flag);
    }
}

#[test]
fn kvm_offers_no_nested_virtualization_and_no_counters() {
    let outcome = run(Request::shell("grep -m1 ^flags /proc/cpuinfo"));
    // An emulator has nothing of the host's to offer.
    let is_offered =
        |flag| outcome.isolation == Isolation::Microvm && outcome.stdout.contains(flag);
    assert_eq!([" vmx ", " svm ", " perfctr_core ", " arch_perfmon "].map(is_offered), [false; 4]);
    assert_contains(&outcome.stdout, " fpu ");
}

#[test]
fn each_monitor_is_unprivileged_and_has_its_filter() {
    let session = sandbox().session().unwrap();
    assert!(session.run_blocking(Request::shell("true")).unwrap().ok());
    let ours = format!("PPid:\t{}\n", std::process::id());
    let status_of_a_monitor = |entry: std::fs::DirEntry| {
        let read = |name| std::fs::read_to_string(entry.path().join(name)).ok();
        let command = read("cmdline")?;
        read("status").filter(|_| command.contains("-sandbox\0") || command.contains("--api-sock"))
    };
    let all = std::fs::read_dir("/proc").unwrap().flatten().filter_map(status_of_a_monitor);
    let filters = |status: &str| {
        let count = status.lines().find_map(|line| line.strip_prefix("Seccomp_filters:\t"));
        count.unwrap().parse::<u32>().unwrap()
    };
    let inherited = filters(&std::fs::read_to_string("/proc/self/status").unwrap());
    // Ours and its own. One that is only starting lacks the latter.
    let has_filter = |status: &String| status.contains(&ours) && filters(status) == inherited + 2;
    let monitors: Vec<_> = all.filter(has_filter).collect();
    assert!(!monitors.is_empty());
    for status in monitors {
        assert!(
            !status.contains("Uid:\t0") && status.contains("CapEff:\t0000000000000000"),
            "{status}"
        );
    }
}

#[test]
fn emulation_is_explained_and_firecracker_never_falls_back_to_it() {
    let findings = wardian::diagnose(Sandbox::builder(policy()));
    let detail = &findings.iter().find(|it| it.subject == "microvm").unwrap().detail;
    assert!(detail.contains("under KVM") || detail.contains("weaker boundary: "), "{detail}");

    let mut policy = policy();
    policy.microvm.monitor = wardian::policy::Monitor::Firecracker;
    match Sandbox::new(policy).unwrap().run_blocking(Request::shell("true")) {
        Ok(outcome) => assert_eq!(outcome.isolation, Isolation::Microvm),
        Err(error) => assert_contains(&error.to_string().to_lowercase(), "firecracker"),
    }
}

fn with_one_vm() -> Policy {
    let mut policy = policy();
    policy.microvm.concurrency = 1;
    policy
}

#[tokio::test(flavor = "multi_thread")]
async fn python_does_not_wait_behind_calls_that_wait_for_a_vm() {
    let sandbox = Sandbox::builder(with_one_vm()).concurrency(2).build().unwrap();
    let (cancel, mut waiting) = (wardian::Cancel::new(), tokio::task::JoinSet::new());
    for _ in 0..4 {
        let routed = Request::new("import subprocess; subprocess.run(['sleep', '999'])");
        for request in [Request::shell("sleep 999"), routed] {
            waiting.spawn(sandbox.start(request.cancel_with(&cancel)));
        }
    }
    for _ in 0..20 {
        tokio::time::sleep(Duration::from_millis(20)).await;
        assert!(sandbox.run(Request::new("1")).await.unwrap().ok());
    }
    cancel.cancel();
    for outcome in waiting.join_all().await {
        assert_eq!(outcome.unwrap().status, Status::Cancelled);
    }
}
