//! The host enforces each limit, whatever the guest does.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use wardian::{Cancel, Policy, Request, Sandbox, Status, Stream};

use crate::support::{Expect, assert_contains, run, run_code, sandbox, sandbox_with};

const BRIEF: Duration = Duration::from_millis(300);

/// Tries to carry on from whatever stops `body`.
fn stubborn(body: &str) -> String {
    format!(
        "import os, re, time\nprint('before', end='')\ntry:\n    {body}\n\
         except BaseException:\n    print('caught')\nfinally:\n    print('finally')"
    )
}

#[test]
fn the_deadline_holds_wherever_the_guest_is() {
    let unmetered = sandbox_with(|policy| policy.limits.fuel = i64::MAX as u64);
    for body in [
        "while True: pass",
        "time.sleep(1e9)",
        "re.match('(a*)*b', 'a' * 200)",
        "sum(range(10 ** 18))",
        "while True: os.urandom(1 << 20)",
        "input()",
    ] {
        let (silent, _open) = tokio::io::duplex(1);
        let request = Request::new(stubborn(body)).stdin_from(silent).timeout(BRIEF);
        let outcome = unmetered.run_blocking(request).unwrap();
        assert_contains(outcome.message(Status::Timeout), "limit of 300ms, which this call set");
        assert_eq!(outcome.stdout, "before", "{body}");
    }
}

#[test]
fn spent_fuel_cannot_be_caught() {
    let outcome = run(Request::new(stubborn("while True: pass")).fuel(20_000_000));
    assert_contains(outcome.message(Status::OutOfFuel), "limit of 20000000, which this call set");
    assert_eq!((outcome.stdout.as_str(), outcome.usage.fuel), ("before", 20_000_000));
}

#[test]
fn an_uncaught_memory_error_is_out_of_memory() {
    for code in [
        "bytearray(100 << 20)",
        "chain = None\nwhile True: chain = (chain,)",
        "d = {}\nwhile True: d[len(d)] = str(len(d))",
        "[0] * 10 ** 9",
        "'a' * 10 ** 10",
    ] {
        let outcome = run(Request::new(code).memory(48 << 20));
        assert_contains(
            outcome.message(Status::OutOfMemory),
            "limit of 48MiB, which this call set",
        );
        assert!(outcome.usage.peak_memory_bytes <= 48 << 20);
    }
}

#[test]
fn a_memory_error_can_be_handled_or_raised_like_any_other() {
    let handled = "try:\n    bytearray(1 << 30)\nexcept MemoryError:\n    result = 'handled'";
    assert_eq!(run_code(handled).repr(), "'handled'");
    assert_eq!(run_code("raise MemoryError('mine')").message(Status::Exception), "mine");
}

#[test]
fn a_memory_limit_below_the_interpreters_own_size_is_out_of_memory() {
    assert_contains(run(Request::new("1").memory(1 << 20)).message(Status::OutOfMemory), "1MiB");
}

#[test]
fn a_request_cannot_loosen_the_policy() {
    let outcome = sandbox_with(|policy| policy.limits.timeout = BRIEF)
        .run_blocking(Request::new("while True: pass").timeout(Duration::MAX))
        .unwrap();
    assert_contains(outcome.message(Status::Timeout), "300ms");
    assert_contains(&outcome.warnings[0], "timeout stays at 300ms");
}

#[test]
fn the_source_limit_counts_characters() {
    let small = sandbox_with(|policy| policy.limits.source = 10);
    assert_eq!(
        small.run_blocking(Request::new("'語語語語語語語語'")).unwrap().repr(),
        "'語語語語語語語語'"
    );
    let outcome = small.run_blocking(Request::new("'123456789'")).unwrap();
    assert_contains(outcome.message(Status::Rejected), "10 characters; limits.source");
}

