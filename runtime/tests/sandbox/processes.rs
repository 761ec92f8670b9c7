//! Child processes together with limits, sessions, maps, host functions and suspensions.
//! `fixtures/processes/` has what they do on their own.

use std::time::{Duration, SystemTime};

use serde_json::json;
use wardian::{
    Answers, Cancel, Function, Outcome, Policy, Request, Sandbox, Session, Status, Value,
};

use crate::support::{Expect, Records, assert_contains, run, run_code, sandbox, sandbox_with};

const TOOLS: &str = "
import multiprocessing, os, subprocess, sys, time
def child(work):
    if (pid := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        except BaseException as error:
            os._exit(getattr(error, 'errno', None) or 99)
    return pid
def status(pid): return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
def spin():
    while True: pass
def sleep(): time.sleep(999)
";

fn with_tools(code: &str) -> Request {
    Request::new(format!("{TOOLS}{code}"))
}

fn run_in(session: &Session, code: &str) -> Outcome {
    session.run_blocking(with_tools(code)).unwrap()
}

fn with_functions(functions: impl IntoIterator<Item = Function>) -> Sandbox {
    let mut policy = Policy::default();
    policy.functions.calls = 10;
    let builder = Sandbox::builder(policy);
    functions.into_iter().fold(builder, |builder, one| builder.function(one)).build().unwrap()
}

#[test]
fn children_share_the_calls_fuel_and_time() {
    let work = "def work(): sum(i for i in range(1_000_000))\n";
    let one = run(with_tools(&format!("{work}status(child(work))"))).usage.fuel;
    let four = format!("{work}[status(pid) for pid in [child(work) for _ in range(4)]]");
    assert!(run(with_tools(&four)).usage.fuel > 3 * one);
    assert_eq!(run(with_tools(&four).fuel(2 * one)).status, Status::OutOfFuel);
    let killing = format!(
        "{work}while True:\n pid = child(spin); time.sleep(0.002); os.kill(pid, 9); status(pid)"
    );
    assert_eq!(run(with_tools(&killing).fuel(2 * one)).status, Status::OutOfFuel);
    let endless = with_tools("status(child(spin))").timeout(Duration::from_millis(300));
    assert_eq!(run(endless).status, Status::Timeout);
}

#[test]
fn children_share_the_calls_memory_and_the_snapshot_counts_once() {
    let hold = "
reading, writing = os.pipe()
def hold():
    global kept
    kept = bytearray(100 << 20)
    os.write(writing, b'x')
    sleep()
for _ in range(2): child(hold); os.read(reading, 1)
status(child(hold))";
    let outcome = run(with_tools(hold));
    assert_eq!(outcome.repr(), "99");
    assert!(
        (220 << 20..=256 << 20).contains(&outcome.usage.peak_memory_bytes),
        "{:?}",
        outcome.usage
    );
    assert_eq!(run(with_tools("len([child(sleep) for _ in range(64)])")).repr(), "64");
    let large = run(with_tools("kept = bytearray(130 << 20)\nchild(sleep)"));
    assert_contains(large.message(Status::Exception), "limits.memory");
}

#[test]
fn children_that_write_to_the_whole_snapshot_end_the_call() {
    let code = "
import gc
def touch(): gc.unfreeze(); gc.collect(); sleep()
for _ in range(30): child(touch)
time.sleep(3)";
    let outcome = run(with_tools(code).memory(100 << 20));
    let can_scan = wardian_base::system::anonymous_parts(4096..8192).is_some();
    assert_eq!(outcome.status, if can_scan { Status::OutOfMemory } else { Status::Ok });
}

#[test]
fn children_share_the_calls_descriptors_and_output() {
    let sandbox = sandbox_with(|policy| {
        policy.workspace.open_files = 20;
        policy.limits.output = 1000;
    });
    let code = "
def hold():
    global kept
    kept = [open('/dev/null') for _ in range(15)]
    print('x' * 600)
    sleep()
child(hold); time.sleep(0.2)
print('y' * 600)
status(child(hold)) == __import__('errno').EMFILE";
    let outcome = sandbox.run_blocking(with_tools(code)).unwrap();
    assert_eq!((outcome.repr(), outcome.truncated), ("True", true));
}

#[test]
fn only_the_policys_maximum_refuses_a_child() {
    let few = sandbox_with(|policy| policy.processes.max = 3);
    let code = "for _ in range(9): status(child(int))\nfor n in range(9): print(n); child(sleep)";
    let outcome = few.run_blocking(with_tools(code)).unwrap();
    assert_eq!(outcome.stdout, "0\n1\n2\n3\n");
    assert_contains(outcome.message(Status::Exception), "processes.max");
    assert_eq!(Policy::load("formula").unwrap().processes.max, 0);
}

#[test]
fn fork_bombs_leave_room_for_other_calls() {
    let bomb = "while True:\n try: os.fork()\n except OSError: time.sleep(0.05)";
    let cancel = Cancel::new();
    std::thread::scope(|scope| {
        let bombing = || run(with_tools(bomb).cancel_with(&cancel)).status;
        let bombs: Vec<_> = (0..20).map(|_| scope.spawn(bombing)).collect();
        std::thread::sleep(Duration::from_secs(1));
        let modest = run(with_tools("[status(pid) for pid in [child(int) for _ in range(3)]]"));
        cancel.cancel();
        assert_eq!(modest.repr(), "[0, 0, 0]");
        for bomb in bombs {
            assert!(matches!(bomb.join().unwrap(), Status::Cancelled | Status::Timeout));
        }
    });
}

#[test]
fn a_seed_and_a_fixed_clock_repeat_the_order_of_turns_and_the_fuel() {
    let code = "
import random
def chatter():
    for _ in range(20):
        sum(range(random.randrange(100_000)))
        os.write(1, b'%d ' % os.getpid())
spinning = multiprocessing.Process(target=spin)
spinning.start()
for pid in [child(chatter) for _ in range(3)]: status(pid)
spinning.join(0.01)
spinning.kill()";
    let repeatable = || run(with_tools(code).seed(7).fixed_clock(SystemTime::UNIX_EPOCH));
    let (first, second) = (repeatable(), repeatable());
    assert!(first.ok() && !first.stdout.split(' ').take(60).is_sorted(), "{first:?}");
    assert_eq!((first.stdout, first.usage.fuel), (second.stdout, second.usage.fuel));
}

#[test]
fn a_crash_ends_only_the_child_and_a_wait_that_cannot_end_is_an_error() {
    assert_eq!(run(with_tools("status(child(os.abort))")).repr(), "-6");
    let stuck =
        run(with_tools("reading, _ = os.pipe()\nstatus(child(lambda: os.read(reading, 1)))"));
    assert_contains(stuck.message(Status::Exception), "no other thread or process can go on");
    let killed = run(with_tools("status(child(lambda: os.kill(os.getppid(), 15)))"));
    assert_eq!(killed.exit_code, Some(143));
}

#[test]
fn what_cannot_be_faithful_is_refused_with_the_reason() {
    let shared = run(with_tools("import mmap\nshared = mmap.mmap(-1, 9)\nos.fork()"));
    assert_contains(shared.message(Status::Exception), "cannot share memory");
    let buffer = run(with_tools("memoryview(multiprocessing.RawArray('d', 3))"));
    assert_contains(buffer.message(Status::Exception), "cannot share memory");
    let through_c = run(with_tools("[pid] = map(lambda _: os.fork(), 'a')\nstatus(pid)"));
    assert_eq!(through_c.repr(), "1");
    assert_contains(&through_c.stderr, "cannot return into C code");
    let logged = "
import sqlite3
database = sqlite3.connect('a.db')
database.executescript('pragma journal_mode = wal; create table t (n)')
other = 'import sqlite3; sqlite3.connect(\"a.db\", timeout=0).execute(\"insert into t values (1)\")'
subprocess.run([sys.executable, '-c', other]).returncode";
    assert_contains(&run(with_tools(logged)).stderr, "sqlite3.OperationalError");
}

#[test]
fn static_checks_apply_in_children() {
    let checked = sandbox_with(|policy| policy.checks.deny_imports = vec!["csv".into()]);
    let code = "
open('tool.py', 'w').write('import csv')
ways = [['-c', 'import csv'], ['tool.py'], ['-m', 'tool'], ['-m', 'csv'], ['-c', 'import json']]
[subprocess.run([sys.executable, *way]).returncode for way in ways]";
    let outcome = checked.run_blocking(with_tools(code)).unwrap();
    assert_eq!(outcome.repr(), "[1, 1, 1, 1, 0]");
    assert_eq!(outcome.stderr.matches("does not allow importing 'csv'").count(), 4);
}

#[test]
fn the_script_is_in_no_listing_and_is_no_artifact() {
    let outcome = run_code("import os\nopen(__file__).read(6), os.listdir()");
    assert_eq!((outcome.repr(), outcome.files.len()), ("('import', [])", 0));
    let session = sandbox().session().unwrap();
    let code = "import os\nscript = open(__file__)\nos.path.exists('main.py')";
    assert_eq!(session.run_blocking(Request::new(code)).unwrap().repr(), "False");
    let loaded = sandbox().load(&session.save().unwrap()).unwrap();
    assert_eq!(run_in(&loaded, "script.read(6)").repr(), "'import'");
}

#[test]
fn in_a_session_an_idle_pool_starts_new_workers() {
    let session = sandbox().session().unwrap();
    let first = run_in(
        &session,
        "from concurrent.futures import ProcessPoolExecutor
pool, executor = multiprocessing.Pool(2), ProcessPoolExecutor(2)
def workers(): return pool.apply(os.getpid), executor.submit(os.getpid).result()
earlier = workers()",
    );
    assert!(first.ok() && first.warnings.is_empty() && first.stderr.is_empty(), "{first:?}");
    assert!(run_in(&session, "workers(); os.abort()").rolled_back);
    let loaded = sandbox().load(&session.save().unwrap()).unwrap();
    for session in [session.fork().unwrap(), loaded, session] {
        assert_eq!(run_in(&session, "min(workers()) > max(earlier)").repr(), "True");
        assert!(run_in(&session, "pool.close(); pool.join(); executor.shutdown()").ok());
        assert_contains(run_in(&session, "workers()").message(Status::Exception), "not running");
    }
}

#[test]
fn in_a_session_what_was_cut_short_says_why() {
    let session = sandbox().session().unwrap();
    let first = run_in(
        &session,
        "from concurrent.futures import ProcessPoolExecutor
pool, executor, manager = multiprocessing.Pool(1), ProcessPoolExecutor(1), multiprocessing.Manager()
task, items = pool.apply_async(time.sleep, [99]), pool.imap(time.sleep, [99])
future, proxy = executor.submit(time.sleep, 99), manager.list()
done = subprocess.Popen([sys.executable, '-c', 'print(5); exit(3)'], stdout=subprocess.PIPE)
done.stdout.peek(); time.sleep(0.1)
running = subprocess.Popen([sys.executable, '-c', 'while True: pass'])",
    );
    assert_contains(&first.warnings.concat(), "was stopped");
    for code in ["task.get()", "next(items)", "future.result()", "len(proxy)", "running.wait()"] {
        assert_contains(run_in(&session, code).message(Status::Exception), "ends with the call");
    }
    let last = "running.kill(), done.communicate()[0], done.returncode, pool.apply(abs, [-1])";
    assert_eq!(run_in(&session, last).repr(), "(None, b'5\\n', 3, 1)");
}

#[test]
fn children_end_with_their_call_or_row_and_a_rollback_undoes_their_files() {
    assert_contains(&run(with_tools("child(sleep)")).warnings.concat(), "was stopped");
    let session = sandbox().session().unwrap();
    let writing = with_tools("status(child(lambda: (open('a', 'w'), spin())))");
    assert!(session.run_blocking(writing.timeout(Duration::from_millis(300))).unwrap().rolled_back);
    assert_eq!(run_in(&session, "os.listdir(), status(child(int))").repr(), "([], 0)");

    let one = sandbox_with(|policy| policy.processes.max = 1);
    let rows = (0..3).map(|n| vec![("n".to_owned(), Value::from(n))]);
    let mapped = one.map_blocking(with_tools("child(spin)\nn"), rows).unwrap();
    let results: Vec<_> = mapped.into_iter().map(Result::unwrap).collect();
    assert_eq!(results, [0, 1, 2].map(Value::from));
}

#[test]
fn children_call_host_functions_within_the_calls_count() {
    let double = |name| Function::new(name, |call| Ok((2 * call.args[0].as_i64().unwrap()).into()));
    let sandbox = with_functions([double("double"), double("later").awaitable()]);
    let code = "
import asyncio
def both(n): return double(n) + asyncio.run(later(n))
with multiprocessing.Pool(2) as pool: result = pool.map(both, [1, 2]), both(3)";
    assert_eq!(sandbox.run_blocking(with_tools(code)).unwrap().repr(), "([4, 8], 12)");
    let many =
        "def many(): [double(1) for _ in range(6)]\nstatus(child(many)), status(child(many))";
    assert_eq!(sandbox.run_blocking(with_tools(many)).unwrap().repr(), "(0, 99)");
}

#[test]
fn a_call_is_suspended_only_between_its_children_which_do_not_run_again() {
    let sandbox = with_functions([Function::external("ask")]);
    let session = sandbox.session().unwrap();
    let beside = run_in(&session, "child(sleep)\nask()");
    assert_contains(beside.message(Status::Exception), "while it has child processes");
    for asking in ["ask()", "next(iter(ask, None))"] {
        let code = format!(
            "open('log', 'w').close()
def work(): open('log', 'a').write('x'); sum(i for i in range(1_000_000))
status(child(work)), {asking}, status(child(work)), open('log').read()"
        );
        let first = run_in(&session, &code);
        let loaded = sandbox.load(&session.save().unwrap()).unwrap();
        for session in [&loaded, &session] {
            let answers = Answers::new().value(&first.pending[0].id, 5);
            let last = session.resume_blocking(answers).unwrap();
            assert_eq!(last.repr(), "(0, 5, 0, 'xx')");
            assert!(last.usage.fuel > first.usage.fuel * 3 / 2);
        }
    }
}

#[test]
fn the_audit_record_lists_the_programs() {
    let records = Records::default();
    let sandbox = Sandbox::builder(Policy::default()).audit(records.clone()).build().unwrap();
    let programs = |code| {
        assert!(sandbox.run_blocking(with_tools(code)).unwrap().ok());
        records.last()["programs"].take()
    };
    assert_eq!(programs("status(child(int))"), json!(null));
    let twice = json!([{"name": "python3", "backend": "wasm", "times": 2}]);
    assert_eq!(programs("for _ in 'ab': subprocess.run(['python', '-V'])"), twice);
}
