//! Sessions, checkpoints and forks.

use std::time::Duration;

use wardian::{Request, Session, Status};

use crate::support::{Expect, assert_contains, sandbox, sandbox_with};

#[track_caller]
fn eval(session: &Session, code: &str) -> String {
    let outcome = session.run_blocking(Request::new(code)).unwrap();
    assert!(outcome.ok(), "{outcome:#?}");
    outcome.result_repr.unwrap_or_default()
}

const STATE: &str = "
import os, tempfile
numbers = (n for n in range(100)); next(numbers)
def make_counter(count=0):
    def step():
        nonlocal count; count += 1
        return count
    return step
step = make_counter()
log = open('log', 'ab', 0); log.write(b'start')
hidden = tempfile.TemporaryFile(buffering=0); hidden.write(b'h')
def look(): return next(numbers), step(), open('log').read(), os.pread(hidden.fileno(), 9, 0), sorted(os.listdir())
def change(mark): next(numbers); step(); log.write(mark); hidden.write(mark); open(mark, 'w').close()
";

#[test]
fn each_branch_sees_exactly_its_own_state() {
    let session = sandbox().session().unwrap();
    eval(&session, STATE);
    let (mark, twin) = (session.checkpoint().unwrap(), session.fork().unwrap());
    eval(&session, "change(b'A')");
    let stopped = Request::new("change(b'X'); ballast = bytearray(50_000_000)\nwhile True: pass");
    let stopped = twin.run_blocking(stopped.timeout(Duration::from_millis(300))).unwrap();
    assert_eq!((stopped.status, stopped.rolled_back), (Status::Timeout, true));
    eval(&twin, "change(b'B'); change(b'C')");

    assert_eq!(eval(&session, "look()"), "(2, 2, 'startA', b'hA', ['A', 'log'])");
    assert_eq!(eval(&twin, "look()"), "(3, 3, 'startBC', b'hBC', ['B', 'C', 'log'])");
    for branch in [&session, &twin, &session] {
        branch.restore(&mark).unwrap();
        assert_eq!(eval(branch, "look()"), "(1, 1, 'start', b'h', ['log'])");
    }
    session.close();
    drop(mark);
    assert_eq!(eval(&twin, "look()"), "(2, 2, 'start', b'h', ['log'])");
}

#[test]
fn a_stopped_call_is_rolled_back_and_an_exception_is_not() {
    for (ending, status, kept) in [
        ("1 / 0", Status::Exception, true),
        ("exit()", Status::Exited, true),
        ("os._exit(0)", Status::Exited, false),
        ("os.abort()", Status::Crashed, false),
        ("while True: pass", Status::OutOfFuel, false),
        ("bytearray(1 << 30)", Status::OutOfMemory, false),
    ] {
        let session = sandbox().session().unwrap();
        eval(&session, "import os; n = 1");
        let request = Request::new(format!("n = 2\n{ending}")).file("f", "").fuel(200_000_000);
        let outcome = session.run_blocking(request).unwrap();
        assert_eq!(
            (outcome.status, outcome.rolled_back, outcome.warnings.is_empty()),
            (status, !kept, kept)
        );
        assert_eq!(eval(&session, "n, os.listdir()"), if kept { "(2, ['f'])" } else { "(1, [])" });
    }
}

#[tokio::test]
async fn a_dropped_call_is_rolled_back_or_with_rollback_off_ends_the_session() {
    for rollback in [true, false] {
        let session = sandbox_with(|policy| policy.sessions.rollback = rollback).session().unwrap();
        eval(&session, "n = 1");
        let call = session.run(Request::new("n = 2\nwhile True: pass"));
        tokio::time::timeout(Duration::from_millis(100), call).await.unwrap_err();
        let after = session.run(Request::new("n")).await.unwrap();
        match rollback {
            true => assert_eq!(after.repr(), "1"),
            false => assert_contains(after.message(Status::Rejected), "sessions.rollback is off"),
        }
    }
}

#[test]
fn a_call_reports_only_its_own_result_files_and_output() {
    let session = sandbox().session().unwrap();
    assert_eq!(
        eval(
            &session,
            "def half(n):\n    return n / 0\nopen('a', 'w').close(); print(1); result = 5"
        ),
        "5"
    );
    let quiet = session.run_blocking(Request::new("open('b', 'w').close(); other = 1")).unwrap();
    assert_eq!((quiet.result, quiet.stdout.as_str(), quiet.files.len()), (None, "", 1));
    assert_eq!(eval(&session, "result = 5"), "5");
    let traceback = session.run_blocking(Request::new("half(1)")).unwrap().error.unwrap().traceback;
    assert_contains(&traceback, "File \"<cell 1>\", line 2, in half\n    return n / 0");
}