#[test]
fn a_flood_keeps_its_head_and_tail_and_a_listener_hears_the_same() {
    let heard = Arc::new(Mutex::new((Vec::new(), Vec::new())));
    let sink = heard.clone();
    let request = Request::new("import os\nos.write(2, b'raw')\nfor i in range(100000): print(i)")
        .on_output(move |stream, bytes| match stream {
            Stream::Stdout => sink.lock().unwrap().0.extend(bytes),
            Stream::Stderr => sink.lock().unwrap().1.extend(bytes),
        });
    let outcome = sandbox_with(|policy| policy.limits.output = 12).run_blocking(request).unwrap();
    assert!(outcome.ok() && outcome.truncated);
    assert_eq!(outcome.stdout, "0\n1\n2\n\n[... 588878 bytes cut by limits.output ...]\n99999\n");
    assert_eq!(*heard.lock().unwrap(), (outcome.stdout.into_bytes(), b"raw".to_vec()));
}

#[test]
fn cancelling_stops_a_guest_that_spins_or_sleeps() {
    for body in ["while True: pass", "time.sleep(1e9)"] {
        let (cancel, (started, has_started)) = (Cancel::new(), std::sync::mpsc::channel::<()>());
        let request = Request::new(stubborn(body))
            .cancel_with(&cancel)
            .on_output(move |_, _| _ = started.send(()));
        let running = std::thread::spawn(|| run(request));
        has_started.recv().unwrap();
        cancel.cancel();
        let outcome = running.join().unwrap();
        assert_eq!((outcome.status, outcome.stdout.as_str()), (Status::Cancelled, "before"));
    }
}

#[tokio::test]
async fn dropping_the_future_stops_the_guest_and_frees_its_turn() {
    let single = Sandbox::builder(Policy::default()).concurrency(1).build().unwrap();
    for body in ["while True: pass", "time.sleep(1e9)"] {
        let started = Arc::new(Notify::new());
        let signal = started.clone();
        tokio::select! {
            outcome = single.run(Request::new(stubborn(body)).on_output(move |_, _| signal.notify_one())) => {
                panic!("{outcome:?}")
            }
            () = started.notified() => {}
        }
        assert_eq!(Arc::strong_count(&started), 1, "the instance is gone");
        assert_eq!(single.run(Request::new("1")).await.unwrap().repr(), "1");
    }
}

#[tokio::test]
async fn calls_beyond_the_concurrency_wait_without_using_up_their_time() {
    let mut policy = Policy::default();
    policy.limits.timeout = Duration::from_secs(2);
    let pair = Sandbox::builder(policy).concurrency(2).build().unwrap();
    let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let mut runs = tokio::task::JoinSet::new();
    for _ in 0..50 {
        let (pair, running, most) = (pair.clone(), running.clone(), most.clone());
        let request =
            Request::new("import os, time; os.write(1, b'+'); time.sleep(0.1); os.write(1, b'-')");
        let request = request.on_output(move |_, bytes| match bytes {
            b"+" => {
                _ = most.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst)
            }
            _ => _ = running.fetch_sub(1, Ordering::SeqCst),
        });
        runs.spawn(async move { pair.run(request).await.unwrap() });
    }
    assert!(runs.join_all().await.iter().all(|outcome| outcome.ok()));
    assert_eq!(most.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn more_calls_than_the_pool_has_slots_all_finish() {
    let mut runs = tokio::task::JoinSet::new();
    for _ in 0..2 {
        let wide = Sandbox::builder(Policy::default()).concurrency(256).build().unwrap();
        for number in 0..200 {
            let (wide, request) =
                (wide.clone(), Request::new("import time; time.sleep(0.1); n").input("n", number));
            runs.spawn(async move {
                assert_eq!(wide.run(request).await.unwrap().repr(), number.to_string())
            });
        }
    }
    assert_eq!(runs.join_all().await.len(), 400);
}

#[tokio::test]
async fn the_blocking_twin_works_inside_a_runtime() {
    for _ in 0..200 {
        assert_eq!(sandbox().run_blocking(Request::new("1")).unwrap().repr(), "1");
    }
    assert_eq!(run_code("import time; time.sleep(0.01); 2").repr(), "2");
}
