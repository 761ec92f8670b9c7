//! Calls that wait for the application.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};
use wardian::audit::{AuditSink, Record};
use wardian::{
    Answers, Approval, ErrorKind, Function, FunctionError, Outcome, PendingKind, Policy, Request,
    ResultFormat, Sandbox, Session, Status, Value,
};

use crate::support::{Expect, assert_contains};

#[derive(Default)]
struct Seen {
    effects: Mutex<Vec<i64>>,
    records: Mutex<Vec<Json>>,
}

impl AuditSink for Seen {
    fn write(&self, record: &Record) -> std::io::Result<()> {
        self.records.lock().unwrap().push(serde_json::to_value(record)?);
        Ok(())
    }
}

/// `ask` and `fetch` are external, and `pay` is `note` with a deferred approval.
fn sandbox_with(change: impl FnOnce(&mut Policy)) -> (Sandbox, Arc<Seen>) {
    let (mut policy, seen) = (Policy::default(), Arc::<Seen>::default());
    change(&mut policy);
    let noting = |name| {
        let seen = seen.clone();
        Function::new(name, move |call| {
            seen.effects.lock().unwrap().push(call.args[0].as_i64().unwrap());
            Ok(call.args[0].clone())
        })
    };
    let functions = [
        Function::external("ask"),
        Function::external("fetch").awaitable(),
        Function::external("wire").changes_state(),
        noting("note"),
        noting("slow").awaitable(),
        noting("pay").changes_state(),
    ];
    let builder =
        Sandbox::builder(policy).audit(seen.clone()).approve_or_defer(|_| Approval::Deferred);
    (
        functions.into_iter().fold(builder, |builder, one| builder.function(one)).build().unwrap(),
        seen,
    )
}

fn session() -> Session {
    sandbox_with(|_| {}).0.session().unwrap()
}

fn run(session: &Session, code: &str) -> Outcome {
    session.run_blocking(Request::new(code)).unwrap()
}

/// Answers the first pending call.
#[track_caller]
fn answer(session: &Session, value: impl Into<Value>) -> Outcome {
    session.resume_blocking(Answers::new().value(&session.pending().unwrap()[0].id, value)).unwrap()
}

#[test]
fn nothing_happens_twice_and_all_that_the_call_had_read_stays_the_same() {
    let (sandbox, seen) = sandbox_with(|_| {});
    let session = sandbox.session().unwrap();
    let code = "
import os, time
first = os.urandom(8), time.time(), os.read(0, 2)
log = open('log', 'ab', 0)
for n in range(3):
    print(n, first); log.write(b'%d' % note(n)); log.write(ask(n, twice=2 * n))
os.read(0, 9)";
    let mut outcome = session.run_blocking(Request::new(code).stdin("input")).unwrap();
    let first = outcome.stdout[1..].to_owned();
    for n in 0..3 {
        assert_eq!((outcome.status, &outcome.stdout), (Status::Suspended, &format!("{n}{first}")));
        let call = &outcome.pending[0];
        assert_eq!(
            (&*call.name, &call.args[0], &call.kwargs[0].1),
            ("ask", &n.into(), &(2 * n).into())
        );
        assert!(outcome.files.is_empty() && outcome.error.is_none());
        outcome = answer(&session, Value::Bytes(b"-".into()));
    }
    assert_eq!((outcome.repr(), &*outcome.files[0].content), ("b'put'", &b"0-1-2-"[..]));
    assert_eq!(*seen.effects.lock().unwrap(), [0, 1, 2]);

    let records = seen.records.lock().unwrap();
    let parts: Vec<_> =
        records.iter().map(|it| json!([it["kind"], it["part"]["number"], it["status"]])).collect();
    let expected = [
        ("run", 1, "suspended"),
        ("resume", 2, "suspended"),
        ("resume", 3, "suspended"),
        ("resume", 4, "ok"),
    ];
    assert_eq!(json!(parts), json!(expected));
    assert!(
        records.iter().all(|it| it["part"]["of"] == records[0]["part"]["of"].as_str().unwrap())
    );
    let (asked, answered) = (&records[0]["calls"][1], &records[1]["calls"][0]);
    assert_eq!(
        json!([asked["result"], answered["result"], answered["id"]]),
        json!(["pending", "ok", asked["id"]])
    );
}

