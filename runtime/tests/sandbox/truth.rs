//! Under any limit, a run ends at that limit or gives exactly what it gives without one.

use std::time::Duration;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use wardian::{Cancel, Function, Outcome, Policy, Request, Sandbox, Status, Value};

use crate::support::{Expect, assert_contains, run, sandbox};

/// Ways to need some megabytes. Each defines `work()`, which holds them in `kept`.
const WORK: &[&str] = &[
    "def work():\n x = None\n for _ in range(90_000): x = (x,) * 21\n kept.append(x); return 1",
    "def work():\n kept.extend(str(n) for n in range(200_000)); return len(kept)",
    "def work():\n kept.append({n: [n] for n in range(80_000)}); return len(kept[-1])",
    "def work():\n kept.append(b'x' * 9_000_000); return len(kept[-1])",
    "def work(n=900):\n kept.append(bytes(9000)); return 1 + work(n - 1) if n else 0",
    "def work():\n import zlib; kept.extend(zlib.compressobj(9) for _ in range(30)); return 1",
    "def work():\n import json; return len(json.loads(json.dumps([{'a': [1.5]}] * 30_000)))",
    "def work():\n import re; kept.append(re.findall(r'(\\w)(\\w)', 'abcd' * 90_000)); return 1",
    "def work():\n import xml.parsers.expat as x; return x.ParserCreate().Parse('<a>' * 90_000)",
    "def work():\n import os; kept.extend(os.scandir('/usr') for _ in range(100)); return work2()
def work2(): return len(compile('x = 1\\n' * 9000, '', 'exec').co_code)",
];

/// Places from which an error may never reach the top. None of them catches it in the program.
const PLACES: &[&str] = &[
    "work()",
    "def g():\n for _ in range(2): yield work()\nsum(g())",
    "def g():\n try: yield 1\n finally: print(work())\nfor n in g(): break\nn",
    "try: n = work()\nfinally: print('done', n)",
    "import contextlib\n@contextlib.contextmanager\ndef c():\n try: yield work()\n finally: print('left')
with c() as n: print(n)",
    "import threading\nfound = []\nt = threading.Thread(target=lambda: found.append(work()))
t.start(); t.join(); found",
    "from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor() as pool: done = pool.submit(work)\ndone.exception() is None",
    "import asyncio\nasync def task(): print(work())
async def main(): asyncio.create_task(task()); await asyncio.sleep(0)\nasyncio.run(main())",
    "class A:\n def __del__(self): print(work())\nA(); 1",
    "class A:\n def __del__(self): open('f', 'w').write(str(work()))\na = A()",
    "import weakref\nclass A: pass\na = A(); r = weakref.ref(a, lambda _: print(work())); del a",
    "import atexit; atexit.register(lambda: print(work())); 1",
    "import logging\nclass A:\n def __str__(self): return str(work())\nlogging.error(A())",
    "class A:\n def __repr__(self): return str(work())\nA()",
    "import os, threading\nt = threading.Thread(target=lambda: print(work())); t.start(); t.join()
os._exit(0)",
    "[work(), list(range(300_000)), 'é' * 2_000_000]",
];

/// All that a caller can see, but for what was used.
fn seen(outcome: &Outcome) -> impl PartialEq + std::fmt::Debug {
    let Outcome { status, result, result_repr, stdout, stderr, error, exit_code, .. } = outcome;
    let Outcome { warnings, files, truncated, .. } = outcome;
    (status, result, result_repr, stdout, stderr, error, exit_code, warnings, files, truncated)
}

#[test]
fn a_run_ends_at_a_limit_or_gives_what_it_gives_without_one() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let least = run(Request::new("")).usage.peak_memory_bytes;
    let mut endings = Vec::new();
    for (work, place) in WORK.iter().flat_map(|work| PLACES.iter().map(move |place| (work, place)))
    {
        let code = format!("kept = []\n{work}\n{place}");
        let request = || Request::new(&code).seed(1);
        let free = run(request());
        assert!(free.ok() || free.exit_code == Some(0), "{code}\n{:?}", free.error);
        for round in 0..5 {
            let (usage, share) = (free.usage, random.random_range(0.0..1.15));
            let time = Duration::from_micros(usage.wall_us).mul_f64(share);
            let memory = least + ((usage.peak_memory_bytes - least) as f64 * share) as u64;
            let fuel = (usage.fuel as f64 * share) as u64;
            let (outcome, limit) = match round {
                0 => (run(request().timeout(time)), Status::Timeout),
                1 => (run(request().fuel(fuel)), Status::OutOfFuel),
                _ => (run(request().memory(memory)), Status::OutOfMemory),
            };
            let Outcome { status, stdout, stderr, error, .. } = &outcome;
            assert!(
                *status == limit || seen(&outcome) == seen(&free),
                "{code}\nwith {limit} at {share} ({memory} bytes): {status} {stdout} {stderr} {error:?}"
            );
            let is_late = round == 0 && u128::from(outcome.usage.wall_us) > time.as_micros();
            assert!(!is_late || *status == Status::Timeout, "{code}");
            endings.push(*status);
        }
    }
    for status in [Status::Ok, Status::Timeout, Status::OutOfFuel, Status::OutOfMemory] {
        assert!(endings.iter().filter(|ending| **ending == status).count() > 20, "{status}");
    }
}

const FILL: &str = "def g(x=None):\n while True: x = (x,) * 21; yield 1\n";

#[test]
fn a_generator_that_fills_the_memory_never_ends_well() {
    for step in 0..40 {
        let limited = |code| run(Request::new(code).memory((30 << 20) + step * (64 << 10)));
        assert_contains(limited(format!("{FILL}sum(g())")).message(Status::OutOfMemory), "memory");
        let caught = format!("{FILL}try: sum(g())\nexcept MemoryError: result = 'caught'");
        assert_eq!(limited(caught).repr(), "'caught'");
    }
}

