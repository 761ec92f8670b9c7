//! Every way in, from a thread that has little stack.

use std::sync::Arc;

use wardian::judging::{Case, Rules};
use wardian::{Attachments, Function, Policy, Request, Sandbox, Value};

use crate::support::{Expect, on_a_small_thread, sandbox, stdout_of};

const ADD: &str = "def add(a, b): return a + b";

fn call_of_add() -> Case {
    Case::call("add", [1.into(), 2.into()]).expect_result(3)
}

#[test]
fn a_judge_runs_each_kind_of_case_alone_and_from_a_prepared_copy() {
    let script = Case::stdin("").expect_stdout("");
    for case in [script, call_of_add(), Case::test("assert add(1, 2) == 3")] {
        for cases in [vec![case.clone()], vec![case; 3]] {
            let rules = Rules::default().prelude("import math");
            let judge = || sandbox().judge_blocking(Request::new(ADD), &cases, &rules);
            assert!(on_a_small_thread(judge).unwrap().passed);
        }
    }
}

#[test]
fn a_map_runs_its_rows() {
    let rows = [1, 2].map(|x| vec![("x", Value::from(x))]);
    let results = on_a_small_thread(|| sandbox().map_blocking(Request::new("2 * x"), rows));
    let results: Vec<_> = results.unwrap().into_iter().map(Result::unwrap).collect();
    assert_eq!(results, [2.into(), 4.into()]);
}

#[test]
fn a_session_asks_starts_programs_and_is_saved_and_loaded() {
    on_a_small_thread(|| {
        let pay = Function::new("pay", |_| Ok(7.into())).changes_state();
        let sandbox = Sandbox::builder(Policy::load("unix").unwrap()).function(pay);
        let sandbox = sandbox.build().unwrap();
        let session = sandbox.session().unwrap();
        let mut attachments = Attachments::default();
        attachments.asker = Some(Arc::new(|_| Box::pin(async { vec![true] })));
        let code = "import os\npaid = pay()\nos.system('python3 -c \"print(1)\" | cat >one')";
        assert_eq!(
            session.run_blocking(Request::new(code).attach(attachments)).unwrap().repr(),
            "0"
        );

        let loaded = sandbox.load(&session.save().unwrap()).unwrap();
        assert_eq!(loaded.run_blocking(Request::new("paid")).unwrap().repr(), "7");
        assert_eq!(stdout_of(loaded.run_blocking(Request::shell("cat one"))), "1\n");
    });
}

#[cfg(all(feature = "dispatch", feature = "microvm"))]
#[cfg_attr(debug_assertions, ignore = "unoptimized, it needs over 512 KiB of stack")]
#[test]
fn tools_and_the_judge_reach_the_microvm() {
    use wardian::dispatch::{Dispatcher, ToolCall};
    let sandbox = Sandbox::new(Policy::load("coding").unwrap()).unwrap();
    let dispatcher = Dispatcher::new(sandbox.clone()).unwrap();
    for (name, arguments) in [
        ("run_shell", serde_json::json!({"command": "echo $((1111111 ** 2))", "session": "a"})),
        ("run_python", serde_json::json!({"code": "import termios; 1111111 ** 2"})),
    ] {
        let call = serde_json::json!({"name": name, "arguments": arguments}).to_string();
        let answer = on_a_small_thread(|| dispatcher.dispatch_blocking(ToolCall::parse(call)));
        crate::support::assert_contains(answer.text(), "1234567654321");
    }
    let solution = Request::new(format!("import termios\n{ADD}"));
    let judge = || sandbox.judge_blocking(solution, &[call_of_add()], &Rules::default());
    assert!(on_a_small_thread(judge).unwrap().passed);
}