#[test]
fn it_works_however_deep_the_call_is() {
    for code in [
        "sorted([1], key=lambda n: seen.append(ask(n)))",
        "class A:\n def __init__(self): seen.append(ask(1))\nlist(map(lambda _: A(), [1]))",
        "def down(n): return down(n - 1) if n else ask(1)\nseen.append(down(900))",
        "import threading; t = threading.Thread(target=lambda: seen.append(ask(1))); t.start(); t.join()",
        "import asyncio; seen.append(await asyncio.to_thread(ask, 1))",
        "import asyncio; seen.append(await asyncio.wait_for(fetch(1), 0.5))",
        "import asyncio; t = asyncio.create_task(fetch(1))\nwhile not t.done(): await asyncio.sleep(0.1)\nseen.append(t.result())",
        "import sqlite3; db = sqlite3.connect(':memory:'); db.create_function('f', 1, ask); seen += db.execute('select f(1)').fetchone()",
    ] {
        let session = session();
        assert_eq!(
            run(&session, &format!("seen = []\n{code}")).status,
            Status::Suspended,
            "{code}"
        );
        assert_eq!(answer(&session, 41).error, None, "{code}");
        assert_eq!(run(&session, "seen").repr(), "[41]", "{code}");
    }
}

#[test]
fn a_resume_does_not_run_the_call_again() {
    // A replay would use its fuel anew for each answer, and soon have spent its allowance.
    for (start, asking) in [("", "ask(n)"), ("", "await fetch(n)"), ("'first'\n", "ask(*[n])")] {
        let code = format!(
            "{start}import sys
work = sum(i for i in range(3_000_000))
def depth(): return len(__import__('traceback').extract_stack())
seen, depths = [], set()
for n in range(300):
    seen.append({asking} if n % 100 != 50 else next(map(ask, [n])))
    depths.add(depth())
sum(seen), len(depths), len(repr(eval('[' * 150 + ']' * 150)))"
        );
        let fuel = run(&session(), &code).usage.fuel * 3 / 2;
        let session = sandbox_with(|policy| policy.limits.fuel = fuel).0.session().unwrap();
        let mut outcome = run(&session, &code);
        for n in 0..300 {
            assert_eq!(outcome.status, Status::Suspended, "{asking} {n} {outcome:?}");
            outcome = answer(&session, n);
        }
        assert_eq!(outcome.repr(), "(44850, 1, 300)", "{asking}");
        assert!(outcome.usage.fuel > fuel * 2 / 3, "the parts share one limit on fuel");
    }
}

#[test]
fn with_some_answers_it_goes_on_as_far_as_it_can() {
    let (sandbox, seen) = sandbox_with(|_| {});
    let session = sandbox.session().unwrap();
    let code = "
import asyncio
async def one(n):
    try: value = await fetch(n)
    except KeyError as error: value = repr(error)
    await asyncio.sleep(0.01); print(await slow(n))
    return value
await asyncio.gather(one(0), one(1), one(2), slow(9))";
    let calls = run(&session, code).pending;
    assert_eq!((calls.len(), seen.effects.lock().unwrap().clone()), (3, vec![9]));
    let second = session.resume_blocking(Answers::new().value(&calls[1].id, "b")).unwrap();
    assert_eq!(
        (&*second.stdout, &second.pending),
        ("1\n", &vec![calls[0].clone(), calls[2].clone()])
    );
    assert_eq!(session.resume_blocking(Answers::new()).unwrap().pending, second.pending);
    let rest = Answers::new()
        .error(&calls[2].id, FunctionError::new("KeyError", "c"))
        .value(&calls[0].id, "a");
    assert_eq!(session.resume_blocking(rest).unwrap().repr(), "['a', 'b', \"KeyError('c')\", 9]");
    assert_eq!(seen.effects.lock().unwrap().len(), 4);
}

#[test]
fn an_answer_that_does_not_fit_changes_nothing() {
    let session = session();
    let refused = |answers| {
        let error = session.resume_blocking(answers).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Resume);
        error.to_string()
    };
    assert_contains(&refused(Answers::new()), "no call of this session is suspended");
    let id = run(&session, "ask(1) + ask(2)").pending.remove(0).id;
    assert_contains(&refused(Answers::new().value(&id, 1).value("other", 1)), "\"other\"");
    assert_contains(&refused(Answers::new().value(&id, 1).value(&id, 2)), "its answer");
    assert_contains(&refused(Answers::new().approval(&id, true)), "needs a value");
    assert_contains(&refused(Answers::new().value(&id, "x".repeat(5 << 20))), "functions.size");
    assert_contains(run(&session, "1").message(Status::Rejected), "suspended");
    assert_eq!(answer(&session, 40).status, Status::Suspended);
    assert_contains(&refused(Answers::new().value(&id, 1)), "its answer");
    assert_eq!(answer(&session, 2).repr(), "42");
}

