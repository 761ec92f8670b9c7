//! Host functions and compiled code.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use serde_json::json;
use wardian::{Function, FunctionError, Policy, Request, Sandbox, SandboxBuilder, Status, Value};

use crate::audit::Memory;
use crate::support::{Expect, assert_contains};

fn builder() -> SandboxBuilder {
    let mut policy = Policy::default();
    (policy.functions.calls, policy.functions.size) = (5, 2048);
    let echo = Function::new("echo", |call| {
        Ok(Value::Tuple(vec![call.args.into(), call.kwargs.into_iter().collect()]))
    });
    let repeat = Function::new_async("repeat", |call| async move {
        tokio::time::sleep(Duration::from_millis(1)).await;
        let count =
            call.arg(0, "count")?.as_i64().ok_or(FunctionError::new("TypeError", "not an int"))?;
        Ok("x".repeat(usize::try_from(count)?).into())
    });
    Sandbox::builder(policy).function(echo).function(repeat)
}

fn caught(sandbox: &Sandbox, code: &str) -> String {
    let code = format!(
        "try:\n    {code}\nexcept Exception as error:\n    result = f'{{type(error).__name__}}: {{error}}'"
    );
    sandbox.run_blocking(Request::new(code)).unwrap().result.unwrap().as_str().unwrap().into()
}

#[test]
fn calls_take_any_arguments_without_loss() {
    let outcome = builder()
        .build()
        .unwrap()
        .run_blocking(Request::new("echo(2 ** 70, {b'k'}, z=(1,), a=None), repeat(count=2)"));
    assert_eq!(
        outcome.unwrap().repr(),
        "(([1180591620717411303424, {b'k'}], {'z': (1,), 'a': None}), 'xx')"
    );
}

#[test]
fn errors_and_limits_are_exceptions_that_the_guest_can_catch() {
    let sandbox = builder().build().unwrap();
    for (code, error) in [
        ("repeat('a')", "TypeError: not an int"),
        ("repeat()", "TypeError: repeat() is missing the argument 'count'"),
        ("repeat(-1)", "HostError: out of range"),
        ("repeat(3000)", "ValueError: the result of repeat() is larger than functions.size, 2KiB"),
        ("echo('x' * 3000)", "ValueError: the value is larger than the policy's functions.size"),
        (
            "while True: echo()",
            "HostError: the run reached its limit of 5 host calls; functions.calls",
        ),
    ] {
        assert_contains(&caught(&sandbox, code), error);
    }
}

#[test]
fn a_panic_fails_that_run_alone() {
    let sandbox = builder()
        .function(Function::new("now", |_| panic!("secret")))
        .function(Function::new_async("later", |_| async { panic!("secret") }))
        .build()
        .unwrap();
    for name in ["now", "later"] {
        let outcome = sandbox
            .run_blocking(Request::new(format!("try: {name}()\nexcept BaseException: pass")))
            .unwrap();
        assert_eq!(
            outcome.message(Status::Crashed),
            format!("the host function {name}() panicked")
        );
        assert_eq!(sandbox.run_blocking(Request::new("repeat(1)")).unwrap().repr(), "'x'");
    }
}

#[test]
fn the_deadline_covers_a_function_that_never_returns() {
    let (_release, blocked) = mpsc::channel::<()>();
    let (blocked, sink) = (Mutex::new(blocked), Arc::new(Memory::default()));
    let sandbox = builder()
        .function(Function::new("block", move |_| Ok(blocked.lock().unwrap().recv()?.into())))
        .function(Function::new_async("pend", |_| std::future::pending()))
        .audit(sink.clone())
        .build()
        .unwrap();
    for code in ["block()", "pend()"] {
        let outcome =
            sandbox.run_blocking(Request::new(code).timeout(Duration::from_millis(300))).unwrap();
        assert_eq!(outcome.status, Status::Timeout);
        assert_eq!(sink.records().pop().unwrap()["calls"][0]["result"], "unfinished");
    }
}

#[test]
fn a_change_of_state_needs_a_yes_to_its_arguments_and_each_call_is_recorded() {
    let paid = Arc::new(Mutex::new(Vec::new()));
    let ledger = paid.clone();
    let pay = Function::new("pay", move |call| {
        ledger.lock().unwrap().push((call.args[0].clone(), call.context::<&str>().copied()));
        Ok(Value::None)
    });
    let with_pay = || builder().function(pay.clone().changes_state());
    assert_contains(
        &caught(&with_pay().build().unwrap(), "pay(1)"),
        "PermissionError: pay() changes state, and the application has no way",
    );

    let sink = Arc::new(Memory::default());
    let sandbox =
        with_pay().approve(|call| call.args == [1.into()]).audit(sink.clone()).build().unwrap();
    let outcome = sandbox
        .run_blocking(Request::new("pay(1); echo('hunter2'); pay(500)").context("tenant"))
        .unwrap();
    assert_contains(outcome.message(Status::Exception), "not approved");
    assert_eq!(*paid.lock().unwrap(), [(1.into(), Some("tenant"))]);
    let calls = &sink.records()[0]["calls"];
    let logged: Vec<_> = calls
        .as_array()
        .unwrap()
        .iter()
        .map(|call| json!([call["name"], call["result"]]))
        .collect();
    assert_eq!(json!(logged), json!([["pay", "ok"], ["echo", "ok"], ["pay", "refused"]]));
    assert!(!calls.to_string().contains("hunter2"));
}