#[test]
fn only_the_programs_own_handler_makes_up_for_a_lack_of_memory() {
    let start = "import contextlib, sys, threading, unittest\ndef big(): bytearray(1 << 30)
def on_a_thread(f): t = threading.Thread(target=f); t.start(); t.join()\n";
    for (code, status) in [
        ("try: big()\nexcept Exception: pass", Status::Ok),
        ("try: big()\nexcept: pass", Status::Ok),
        ("try: big()\nexcept* MemoryError: pass", Status::Ok),
        ("with contextlib.suppress(MemoryError): big()", Status::Ok),
        ("unittest.TestCase().assertRaises(MemoryError, big)", Status::Ok),
        ("def f():\n try: big()\n finally: return 1\nf()", Status::Ok),
        ("for _ in range(40):\n try: big()\n except MemoryError: pass", Status::Ok),
        ("try: big()\nexcept MemoryError: sys.exit(3)", Status::Exited),
        ("try: big()\nexcept: raise ValueError", Status::Exception),
        ("try: big()\nexcept KeyError: pass", Status::OutOfMemory),
        ("try: big()\nfinally: sys.exit(0)", Status::OutOfMemory),
        ("on_a_thread(big)", Status::OutOfMemory),
        ("def f():\n try: big()\n except Exception: raise\non_a_thread(f)", Status::OutOfMemory),
        ("on_a_thread(big)\ntry: big()\nexcept MemoryError: pass", Status::OutOfMemory),
    ] {
        assert_eq!(run(Request::new(format!("{start}{code}"))).status, status, "{code}");
    }
}

#[test]
fn a_session_does_not_keep_a_call_that_lost_a_memory_error() {
    let session = sandbox().session().unwrap();
    let code = "class A:\n def __del__(self): bytearray(1 << 30)\nA(); n = 1";
    let outcome = session.run_blocking(Request::new(code)).unwrap();
    assert_eq!((outcome.status, outcome.rolled_back), (Status::OutOfMemory, true));
    assert_eq!(session.run_blocking(Request::new("'n' in dir()")).unwrap().repr(), "False");
}

#[test]
fn a_last_step_that_passes_the_deadline_makes_a_timeout() {
    let limit = Duration::from_millis(20);
    for code in ["b'a' * (220 << 20)", "x = bytes(220 << 20)", "x = b'a' * (220 << 20)"] {
        let outcome = run(Request::new(code).timeout(limit));
        assert!(outcome.status == Status::Timeout || outcome.usage.wall_us <= 20_000, "{code}");
    }
    let slow_listener = move |_, _: &[u8]| std::thread::sleep(2 * limit);
    let request = Request::new("import os; os.write(1, b'x')").on_output(slow_listener);
    let outcome = run(request.timeout(limit));
    assert_eq!((outcome.status, outcome.result, &*outcome.stdout), (Status::Timeout, None, "x"));
}

#[test]
fn a_call_that_is_cancelled_in_its_last_step_is_undone() {
    let stop = Function::new_async("stop", async |call| {
        call.context::<Cancel>().unwrap().cancel();
        Ok(Value::None)
    });
    let session = Sandbox::builder(Policy::default()).function(stop).build().unwrap().session();
    let session = session.unwrap();
    // The listener hears the end of a long output only after the guest has gone.
    for code in ["n = 1; stop()", "n = 1; print('x' * 600_000 + '!')"] {
        let cancel = Cancel::new();
        let request = Request::new(code).context(cancel.clone()).cancel_with(&cancel);
        let at_the_end = move |_, text: &[u8]| _ = text.contains(&b'!').then(|| cancel.cancel());
        let outcome = session.run_blocking(request.on_output(at_the_end)).unwrap();
        assert_eq!((outcome.status, outcome.rolled_back), (Status::Cancelled, true), "{code}");
        assert_eq!(session.run_blocking(Request::new("'n' in dir()")).unwrap().repr(), "False");
    }
}

#[test]
fn an_input_named_result_is_the_result_only_if_the_code_makes_it_so() {
    for (code, expected) in [
        ("print('hi')", "None"),
        ("for n in result: print(n)\nprint(result)", "None"),
        ("twice = result.copy() * 2\nprint(twice)", "None"),
        ("result", "[1]"),
        ("result = result\nprint()", "[1]"),
        ("result = 5\nprint()", "5"),
        ("result.append(2)", "[1, 2]"),
    ] {
        assert_eq!(run(Request::new(code).input("result", vec![1])).repr(), expected, "{code}");
    }
    assert_eq!(run(Request::new("x = result").input("result", 1)).result, None);

    let session = sandbox().session().unwrap();
    let results = ["result = [1]", "n = len(result)", "result[0] = 2"]
        .map(|code| session.run_blocking(Request::new(code)).unwrap().result_repr);
    assert_eq!(results, [Some("[1]".into()), None, Some("[2]".into())]);
}

#[test]
fn with_a_seed_and_a_clock_tasks_that_sleep_repeat() {
    let code = "import asyncio, random
async def task(n): await asyncio.sleep(random.random() / 500); print(n)
await asyncio.gather(*map(task, range(40)))";
    let [first, second] = [(); 2]
        .map(|()| run(Request::new(code).seed(1).fixed_clock(std::time::SystemTime::UNIX_EPOCH)));
    assert_eq!((&first.stdout, first.usage.fuel), (&second.stdout, second.usage.fuel));
    assert_eq!(first.stdout.lines().count(), 40);
}
