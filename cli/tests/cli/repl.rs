//! `repl`.

use std::io::Write;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Drive, next_line, wait, wardian};

#[test]
fn statements_span_lines_and_state_lasts() {
    let typed = "def f(n):\n    return n + x\n\nf(\n1)\nNone\n1 / 0\n)\nimport asyncio\nawait asyncio.sleep(0, 'é')\nexit(4)\n'unread'\n";
    for page_scan_switch in ["UNUSED", "WARDIAN_NO_PAGE_SCAN"] {
        let finished = wardian(&["repl", "--input", "x=2"]).env(page_scan_switch, "1").feed(typed);
        finished.fails(4, "    1 / 0\n");
        assert_eq!(finished.stdout, "3\n'é'\n");
    }
}

#[test]
fn ctrl_c_undoes_only_the_running_statement() {
    let mut child = wardian(&["repl"]).spawn().unwrap();
    let typed = b"n = 1\nwhile (n := 2): print(); __import__('time').sleep(60)\n\nn\n";
    child.stdin.as_mut().unwrap().write_all(typed).unwrap();
    next_line(&mut child);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let finished = wait(child);
    assert_eq!(finished.success(), "1\n");
    assert!(finished.stderr.contains("rolled back"));
}