#[test]
fn grown_memory_threads_and_tasks_last() {
    let session = sandbox().session().unwrap();
    eval(&session, "big = bytearray(b'x' * 40_000_000); big[::2] = bytes(20_000_000)");
    eval(
        &session,
        "from concurrent.futures import ThreadPoolExecutor; pool = ThreadPoolExecutor(); pool.submit(int).result()",
    );
    eval(
        &session,
        "import asyncio; task = asyncio.create_task(asyncio.sleep(0.01, 7)); await asyncio.sleep(0)",
    );
    let twin = session.fork().unwrap();
    assert_eq!(eval(&twin, "pool.submit(big.count, b'x').result(), await task"), "(20000000, 7)");
    let tight = twin.run_blocking(Request::new("1").memory(32 << 20)).unwrap();
    assert_eq!((tight.status, eval(&twin, "len(big)").as_str()), (Status::OutOfMemory, "40000000"));
}

#[test]
fn forks_get_different_random_numbers_unless_seeded() {
    let draws = |start: Request| {
        let session = sandbox().session().unwrap();
        session.run_blocking(start).unwrap();
        [session.fork().unwrap(), session.fork().unwrap(), session]
            .map(|branch| eval(&branch, "random.random()"))
    };
    let [first, second, parent] = draws(Request::new("import random; random.random()"));
    assert!(first != second && first != parent && second != parent);
    let [first, second, parent] = draws(Request::new("import random; random.seed(1)"));
    assert!(first == second && first == parent);
    let [first, second, _] = draws(Request::new("import random; random.random()").seed(1));
    assert_eq!(first, second);
}

#[test]
fn sessions_and_checkpoints_count_against_the_policy() {
    let small =
        sandbox_with(|policy| (policy.sessions.max, policy.sessions.checkpoints) = (2, 8 << 20));
    let (session, other) = (small.session().unwrap(), small.session().unwrap());
    assert_contains(&session.fork().unwrap_err().to_string(), "sessions.max");
    other.close();
    session.fork().unwrap();

    eval(&session, "data = b'x' * 5_000_000");
    let mark = session.checkpoint().unwrap();
    assert_contains(&session.checkpoint().unwrap_err().to_string(), "sessions.checkpoints");
    assert_contains(
        &sandbox().session().unwrap().restore(&mark).unwrap_err().to_string(),
        "another sandbox",
    );
    drop(mark);
    session.checkpoint().unwrap();
}

#[test]
fn a_session_expires_when_idle_or_old_but_not_while_it_works() {
    let brief = Duration::from_millis(500);
    let idle = sandbox_with(|policy| (policy.sessions.idle, policy.sessions.max) = (brief, 1));
    let session = idle.session().unwrap();
    assert!(!session.run_blocking(Request::new("import time; time.sleep(1)")).unwrap().rolled_back);
    // Only the timer can free the place, since nothing touches the session.
    let has_room = |_| {
        std::thread::sleep(brief / 5);
        idle.session().is_ok()
    };
    assert!((0..600).any(has_room));
    assert_contains(
        session.run_blocking(Request::new("1")).unwrap().message(Status::Rejected),
        "sessions.idle",
    );

    let old = sandbox_with(|policy| policy.sessions.lifetime = brief).session().unwrap();
    old.run_blocking(Request::new("import time; time.sleep(0.6)")).unwrap();
    assert_contains(
        old.run_blocking(Request::new("1")).unwrap().message(Status::Rejected),
        "sessions.lifetime",
    );
}

#[test]
fn a_calls_source_is_kept_only_while_its_code_is_alive() {
    let session = sandbox_with(|policy| policy.limits.memory = 64 << 20).session().unwrap();
    eval(&session, "import inspect\ndef first(): return 'first'");
    let padding = "#".repeat(100_000);
    let kinds = ["n = 1", "def f(): pass", "class A:\n def f(self): pass", "def g(): 1 / 0\ng()"];
    for code in kinds.iter().flat_map(|code| [code; 400]) {
        let outcome = session.run_blocking(Request::new(format!("{code}\n{padding}"))).unwrap();
        assert!(outcome.usage.peak_memory_bytes < 48 << 20, "{code}: {outcome:?}");
    }
    assert_eq!(eval(&session, "inspect.getsource(first)"), "\"def first(): return 'first'\\n\"");
}

#[test]
fn unread_input_ends_with_its_call() {
    let session = sandbox().session().unwrap();
    eval(&session, "import sys; read = sys.stdin.readline");
    let given = |code, input| session.run_blocking(Request::new(code).stdin(input)).unwrap();
    for earlier in
        ["input()", "sys.stdin.buffer.read(1)", "next(sys.stdin)", "open(0).read()", "exit()"]
    {
        given(earlier, "old\nstale\n");
        assert_eq!(
            given("input(), read()", "a\r\nb\nstale\n").repr(),
            "('a\\r', 'b\\n')",
            "{earlier}"
        );
        assert_eq!(eval(&session, "sys.stdin.read(), sys.stdin.name"), "('', '<stdin>')");
    }
}

