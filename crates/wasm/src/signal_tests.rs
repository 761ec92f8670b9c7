//! A guest's traps, under whatever the application does to signals. Each test has its own process.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::hostile_tests::{run, run_request};
use wardian_base::own_process::{in_own_process, passes_alone};
use wardian_data::{Request, Status};

const SIGNALS: [i32; 4] = [libc::SIGSEGV, libc::SIGILL, libc::SIGFPE, libc::SIGBUS];
const TRAPS: [&str; 3] = [
    "(unreachable)",
    "(drop (i32.load (i32.const -8)))",
    "(drop (i32.div_u (i32.const 1) (i32.load (i32.const 0))))",
];

static HEARD: AtomicUsize = AtomicUsize::new(0);

extern "C" fn count(_: i32) {
    HEARD.fetch_add(1, Ordering::SeqCst);
}

extern "C" fn die(_: i32) {
    std::process::abort();
}

fn handle_all_with(handler: usize) {
    // SAFETY: It is a function of this file, or one of the two constants.
    SIGNALS.iter().for_each(|signal| _ = unsafe { libc::signal(*signal, handler) });
}

fn assert_traps_are_caught() {
    TRAPS.iter().for_each(|trap| assert_eq!(run(trap).status, Status::Crashed));
}

#[test]
fn a_trap_is_a_crash_whatever_handler_was_installed_between_runs() {
    passes_alone(|| {
        for handler in [die as *const () as usize, libc::SIG_DFL, libc::SIG_IGN].repeat(40) {
            handle_all_with(handler);
            assert_traps_are_caught();
        }
    });
}

#[test]
fn a_trap_is_a_crash_if_a_handler_is_installed_during_the_run() {
    passes_alone(|| {
        let print = "(i32.store (i32.const 12) (i32.const 1))
            (drop (call $write (i32.const 1) (i32.const 8) (i32.const 1) (i32.const 16)))";
        for trap in TRAPS {
            let request = Request::new("").on_output(|_, _| handle_all_with(libc::SIG_DFL));
            let outcome = run_request(&format!("{print} {trap}"), request);
            assert_eq!((outcome.status, &*outcome.stdout), (Status::Crashed, "\0"));
        }
    });
}

#[test]
fn a_trap_is_a_crash_on_a_thread_that_blocks_every_signal() {
    passes_alone(|| {
        // SAFETY: All zeros is a valid set, and each pointer is to a local.
        let block = |all: bool| unsafe {
            let (mut set, mut before) = (std::mem::zeroed(), std::mem::zeroed());
            all.then(|| libc::sigfillset(&mut set));
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, &mut before);
            libc::sigismember(&before, libc::SIGILL) == 1
        };
        block(true);
        assert_traps_are_caught();
        assert!(block(false), "the thread's own mask is back");
    });
}

#[test]
fn the_application_still_gets_its_own_signals() {
    passes_alone(|| {
        assert_traps_are_caught();
        handle_all_with(count as *const () as usize);
        assert_traps_are_caught();
        // SAFETY: Their handler only counts.
        SIGNALS.iter().for_each(|signal| _ = unsafe { libc::raise(*signal) });
        assert_eq!(HEARD.load(Ordering::SeqCst), SIGNALS.len());
    });
}

#[test]
fn a_fault_of_the_application_still_ends_it() {
    if let Some(ended) = in_own_process() {
        return assert_eq!(ended.status.signal(), Some(libc::SIGSEGV), "{ended:?}");
    }
    assert_traps_are_caught();
    handle_all_with(libc::SIG_DFL);
    assert_traps_are_caught();
    let read_only =
        memmap2::MmapOptions::new().len(1).map_anon().unwrap().make_read_only().unwrap();
    // SAFETY: The write faults, and the process ends there.
    unsafe { read_only.as_ptr().cast_mut().write_volatile(1) };
}