#[test]
fn a_function_runs_only_after_its_yes_and_a_blob_cannot_give_one() {
    let (sandbox, seen) = sandbox_with(|_| {});
    let session = sandbox.session().unwrap();
    let decide = |session: &Session, is_approved| {
        let call = session.pending().unwrap().remove(0);
        assert_eq!(call.kind, PendingKind::Approval);
        session.resume_blocking(Answers::new().approval(call.id, is_approved)).unwrap()
    };
    run(&session, "pay(1); pay(2)");
    assert!(seen.effects.lock().unwrap().is_empty());
    assert_eq!(decide(&session, true).pending[0].args, [2.into()]);
    assert_contains(decide(&session, false).message(Status::Exception), "was not approved");
    assert_eq!(*seen.effects.lock().unwrap(), [1]);

    run(&session, "wire(5)");
    assert_eq!(decide(&session, true).pending[0].kind, PendingKind::Call);
    let loaded = sandbox.load(&session.save().unwrap()).unwrap();
    decide(&loaded, true);
    assert_eq!([answer(&loaded, 1).repr(), answer(&session, 2).repr()], ["1", "2"]);
}

#[test]
fn cancelling_it_or_a_limit_in_any_part_undoes_the_whole_call() {
    let (sandbox, seen) = sandbox_with(|policy| policy.limits.fuel = 300_000_000);
    let session = sandbox.session().unwrap();
    run(&session, "import os; n = 1");
    let code = "n = 2; open('f', 'w').close()\nwhile ask(0): pass\nwhile True: pass";
    run(&session, code);
    assert_eq!([session.cancel().unwrap(), session.cancel().unwrap()], [true, false]);
    assert_eq!(seen.records.lock().unwrap()[2]["status"], "cancelled");
    run(&session, code);
    answer(&session, true);
    let stopped = answer(&session, false);
    assert_eq!((stopped.status, stopped.rolled_back), (Status::OutOfFuel, true));
    assert_eq!(run(&session, "n, os.listdir()").repr(), "(1, [])");
}

#[test]
fn its_clock_stops_but_its_parts_share_one_time_limit_and_it_holds_no_turn() {
    let mut policy = Policy::default();
    (policy.limits.timeout, policy.sessions.idle) =
        (Duration::from_secs(2), Duration::from_secs(2));
    let sandbox = Sandbox::builder(policy)
        .concurrency(1)
        .function(Function::external("ask"))
        .build()
        .unwrap();
    let session = sandbox.session().unwrap();
    let code = "from time import *; sleep(1.1); t = monotonic(); ask(); print(monotonic() - t < 2); ask(); sleep(1.1)";
    run(&session, code);
    assert!(sandbox.run_blocking(Request::new("1")).unwrap().ok());
    std::thread::sleep(Duration::from_millis(2500));
    assert_eq!(answer(&session, 0).stdout, "True\n");
    assert_eq!(answer(&session, 0).status, Status::Timeout);
}

#[test]
fn it_has_an_expiry_of_its_own() {
    let session =
        sandbox_with(|it| it.sessions.suspended = Duration::from_millis(50)).0.session().unwrap();
    run(&session, "ask()");
    std::thread::sleep(Duration::from_millis(60));
    assert_contains(
        session.resume_blocking(Answers::new()).unwrap().message(Status::Rejected),
        "sessions.suspended",
    );
}

#[test]
fn each_fork_takes_its_own_answer_and_draws_its_own_numbers_from_there() {
    let session = session();
    run(&session, "import random; print(random.random(), ask(), random.random())");
    let forks = [session.fork().unwrap(), session.fork().unwrap(), session];
    forks.iter().for_each(|fork| drop(fork.resume_blocking(Answers::new())));
    let printed = [0, 1, 2].map(|n| answer(&forks[n], n).stdout);
    let [a, b, c] = printed.each_ref().map(|line| line.split(' ').collect::<Vec<_>>());
    assert_eq!([a[0], a[0], a[1], b[1], c[1]], [b[0], c[0], "0", "1", "2"]);
    assert!(a[2] != b[2] && a[2] != c[2] && b[2] != c[2]);
}

#[test]
fn where_it_cannot_wait_the_guest_is_told_why() {
    let (sandbox, seen) = sandbox_with(|policy| policy.sessions.journal = 100_000);
    for code in ["ask()", "await fetch()", "pay(1)"] {
        let outcome = sandbox.run_blocking(Request::new(code)).unwrap();
        assert_contains(outcome.message(Status::Exception), "only a call in a session");
    }
    let session = sandbox.session().unwrap();
    let outcome = run(&session, "data = open('/dev/zero', 'rb').read(200_000); pay(1)");
    assert_contains(outcome.message(Status::Exception), "sessions.journal");
    assert_eq!(run(&session, "ask(len(data))").status, Status::Suspended);
    assert!(seen.effects.lock().unwrap().is_empty());
}

