//! Calls on one session run in the order of their arrival, and each leaves one true record.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value as Json, json};
use wardian::dispatch::{Dispatcher, ToolCall};
use wardian::{Cancel, Policy, Request};

use crate::audit::{Memory, audited};
use crate::support::{Expect, sandbox};

fn in_session(code: &str) -> ToolCall {
    let call = json!({"name": "run_python", "arguments": {"code": code, "session": "s"}});
    ToolCall::parse(call.to_string())
}

#[tokio::test(flavor = "multi_thread")]
async fn direct_calls_and_tool_calls_share_one_line_whoever_leaves_it() {
    let (dispatcher, session) = (Dispatcher::new(sandbox().clone()).unwrap(), sandbox().session());
    let session = session.unwrap();
    session.run(Request::new("seen = []")).await.unwrap();
    dispatcher.adopt_session(None, "s", session.clone());
    let start = |n: u32| -> std::pin::Pin<Box<dyn Future<Output = ()> + Send>> {
        let code = format!("seen.append({n})");
        if n.is_multiple_of(2) {
            let call = session.start(Request::new(code));
            Box::pin(async { assert!(call.await.unwrap().ok()) })
        } else {
            let call = dispatcher.dispatch(in_session(&code));
            Box::pin(async { assert!(!call.await.is_error()) })
        }
    };
    let calls: Vec<_> = (0..60).map(|n| (n, start(n))).collect();
    let mut tasks = tokio::task::JoinSet::new();
    for (_, call) in calls.into_iter().rev().filter(|(n, _)| n % 3 != 1) {
        tasks.spawn(call);
        tokio::task::yield_now().await;
    }
    tasks.join_all().await;
    let expected: Vec<_> = (0..60).filter(|n| n % 3 != 1).collect();
    assert_eq!(session.run(Request::new("seen")).await.unwrap().repr(), format!("{expected:?}"));
}

#[tokio::test]
async fn a_waiting_call_can_be_cancelled_and_undoes_nothing() {
    let dispatcher = Dispatcher::new(sandbox().clone()).unwrap();
    let (first, cancel) = (dispatcher.dispatch(in_session("n = 1")), Cancel::new());
    let waiting = dispatcher.dispatch(in_session("n = 2").cancel_with(&cancel));
    cancel.cancel();
    let answer: Json = serde_json::from_str(waiting.await.text()).unwrap();
    assert_eq!((&answer["status"], answer.get("rolled_back")), (&json!("cancelled"), None));
    assert!(!first.await.is_error());
}

const SPINS: &str = "kept = bytearray(9 << 20); print()\nwhile True: pass";

/// Drops a call once it has printed.
async fn abandon<F: Future>(start: impl FnOnce(Request) -> F, request: Request) {
    let printed = Cancel::new();
    let listener = printed.clone();
    tokio::select! {
        _ = start(request.on_output(move |_, _| listener.cancel())) => panic!("it ended"),
        () = printed.cancelled() => {}
    }
}

fn only_record(sink: &Arc<Memory>) -> Json {
    let [record] = &sink.take()[..] else { panic!("there is not one record") };
    assert_eq!(record["status"], "cancelled");
    record.clone()
}

#[tokio::test]
async fn a_dropped_call_is_recorded_with_what_it_used_and_what_was_undone() {
    let (sandbox, sink) = audited(Policy::default());
    let session = sandbox.session().unwrap();
    abandon(|request| sandbox.run(request), Request::new(SPINS)).await;
    let plain = only_record(&sink);
    abandon(|request| session.run(request), Request::new(SPINS)).await;
    let in_session = only_record(&sink);
    for usage in [&plain["usage"], &in_session["usage"]] {
        let used =
            ["fuel", "peak_memory_bytes", "wall_us"].map(|name| usage[name].as_u64().unwrap());
        assert!(used[0] > 9 << 20 && used[1] > 32 << 20 && used[2] > 0, "{usage}");
    }
    assert_eq!((&plain["rolled_back"], &in_session["rolled_back"]), (&json!(false), &json!(true)));
}

#[tokio::test]
async fn calls_that_were_waiting_or_were_never_polled_are_recorded_too() {
    let (sandbox, sink) = audited(Policy::default());
    let dispatcher = Dispatcher::new(sandbox).unwrap();
    let list = ToolCall::parse(r#"{"name": "list_files", "arguments": {"session": "s"}}"#);
    let all = dispatcher.dispatch_all([in_session(SPINS), in_session("1"), list]);
    tokio::time::timeout(Duration::from_millis(200), all).await.unwrap_err();
    drop(dispatcher.dispatch(in_session("2")));
    while tokio::runtime::Handle::current().metrics().num_alive_tasks() > 0 {
        tokio::task::yield_now().await;
    }
    let summary = |record: &Json| {
        format!("{} {} {}", record["kind"], record["status"], record["rolled_back"])
    };
    let mut all: Vec<_> = sink.records().iter().map(summary).collect();
    all.sort();
    let cancelled = |kind, rolled_back| format!("{kind:?} \"cancelled\" {rolled_back}");
    let expected = [("run", false), ("run", false), ("run", true), ("tool", false)];
    assert_eq!(all, expected.map(|(kind, rolled_back)| cancelled(kind, rolled_back)));
}

#[cfg(feature = "microvm")]
#[tokio::test]
async fn a_dropped_call_names_the_backend_that_it_ran_on() {
    let (sandbox, sink) = audited(Policy::load("shell").unwrap());
    let backend = sandbox.run(Request::shell("true")).await.unwrap().isolation.as_str();
    sink.take();
    let routed = "import termios, time; print(flush=True); time.sleep(99)";
    for request in [Request::new(routed), Request::shell("echo; sleep 99")] {
        abandon(|request| sandbox.run(request), request).await;
        let record = only_record(&sink);
        assert!(record["backend"] == backend && record["usage"]["wall_us"] != 0, "{record}");
    }
}
