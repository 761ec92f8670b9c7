//! Guards against what CPython would never do, with hand-made modules in its place.

use std::time::Duration;

use super::{Image, Job, World, stand_in};
use crate::executor::block_on;
use crate::{Outcome, Policy, Request, Result, Status};

const IMPORTS: &str = r#"
    (import "wardian" "reply" (func $reply (param i32 i32)))
    (import "wardian" "receive" (func $receive (param i32 i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_readdir" (func $list (param i32 i32 i32 i64 i32) (result i32)))
"#;

fn image(imports: &str, body: &str) -> Result<Image> {
    let text = format!(
        r#"(module {imports} (memory (export "memory") 1024)
             (func $run (export "wardian_run") (param $length i32) {body}))"#
    );
    stand_in::image(&text)
}

async fn run_async(body: &str) -> Outcome {
    let (mut policy, request) = (Policy::default(), Request::new(""));
    policy.limits.timeout = Duration::from_millis(500);
    let world = World::new(&policy, &request, None);
    image(IMPORTS, body).unwrap().run(&mut Job::new(request, policy.limits), world).await.unwrap().0
}

fn run(body: &str) -> Outcome {
    block_on(run_async(body))
}

#[test]
fn no_socket_link_or_renumber_call_exists() {
    for (name, parameters) in [
        ("sock_accept", 3),
        ("sock_send", 5),
        ("path_symlink", 5),
        ("path_link", 7),
        ("fd_renumber", 2),
    ] {
        let parameters = "i32 ".repeat(parameters);
        let import = format!(
            r#"(import "wasi_snapshot_preview1" "{name}" (func (param {parameters}) (result i32)))"#
        );
        assert!(image(&import, "").err().unwrap().to_string().contains("unknown import"), "{name}");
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
                crate::executor::yield_now().await;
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