#[test]
fn sessions_share_a_budget_of_memory_in_which_shared_pages_count_once() {
    let small = sandbox_with(|policy| policy.sessions.memory = Some(30 << 20));
    let (first, second) = (small.session().unwrap(), small.session().unwrap());
    let fill = |session: &Session, byte: u8| {
        session
            .run_blocking(Request::new(format!("data = bytearray([{byte}]) * (20 << 20)")))
            .unwrap()
    };
    assert!(fill(&first, 1).ok());
    eval(&first, "for at in range(0, len(data), 4096): data[at] = 2");
    let twins: Vec<_> = (0..8).map(|_| first.fork().unwrap()).collect();
    twins.iter().for_each(|twin| assert_eq!(eval(twin, "data[0]"), "2"));

    let refused = fill(&second, 3);
    assert_contains(refused.message(Status::OutOfMemory), "sessions.memory");
    assert!(refused.rolled_back);
    assert_eq!(eval(&second, "'data' in dir()"), "False");
    drop((first, twins));
    assert!(fill(&second, 3).ok());

    let tiny = sandbox_with(|policy| policy.sessions.memory = Some(16 << 10));
    let opened: Result<Vec<_>, _> = (0..100).map(|_| tiny.session()).collect();
    assert_contains(&opened.unwrap_err().to_string(), "sessions.memory");
}

#[test]
fn a_call_on_a_large_session_leaves_the_executor_to_others() {
    let session = sandbox().session().unwrap();
    eval(&session, "data = bytearray(b'x') * (100 << 20)");
    let touches_all = Request::new("data[::4096] = bytes(25600)");
    let (mut call, mut polls) = (std::pin::pin!(session.run(touches_all)), 0);
    while call
        .as_mut()
        .poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
        .is_pending()
    {
        polls += 1;
    }
    assert!(polls > 20, "it took {polls} turns");
}

#[test]
fn pipes_duplicates_locks_links_and_modes_last_and_each_fork_has_its_own() {
    let session = sandbox().session().unwrap();
    let start = "
import fcntl, os
source, sink = os.pipe(); os.write(sink, b'abc')
first = os.open('file', os.O_RDWR | os.O_CREAT, 0o600); second = os.dup(first)
fcntl.flock(first, fcntl.LOCK_EX); os.symlink('file', 'link')
def step():
    os.write(first, b'x')
    try: fcntl.flock(os.open('link', 0), fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError: return os.read(source, 1), os.lseek(second, 0, 1), oct(os.stat('link').st_mode)";
    eval(&session, start);
    let fork = session.fork().unwrap();
    for one in [&session, &fork] {
        assert_eq!(eval(one, "step()"), "(b'a', 1, '0o100600')");
        assert!(!one.run_blocking(Request::new("step(); os.abort()")).unwrap().ok());
        assert_eq!(eval(one, "step()"), "(b'b', 2, '0o100600')");
    }
}

#[test]
fn an_alarm_ends_with_its_call() {
    let session = sandbox().session().unwrap();
    eval(&session, "import signal, time; signal.alarm(1000)");
    assert_eq!(eval(&session, "signal.getitimer(signal.ITIMER_REAL)"), "(0.0, 0.0)");
}

#[test]
fn a_call_touches_only_what_it_uses_of_a_large_session() {
    let page_faults = || {
        let status = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        status.rsplit(')').next().unwrap().split(' ').nth(8).unwrap().parse::<u64>().unwrap()
    };
    let session = sandbox().session().unwrap();
    eval(&session, "data = bytearray(b'x') * (200 << 20); data[::20 << 12] = bytes(2560)");
    eval(&session, "data[::10 << 12] = b'y' * 5120");
    eval(&session, "1");
    let before = page_faults();
    assert_eq!(eval(&session.fork().unwrap(), "data[40960], data[-1]"), "(121, 120)");
    assert!(page_faults() - before < 2000, "{} of 51,200 pages", page_faults() - before);
}

#[test]
fn no_later_run_sees_a_sessions_memory_however_its_call_ended() {
    let session = sandbox().session().unwrap();
    eval(&session, "secret = b'secret' * (10 << 20)");
    let mut dropped = Box::pin(session.run(Request::new("while True: pass")));
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    (0..20).for_each(|_| assert!(dropped.as_mut().poll(&mut context).is_pending()));
    drop(dropped);
    for ending in ["1", "import os; os.abort()", ""] {
        // This allocation is not cleared, so it shows what the instance's memory held.
        let looks = "import io\nclass Raw(io.RawIOBase):\n def readable(self): return True\n \
            def readinto(self, buffer): global seen; seen = bytes(buffer).count(b'cretse'); return 0\n\
            io.BufferedReader(Raw(), 60 << 20).peek(); seen < 9";
        assert_eq!(sandbox().run_blocking(Request::new(looks)).unwrap().repr(), "True");
        session.run_blocking(Request::new(ending)).unwrap();
    }
}
