//! Guards against what CPython would never do, with hand-made modules in its place.

use super::backend::WasmBackend;
use super::test_modules;
use std::time::Duration;
use wardian_base::Result;
use wardian_base::executor::block_on;
use wardian_data::value::wire::Writer;
use wardian_data::{Outcome, Policy, Request, Status, Value};
use wardian_run::functions::{Bindings, Function, Registry};
use wardian_run::{Backend, Job, Work};

const IMPORTS: &str = r#"
    (import "wardian" "reply" (func $reply (param i32 i32)))
    (import "wardian" "receive" (func $receive (param i32 i32)))
    (import "wardian" "call" (func $call (param i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_readdir" (func $list (param i32 i32 i32 i64 i32) (result i32)))
"#;

fn backend(imports: &str, body: &str) -> Result<WasmBackend> {
    let text = format!(
        r#"(module {imports} (memory (export "memory") 1024)
             (func $run (export "wardian_run") (param $length i32) {body}))"#
    );
    test_modules::backend(&text)
}

async fn run_async(body: &str) -> Outcome {
    run_job(body, Request::new("").timeout(Duration::from_millis(500))).await
}

pub(super) fn run_request(body: &str, request: Request) -> Outcome {
    block_on(run_job(body, request))
}

async fn run_job(body: &str, request: Request) -> Outcome {
    let policy = Policy::default();
    let os = test_modules::os(&policy, &request);
    let echo = Function::new_async("echo", async |_| Ok(Value::None));
    let registry = Registry::new(vec![echo], None, policy.functions).unwrap();
    let (job, stdin) = Job::bare(request, &policy.limits, Work::Run);
    let job = Job { functions: Some(Bindings::new(registry.into(), Vec::new())), ..job };
    backend(IMPORTS, body).unwrap().run(&job, os, stdin).await.unwrap().0
}

pub(super) fn run(body: &str) -> Outcome {
    block_on(run_async(body))
}

/// Code that sends this reply.
fn replying(reply: [Value; 4]) -> String {
    let mut writer = Writer::new();
    let all = reply.into_iter().chain([Value::List(Vec::new())]).collect();
    writer.value(&Value::Tuple(all), u64::MAX).unwrap();
    let frame = writer.finish();
    let store = |(at, byte)| format!("(i32.store8 (i32.const {at}) (i32.const {byte}))");
    let stores: String = frame.iter().enumerate().map(store).collect();
    format!("{stores} (call $reply (i32.const 0) (i32.const {}))", frame.len())
}

#[test]
fn no_socket_or_renumber_call_exists() {
    for (name, parameters) in [("sock_accept", 3), ("sock_send", 5), ("fd_renumber", 2)] {
        let parameters = "i32 ".repeat(parameters);
        let import = format!(
            r#"(import "wasi_snapshot_preview1" "{name}" (func (param {parameters}) (result i32)))"#
        );
        assert!(
            backend(&import, "").err().unwrap().to_string().contains("unknown import"),
            "{name}"
        );
    }
}

#[test]
fn endless_recursion_overflows_only_the_guests_own_stack() {
    let small = std::thread::Builder::new().stack_size(512 << 10);
    let outcome = small.spawn(|| run("(call $run (i32.const 0))")).unwrap().join().unwrap();
    assert_eq!(
        (outcome.status, outcome.error.unwrap().type_name.as_str()),
        (Status::Crashed, "RecursionError")
    );
}

#[test]
fn growing_and_filling_memory_cost_fuel() {
    let grow = run("(drop (memory.grow (i32.const 1000)))");
    assert!(grow.usage.fuel >= 255 * 1000, "{grow:?}");
    let fill = run("(memory.fill (i32.const 0) (i32.const 1) (i32.const 5000000))");
    assert!(fill.usage.fuel >= 5_000_000, "{fill:?}");
}

#[test]
fn every_way_to_keep_running_costs_fuel() {
    let counted = "(local.tee $length (i32.sub (local.get $length) (i32.const 1)))";
    for body in [
        format!("(local.set $length (i32.const 1000)) (loop (br_if 0 {counted}))"),
        format!("(local.set $length (i32.const 1000)) (block (loop (br_table 1 0 {counted})))"),
        "(if (i32.lt_u (local.get $length) (i32.const 2000))
            (then (return_call $run (i32.add (local.get $length) (i32.const 1)))))"
            .into(),
    ] {
        assert!(run(&body).usage.fuel >= 50_000, "{body}");
    }
}

/// One slice of fuel would pay for hours of these calls.
const BURN_HOST_TIME: &str =
    "(loop (drop (call $random (i32.const 0) (i32.const 60000000))) (br 0))";

#[test]
fn the_deadline_covers_host_calls() {
    assert_eq!(run(BURN_HOST_TIME).status, Status::Timeout);
}

#[tokio::test]
async fn a_busy_guest_leaves_the_executor_to_other_tasks() {
    for body in ["(loop (br 0))", BURN_HOST_TIME] {
        let other_task = async {
            for _ in 0..3 {
                wardian_base::executor::yield_now().await;
            }
        };
        tokio::select! {
            biased;
            outcome = run_async(body) => panic!("{body} kept the thread until {outcome:?}"),
            () = other_task => {}
        }
    }
}

#[test]
fn a_length_beyond_memory_is_an_error_and_not_an_allocation() {
    let (bad_address, invalid) = (Some(21), Some(28));
    for (call, errno) in [
        ("(call $random (i32.const 0) (i32.const -1))", bad_address),
        ("(call $random (i32.const -1) (i32.const 2))", bad_address),
        (
            "(call $list (i32.const 3) (i32.const 0) (i32.const -1) (i64.const 0) (i32.const 0))",
            bad_address,
        ),
        ("(call $write (i32.const 1) (i32.const 0) (i32.const 8000000) (i32.const 0))", invalid),
        ("(call $poll (i32.const 0) (i32.const 0) (i32.const 1000000) (i32.const 0))", invalid),
    ] {
        assert_eq!(run(&format!("(call $exit {call})")).exit_code, errno, "{call}");
    }
}

#[test]
fn breaking_the_protocol_is_a_crash() {
    let receive = "(call $receive (i32.const 0) (local.get $length))";
    for (body, how) in [
        ("", "no reply"),
        ("(call $reply (i32.const 0) (i32.const -1))", "bad address"),
        ("(call $reply (i32.const 0) (i32.const 60000000))", "malformed"),
        ("(call $receive (i32.const -8) (local.get $length))", "bad address"),
        (&receive.repeat(2), "not there"),
    ] {
        let outcome = run(body);
        assert_eq!(outcome.status, Status::Crashed);
        assert!(outcome.error.unwrap().message.contains(how), "{body}");
    }
}

#[test]
fn a_guest_that_has_called_a_host_function_cannot_claim_that_it_never_ran() {
    let rejecting = replying([5.into(), "NeedsMicrovm".into(), "".into(), "".into()]);
    assert_eq!(run(&rejecting).status, Status::Rejected);
    let call = "(drop (call $call (i32.const 0) (i32.const 0) (i32.const 0)))";
    assert_eq!(run(&format!("{call} {rejecting}")).status, Status::Exception);
}

#[test]
fn a_reply_has_no_container_where_text_belongs() {
    let exit = |second, third| run(&replying([2.into(), 7.into(), second, third])).status;
    let list = || Value::List(vec![Value::None]);
    assert_eq!(exit(Value::None, Value::None), Status::Exited);
    assert_eq!([exit(list(), Value::None), exit(Value::None, list())], [Status::Crashed; 2]);
}

#[test]
fn a_long_fill_or_copy_is_right_and_lets_others_run() {
    const MIB: usize = 1 << 20;
    let (length, mut expected) = (5 * MIB + 3, vec![0u8; 16 * MIB]);
    let mut body = String::new();
    let operands = |to, from| format!("(i32.const {to}) (i32.const {from}) (i32.const {length})");
    for (index, to) in [MIB, 2 * MIB + 1, 3 * MIB + 2].into_iter().enumerate() {
        expected[to..to + length].fill(index as u8 + 1);
        body += &format!("(memory.fill {})", operands(to, index + 1));
    }
    for (to, from) in [(MIB + 7, MIB), (MIB / 2, 3 * MIB / 2), (9 * MIB, 5)] {
        expected.copy_within(from..from + length, to);
        body += &format!("(memory.copy {})", operands(to, from));
    }
    let hash = expected
        .iter()
        .rfold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add((*byte).into()));
    body = format!(
        "(local $hash i32) {body} (local.set $length (i32.const {}))
         (loop (local.set $length (i32.sub (local.get $length) (i32.const 1)))
           (local.set $hash (i32.add (i32.mul (local.get $hash) (i32.const 31)) (i32.load8_u (local.get $length))))
           (br_if 0 (local.get $length)))
         (call $exit (local.get $hash))",
        expected.len()
    );
    assert_eq!(run_request(&body, Request::new("")).exit_code, Some(hash.cast_signed()));

    for operation in ["fill", "copy"] {
        let body = format!("(memory.{operation} (i32.const 9) (i32.const 0) (i32.const 60000000))");
        let (mut running, mut polls) = (std::pin::pin!(run_job(&body, Request::new(""))), 0);
        block_on(std::future::poll_fn(|context| {
            polls += 1;
            running.as_mut().poll(context)
        }));
        assert!(polls > 20, "{operation} took {polls} turns");
    }
}
