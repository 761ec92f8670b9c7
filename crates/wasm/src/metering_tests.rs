//! Each way to run for ever must meet a check.

use wardian_base::executor::block_on;
use wardian_data::{Outcome, Policy, Request, Status};
use wardian_run::{Backend, Job, Work};

use crate::test_modules;

const FUEL: u64 = 5_000_000;

fn module(functions: &str, body: &str) -> String {
    format!(
        r#"(module (memory (export "memory") 1) (tag $tag) (type $plain (func)) {functions}
            (func (export "wardian_run") (param $count i32) {body}))"#
    )
}

fn run(functions: &str, body: &str) -> Outcome {
    let mut policy = Policy::default();
    policy.limits.fuel = FUEL;
    let request = Request::new("");
    let os = test_modules::os(&policy, &request);
    let (job, stdin) = Job::bare(request, &policy.limits, Work::Run);
    let backend = test_modules::throwing_backend(&module(functions, body)).unwrap();
    block_on(backend.run(&job, os, stdin)).unwrap().0
}

#[track_caller]
fn assert_is_stopped(functions: &str, body: &str) {
    let outcome = run(functions, body);
    assert_eq!(outcome.status, Status::OutOfFuel, "{functions} {body} {outcome:#?}");
}

#[test]
fn no_loop_escapes() {
    for body in [
        "(loop (br 0))",
        "(loop (loop (loop (br 2))))",
        "(loop (block (loop (br_table 2 0 (i32.const 0)))))",
        "(loop (br_if 0 (i32.const 1)) (loop))",
        "(loop (block (br 1) (loop)))",
        "(loop (if (i32.const 0) (then (loop))) (br 0))",
        "(loop (try_table (catch $tag 0) (throw $tag) (loop)))",
        "(i32.const 1) (loop (param i32) (br 0))",
    ] {
        assert_is_stopped("", body);
    }
}

#[test]
fn no_cycle_of_calls_escapes() {
    let direct = "(func $a (return_call $b)) (func $b (return_call $a))";
    assert_is_stopped(direct, "(call $a)");
    let indirect = "(table funcref (elem $a))
        (func $a (return_call $b)) (func $b (return_call_indirect (type $plain) (i32.const 0)))";
    assert_is_stopped(indirect, "(call $a)");
    let set_later = r#"(table 1 funcref) (export "a" (func $a))
        (func $a (return_call_indirect (type $plain) (i32.const 0)))"#;
    assert_is_stopped(set_later, "(table.set (i32.const 0) (ref.func $a)) (call $a)");
}

#[test]
fn calls_that_multiply_without_a_cycle_do_not_escape() {
    let twice = |next| format!("(call $f{next}) (call $f{next})");
    let in_a_short_loop = |next| {
        format!(
            "(local i32) (loop (call $f{next})
                (br_if 0 (i32.ne (i32.const 9) (local.tee 0 (i32.add (local.get 0) (i32.const 1))))))"
        )
    };
    for body in [&twice as &dyn Fn(u32) -> String, &in_a_short_loop] {
        let chain: String = (0..80).map(|at| format!("(func $f{at} {})", body(at + 1))).collect();
        assert_is_stopped(&format!("{chain} (func $f80)"), "(call $f0)");
    }
}

#[test]
fn a_module_can_touch_neither_the_gauge_nor_the_count_of_turns() {
    for (functions, body) in [
        ("", "(global.set 0 (i64.const 1))"),
        ("", "(local.set 1 (i32.const 1))"),
        (r#"(global (export "metering fuel") (mut i64) (i64.const 0))"#, ""),
    ] {
        assert!(test_modules::throwing_backend(&module(functions, body)).is_err(), "{body}");
    }
}

#[test]
fn a_start_function_gets_no_fuel() {
    let outcome = run("(func $first (loop (br 0))) (start $first)", "");
    assert!(matches!(outcome.status, Status::OutOfFuel | Status::Crashed), "{outcome:#?}");
}
