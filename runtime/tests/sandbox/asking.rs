//! Calls that are suspended while a person is asked, with a session and without.

use std::sync::{Arc, Mutex};

use wardian::{
    Asker, Attachments, Cancel, Function, Outcome, Policy, Request, ResultFormat, Sandbox, Status,
    Value,
};

use crate::audit::Memory;
use crate::support::{Expect, assert_contains};

/// `pay` needs an approval and gives the call's context. `ask` is external.
fn sandbox(policy: Policy) -> (Sandbox, Arc<Memory>) {
    let pay = Function::new("pay", |call| Ok(call.context::<&str>().copied().into()));
    let records = Arc::<Memory>::default();
    let builder = Sandbox::builder(policy).audit(records.clone());
    let builder = builder.function(pay.changes_state()).function(Function::external("ask"));
    (builder.build().unwrap(), records)
}

fn asked_with(asker: Asker, code: &str) -> Request {
    let mut attachments = Attachments::default();
    attachments.asker = Some(asker);
    Request::new(code).attach(attachments)
}

fn approved(code: &str) -> Request {
    asked_with(Arc::new(|pending| Box::pin(async move { vec![true; pending.len()] })), code)
}

fn alone_and_in_a_session(request: impl Fn() -> Request) -> [Outcome; 2] {
    let (sandbox, _) = sandbox(Policy::default());
    let session = sandbox.session().unwrap();
    [sandbox.run_blocking(request()).unwrap(), session.run_blocking(request()).unwrap()]
}

#[test]
fn a_call_with_no_session_shuts_down_whether_or_not_it_was_suspended() {
    let (sandbox, _) = sandbox(Policy::default());
    for last in ["__file__", "pay(); __file__", "pay(); f.write(''); pay(); __file__"] {
        let code = format!(
            "import atexit; atexit.register(print, 'bye')\n\
             f = open('o.txt', 'w'); f.write('hello'); {last}"
        );
        let outcome = sandbox.run_blocking(approved(&code)).unwrap();
        assert_eq!(outcome.repr(), "'/work/main.py'");
        assert_eq!(outcome.files[0].content, b"hello", "{last}");
        assert_eq!(outcome.stdout, "bye\n");
    }
}

#[test]
fn it_can_be_asked_about_as_it_shuts_down_and_needs_no_session() {
    let mut policy = Policy::default();
    policy.sessions.max = 0;
    let (sandbox, log) = sandbox(policy);
    let code = "import atexit; atexit.register(lambda: print(pay())); 7";
    let outcome = sandbox.run_blocking(approved(code).context("paid")).unwrap();
    assert_eq!((outcome.repr(), &*outcome.stdout), ("7", "paid\n"));
    let records = log.records();
    assert_eq!([&records[0]["status"], &records[1]["status"]], ["suspended", "ok"]);
    assert_eq!(records[0]["part"]["of"], records[1]["part"]["of"]);
    assert!(records.iter().all(|record| record["session"].is_null()));
}

#[test]
fn a_call_keeps_its_options_its_context_and_its_listener_after_an_approval() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let request = || {
        let heard = heard.clone();
        approved("print(input()); {pay(), print(input()) or 'x'} - {'x'}")
            .id(7)
            .stdin("before\nafter")
            .result_format(ResultFormat::Plain)
            .context("mine")
            .on_output(move |_, bytes| heard.lock().unwrap().extend_from_slice(bytes))
    };
    for outcome in alone_and_in_a_session(request) {
        assert_eq!(outcome.result, Some(Value::List(vec!["mine".into()])));
        assert_eq!((outcome.id, &*outcome.stdout), (Some(7.into()), "before\nafter\n"));
    }
    assert_eq!(*heard.lock().unwrap(), b"before\nafter\n".repeat(2));
}

#[test]
fn only_a_session_waits_for_what_the_asker_cannot_answer() {
    let [alone, in_a_session] = alone_and_in_a_session(|| approved("pay(); ask()"));
    assert_contains(alone.message(Status::Exception), "only a call in a session can wait");
    assert_eq!(in_a_session.pending[0].name, "ask");
}

#[test]
fn cancelling_it_while_it_waits_is_recorded() {
    let (sandbox, log) = sandbox(Policy::default());
    let cancel = Cancel::default();
    let stop = cancel.clone();
    let never: Asker = Arc::new(move |_| {
        stop.cancel();
        Box::pin(std::future::pending())
    });
    let outcome = sandbox.run_blocking(asked_with(never, "pay()").cancel_with(&cancel)).unwrap();
    assert_eq!((outcome.status, outcome.rolled_back), (Status::Cancelled, false));
    let records = log.records();
    assert_eq!([&records[1]["kind"], &records[1]["status"]], ["resume", "cancelled"]);
}

#[test]
fn what_it_holds_while_it_waits_counts_as_the_sessions_memory() {
    let mut policy = Policy::default();
    policy.sessions.memory = Some(100_000);
    let (sandbox, _) = sandbox(policy);
    let greedy = sandbox.run_blocking(approved("import os; os.urandom(200_000); pay()")).unwrap();
    assert_contains(greedy.message(Status::OutOfMemory), "sessions.memory");
    assert!(sandbox.run_blocking(approved("pay()")).unwrap().ok());
}