#[test]
fn a_session_keeps_its_functions_and_gets_new_limits_for_each_call() {
    let session = builder().build().unwrap().session().unwrap();
    session.run_blocking(Request::new("alias = repeat")).unwrap();
    for _ in 0..3 {
        assert_eq!(
            session.run_blocking(Request::new("''.join(map(alias, [1] * 5))")).unwrap().repr(),
            "'xxxxx'"
        );
    }
}

#[test]
fn a_bad_or_repeated_name_is_refused() {
    for (name, why) in
        [("echo", "two functions"), ("get-price", "cannot name"), ("import", "cannot name")]
    {
        let error =
            builder().function(Function::new(name, |_| Ok(Value::None))).build().unwrap_err();
        assert_contains(&error.to_string(), why);
    }
}

#[test]
fn compiled_code_costs_less_and_is_checked_by_any_other_sandbox() {
    let (lax, pure) =
        (builder().build().unwrap(), Sandbox::new(Policy::load("pure").unwrap()).unwrap());
    let code = "import math\nmath.floor(x / 2)";
    let compiled = lax.compile_blocking(code).unwrap();
    let [quick, slow] = [compiled.request(), Request::new(code)]
        .map(|request| lax.run_blocking(request.input("x", 9)).unwrap());
    assert_eq!((quick.repr(), slow.repr()), ("4", "4"));
    assert!(quick.usage.fuel < slow.usage.fuel / 2);
    assert_eq!(pure.run_blocking(compiled.request()).unwrap().status, Status::Rejected);

    let broken = lax.compile_blocking("print('ran'); x +").unwrap();
    assert_eq!(broken.failure().unwrap().error, lax.run_blocking(broken.request()).unwrap().error);
}

#[test]
fn functions_that_hang_hold_up_no_others_and_none_starts_after_its_run() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let gate = Arc::new(std::sync::RwLock::new(()));
    let (closed, started) = (gate.write().unwrap(), Arc::new(AtomicUsize::new(0)));
    let (inner, counter) = (gate.clone(), started.clone());
    let hang = Function::new("hang", move |_| {
        counter.fetch_add(1, Ordering::SeqCst);
        Ok(inner.read().is_ok().into())
    });
    let [stuck, other] = [(); 2].map(|()| builder().function(hang.clone()).build().unwrap());
    let count = || started.load(Ordering::SeqCst);
    let hang_in = |sandbox: &Sandbox| {
        let (cancel, before) = (wardian::Cancel::new(), count());
        let run = runtime.spawn(sandbox.start(Request::new("hang()").cancel_with(&cancel)));
        while count() == before && !run.is_finished() {
            std::thread::yield_now();
        }
        cancel.cancel();
    };
    (0..512).for_each(|_| hang_in(&stuck));
    let waiting = stuck.run_blocking(Request::new("hang()").timeout(Duration::from_millis(200)));
    assert_eq!((waiting.unwrap().status, count()), (Status::Timeout, 512));
    assert!(stuck.run_blocking(Request::new("echo()")).unwrap().ok());
    hang_in(&other);
    drop(closed);
    assert_eq!(stuck.run_blocking(Request::new("hang()")).unwrap().repr(), "True");
    assert_eq!(count(), 514);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_function_can_use_a_full_sandbox_and_a_full_pool_from_another_task() {
    const RUNS: usize = 256;
    let all_are_waiting = Arc::new(tokio::sync::Barrier::new(RUNS));
    let nested = Function::new_async("nested", move |call| {
        let all_are_waiting = all_are_waiting.clone();
        async move {
            all_are_waiting.wait().await;
            let run = call.context::<Sandbox>().unwrap().start(Request::new("21"));
            Ok(tokio::spawn(call.nesting().scope(run)).await??.result.unwrap())
        }
    });
    let mut policy = Policy::default();
    policy.limits.timeout = Duration::from_secs(300);
    let sandbox = Sandbox::builder(policy).function(nested).concurrency(RUNS).build().unwrap();
    let run = |_| sandbox.start(Request::new("2 * nested()").context(sandbox.clone()));
    for outcome in (0..RUNS).map(run).collect::<tokio::task::JoinSet<_>>().join_all().await {
        assert_eq!(outcome.unwrap().repr(), "42");
    }
}

#[test]
fn a_function_that_calls_its_own_session_is_refused_at_once() {
    let again = Function::new("again", |call| {
        let outcome =
            call.context::<wardian::Session>().unwrap().run_blocking(Request::new("1"))?;
        Ok(outcome.message(Status::Rejected).into())
    });
    let session = builder().function(again).build().unwrap().session().unwrap();
    let outcome = session.run_blocking(Request::new("again()").context(session.clone())).unwrap();
    assert_contains(outcome.repr(), "cannot use the session");
}