#[test]
fn a_replay_that_differs_is_refused_before_anything_runs() {
    let saved = session();
    let call = run(
        &saved,
        "import mmap\ntry: big = bytes(100 << 20); big = 1\nexcept MemoryError: big = 0\nnote(big); del big; ask()",
    );
    let blob = saved.save().unwrap();
    let (smaller, seen) = sandbox_with(|policy| policy.limits.memory = 64 << 20);
    let loaded = smaller.load(&blob).unwrap();
    let error = loaded.resume_blocking(Answers::new().value(&call.pending[0].id, 1)).unwrap_err();
    assert_contains(&error.to_string(), "did not repeat");
    assert!(seen.effects.lock().unwrap().is_empty());
    assert_eq!(loaded.pending().unwrap(), call.pending);
}

#[test]
fn memory_that_was_refused_is_refused_in_the_replay_too_and_no_other() {
    let with_limit =
        |mebibytes: u64| sandbox_with(|policy| policy.limits.memory = mebibytes << 20).0;
    let session = with_limit(64).session().unwrap();
    let code = "
import os
for _, sink in [os.pipe() for _ in range(100)]: os.write(sink, bytes(65536))
kept = []
try:
    while True: kept.append(bytearray(1 << 20))
except MemoryError: count = len(kept); del kept
print(count, end=''); os.closerange(4, 204); next(map(ask, [0])); count";
    let first = run(&session, code);
    let loaded = with_limit(60).load(&session.save().unwrap()).unwrap();
    assert_eq!(answer(&session, 0).repr(), first.stdout);
    assert_contains(
        &loaded.resume_blocking(Answers::new()).unwrap_err().to_string(),
        "did not repeat",
    );
}

#[test]
fn it_cannot_be_cancelled_while_it_is_being_resumed() {
    let session = session();
    let call = run(&session, "ask(); import time; time.sleep(0.05); 1").pending.remove(0);
    let mut resuming = Box::pin(session.resume(Answers::new().value(call.id, 0)));
    assert!(
        resuming
            .as_mut()
            .poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
            .is_pending()
    );
    assert_eq!(session.cancel().unwrap_err().kind(), ErrorKind::Resume);
    assert_eq!(pollster::block_on(resuming).unwrap().repr(), "1");
}

#[test]
fn a_blob_cannot_say_who_is_calling() {
    let who = Function::new("who", |call| Ok(call.caller.into()));
    let builder = Sandbox::builder(Policy::default()).function(Function::external("ask"));
    let sandbox = builder.function(who).build().unwrap();
    let session = sandbox.session().unwrap();
    let call = session
        .run_blocking(Request::new("ask(); who()").caller("admin"))
        .unwrap()
        .pending
        .remove(0);
    let seen = [sandbox.load(&session.save().unwrap()).unwrap(), session]
        .map(|one| one.resume_blocking(Answers::new().value(&call.id, 0).caller("other")).unwrap());
    assert_eq!(seen.each_ref().map(|outcome| outcome.repr()), ["'other'", "'admin'"]);
}

#[test]
fn a_call_keeps_its_options_when_it_is_resumed_forked_or_loaded() {
    let (sandbox, _) = sandbox_with(|_| {});
    let session = sandbox.session().unwrap();
    let request = Request::new("ask(1); ask(2); {1, 2}").result_format(ResultFormat::Plain);
    assert_eq!(session.run_blocking(request).unwrap().status, Status::Suspended);
    assert_eq!(answer(&session, 0).status, Status::Suspended);
    let loaded = sandbox.load(&session.save().unwrap()).unwrap();
    for one in [session.fork().unwrap(), loaded, session] {
        assert_eq!(answer(&one, 0).result, Some(Value::List(vec![1.into(), 2.into()])));
        assert_eq!(run(&one, "{1}").result, Some(Value::Set(vec![1.into()])));
    }
}

#[test]
fn its_seed_is_not_drawn_from_again_when_it_is_resumed() {
    let drawn = |between: &str| {
        let session = session();
        let code = format!("import random; a = random.random(); {between}; a, random.random()");
        let outcome = session.run_blocking(Request::new(code).seed(1)).unwrap();
        if outcome.ok() { outcome.result } else { answer(&session, 0).result }
    };
    assert_eq!(drawn("ask()").unwrap(), drawn("pass").unwrap());
}
