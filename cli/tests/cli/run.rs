//! `eval` and `run`.

use std::io::Write;

use serde_json::json;

use crate::support::{Drive, next_line, wait, wardian};

#[test]
fn eval_prints_the_repr() {
    assert_eq!(wardian(&["eval", "6 * 7"]).finish().success(), "42\n");
    assert_eq!(wardian(&["eval", "-x", "--input", "x=20"]).finish().success(), "-20\n");
    assert_eq!(wardian(&["eval", "--input", "s=\"a=b\"", " s"]).finish().success(), "'a=b'\n");
    assert_eq!(wardian(&["eval", "None"]).finish().success(), "None\n");
}

#[test]
fn json_output_has_the_documented_shape() {
    let mut outcome =
        wardian(&["eval", "print(1) or 41", "--json"]).finish().json_lines().remove(0);
    let usage = outcome["usage"].take();
    assert!(
        ["fuel", "peak_memory_bytes", "wall_us"].iter().all(|name| usage[name].as_u64() > Some(0))
    );
    let expected = json!({
        "id": null, "ok": true, "status": "ok", "result": 41, "result_repr": "41", "stdout": "1\n",
        "stderr": "", "truncated": false, "exit_code": null, "error": null, "warnings": [],
        "files": [], "isolation": "wasm", "usage": null,
    });
    assert_eq!(outcome, expected);
}

#[test]
fn each_ending_has_its_exit_code() {
    let run = |code: &str, flags: &[&str]| wardian(&["run", "-c", code]).args(flags).finish();
    run("1 / 0", &[]).fails(1, "ZeroDivisionError: division by zero");
    run("return", &[]).fails(1, "    return\n    ^^^^^^\nSyntaxError");
    run("exit(7)", &[]).fails(7, "");
    run("while True: pass", &["--timeout", "100ms"]).fails(124, "--timeout");
    run("while True: pass", &["--fuel", "1000000"]).fails(124, "--fuel");
    run("bytearray(1 << 27)", &["--memory", "64 MB"]).fails(124, "--memory");
    run("import os; os.abort()", &[]).fails(125, "crashed");
    wardian(&["run", "-"]).feed("#".repeat(5 << 20)).fails(126, "limits.source");
}

#[test]
fn a_bad_flag_is_a_usage_error_that_shows_the_accepted_form() {
    wardian(&["eval", "1", "--timeout", "soon"]).finish().fails(2, "like \"1.5s\"");
    wardian(&["eval", "1", "--memory", "9GiB"]).finish().fails(2, "from 1MiB to 4GiB");
    wardian(&["eval", "1", "--input", "name=Ada"]).finish().fails(2, "name='\"text\"'");
    wardian(&["run", "absent.py"]).finish().fails(2, "cannot read absent.py");
}

#[test]
fn a_script_gets_its_arguments_and_standard_input_and_no_host_path() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("grüß.py");
    std::fs::write(&script, "\u{feff}import sys\r\nprint(sys.argv, input(), __file__)\r\n42\r\n")
        .unwrap();
    let finished =
        wardian(&["run", script.to_str().unwrap(), "--", "--json", "b c"]).feed("typed\n");
    assert_eq!(finished.success(), "['grüß.py', '--json', 'b c'] typed /work/grüß.py\n");
}

#[test]
fn output_streams_while_the_script_waits_for_input() {
    let mut child =
        wardian(&["run", "-c", "print('name?'); print('hello', input())"]).spawn().unwrap();
    assert_eq!(next_line(&mut child), "name?\n");
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"Ada\n").unwrap();
    assert_eq!(wait(child).success(), "hello Ada\n");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let mut child = wardian(&["run", "-c", "while True: print('y')"]).spawn().unwrap();
    next_line(&mut child);
    drop(child.stdout.take());
    let finished = wait(child);
    assert_eq!((finished.code, finished.stderr.as_str()), (141, ""));
}

#[test]
fn a_seed_and_a_clock_make_a_run_repeat() {
    let code = "import random, datetime; random.random(), str(datetime.datetime.now())";
    let run =
        || wardian(&["eval", code, "--seed", "3", "--clock", "2025-01-31T12:00:00Z"]).finish();
    let first = run();
    assert!(first.success().ends_with("'2025-01-31 12:00:00')\n"));
    assert_eq!(first.success(), run().success());
}

#[test]
fn it_works_without_page_scan() {
    let requests =
        "{\"code\": \"import json; old = json.__doc__; json.__doc__ = None; old is None\"}\n"
            .repeat(20);
    let finished =
        wardian(&["batch", "--jobs", "1"]).env("WARDIAN_NO_PAGE_SCAN", "1").feed(requests);
    assert_eq!(
        finished.json_lines().iter().filter(|outcome| outcome["result"] == false).count(),
        20
    );
    let doctor = wardian(&["doctor"]).env("WARDIAN_NO_PAGE_SCAN", "1").finish();
    assert!(doctor.success().contains("slower to reset"));
}

#[test]
fn the_binary_carries_the_notices_of_what_it_embeds() {
    let printed = wardian(&["licenses"]).finish();
    for notice in ["PYTHON SOFTWARE FOUNDATION LICENSE", "===== musl", "===== zlib", "===== bzip2"]
    {
        assert!(printed.success().contains(notice), "{notice}");
    }
}

#[test]
fn standard_input_from_a_file_has_its_size_and_a_pipe_has_none() {
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, "x".repeat(3_000_000)).unwrap();
    let command = || wardian(&["eval", "import os; len(os.read(0, os.fstat(0).st_size))"]);
    let redirected = command().stdin(input.reopen().unwrap()).output().unwrap();
    assert_eq!((&*redirected.stdout, command().feed("abc").success()), (&b"3000000\n"[..], "0\n"));

    let mut in_a_child = wardian(&["shell", "--policy=unix", "-c", "dd bs=4M count=1 | wc -c"]);
    assert_eq!(in_a_child.stdin(input.reopen().unwrap()).output().unwrap().stdout, b"3000000\n");
}
