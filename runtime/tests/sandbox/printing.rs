//! Much printing goes through a buffer in the guest's memory, which must never show.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use wardian::{Request, Status};

use crate::support::{run, run_code, sandbox, stdout_of};

const PRINTING: &str = "import os, sys, time\nfor n in range(100): print(n)\n";

fn printed() -> String {
    (0..100).map(|number| format!("{number}\n")).collect()
}

#[test]
fn nothing_is_lost_however_the_run_ends() {
    for (ending, status) in [
        ("", Status::Ok),
        ("1 / 0", Status::Exception),
        ("os._exit(0)", Status::Exited),
        ("os.abort()", Status::Crashed),
        ("while True: pass", Status::OutOfFuel),
        ("time.sleep(99)", Status::Timeout),
    ] {
        let request = Request::new(format!("{PRINTING}{ending}")).fuel(50_000_000);
        let outcome = run(request.timeout(Duration::from_secs(2)));
        assert_eq!((outcome.status, outcome.stdout), (status, printed()), "{ending}");
    }
}

#[test]
fn a_listener_hears_both_streams_in_order() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let sink = heard.clone();
    let others = "print('a', file=sys.stderr); print('é'); os.write(1, b'b')\n";
    let request = Request::new(format!("{PRINTING}{others}{PRINTING}"));
    assert!(run(request.on_output(move |_, bytes| sink.lock().unwrap().extend(bytes))).ok());
    let heard = String::from_utf8(heard.lock().unwrap().clone()).unwrap();
    assert_eq!(heard, format!("{0}a\né\nb{0}", printed()));
}

#[test]
fn it_follows_the_descriptor() {
    let redirecting = "os.dup2(os.open('f', os.O_WRONLY | os.O_CREAT), 1)\n";
    let outcome = run_code(&format!("{PRINTING}{redirecting}{PRINTING}open('f').read()"));
    assert_eq!((outcome.stdout, outcome.result), (printed(), Some(printed().into())));
}

#[test]
fn a_fork_prints_nothing_twice() {
    let forking = format!("if os.fork(): os.wait()\nelse: exec({PRINTING:?}); os._exit(0)\n");
    assert_eq!(run_code(&format!("{PRINTING}{forking}{PRINTING}")).stdout, printed().repeat(3));
}

#[test]
fn each_call_of_a_session_has_its_own() {
    let session = sandbox().session().unwrap();
    let print = || stdout_of(session.run_blocking(Request::new(PRINTING)));
    assert_eq!(print(), printed());
    let crashed = session.run_blocking(Request::new(format!("{PRINTING}os.abort()"))).unwrap();
    assert!(crashed.rolled_back);
    assert_eq!([crashed.stdout, print()], [printed(), printed()]);
}
