//! What a guest can do with WebAssembly's exceptions, which only the optional guests' engine has.

use std::time::Duration;

use super::test_modules;
use wardian_base::executor::block_on;
use wardian_data::{Outcome, Policy, Request, Status};
use wardian_run::{Backend, Job, Work};

/// Leaves the exception on the stack.
const CAUGHT: &str = "(block (result exnref)
    (try_table (catch_all_ref 0) (call $throw)) (unreachable))";

fn module(body: &str) -> String {
    let (fields, values) = ("v128 ".repeat(500), "(v128.const i64x2 1 2)".repeat(500));
    format!(
        r#"(module (memory (export "memory") 1) (table $kept 30000 exnref) (tag $large (param {fields}))
            (func $throw (throw $large {values}))
            (func (export "wardian_run") (param $count i32) {body}))"#
    )
}

fn run(body: &str, fuel: u64, timeout: Duration) -> Outcome {
    let mut policy = Policy::default();
    (policy.limits.fuel, policy.limits.timeout, policy.limits.memory) = (fuel, timeout, 16 << 20);
    let request = Request::new("");
    let os = test_modules::os(&policy, &request);
    let (job, stdin) = Job::bare(request, &policy.limits, Work::Run);
    let backend = test_modules::throwing_backend(&module(body)).unwrap();
    block_on(backend.run(&job, os, stdin)).unwrap().0
}

const LONG: Duration = Duration::from_secs(60);

#[test]
fn a_loop_of_throws_costs_fuel_and_little_memory_and_meets_the_deadline() {
    let throws = format!("(loop (drop {CAUGHT}) (br 0))");
    let outcome = run(&throws, 200_000_000, LONG);
    assert_eq!(outcome.status, Status::OutOfFuel, "{outcome:#?}");
    assert!(outcome.usage.peak_memory_bytes < 1 << 20, "{outcome:#?}");
    assert_eq!(run(&throws, u64::MAX >> 1, Duration::from_millis(50)).status, Status::Timeout);
}

#[test]
fn a_catch_gives_no_fuel_back() {
    let step = "(local.tee $count (i32.add (local.get $count) (i32.const 1)))";
    let body =
        format!("(local.set $count (i32.const -1000)) (loop (drop {CAUGHT}) (br_if 0 {step}))");
    assert!(run(&body, u64::MAX >> 1, LONG).usage.fuel >= 1000 * 10_000);
}

#[test]
fn exceptions_that_are_kept_count_as_the_guests_memory() {
    let step = "(local.tee $count (i32.add (local.get $count) (i32.const 1)))";
    let outcome =
        run(&format!("(loop (table.set $kept {step} {CAUGHT}) (br 0))"), u64::MAX >> 1, LONG);
    assert_eq!(outcome.status, Status::OutOfMemory, "{outcome:#?}");
    assert!((4 << 20..=16 << 20).contains(&outcome.usage.peak_memory_bytes), "{outcome:#?}");
}

#[test]
fn one_that_is_never_caught_is_the_guests_crash() {
    assert_eq!(run("(call $throw)", 1 << 30, LONG).status, Status::Crashed);
}

#[test]
fn the_default_engine_has_no_exceptions_and_neither_has_other_collected_objects() {
    assert!(test_modules::backend(&module("")).is_err());
    let array = r#"(module (type $bytes (array i8)) (memory (export "memory") 1)
        (func (export "wardian_run") (param i32) (drop (array.new_default $bytes (i32.const 9)))))"#;
    for backend in [test_modules::backend(array), test_modules::throwing_backend(array)] {
        assert!(backend.err().unwrap().to_string().contains("gc"));
    }
}
