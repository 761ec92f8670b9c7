//! The judge, against honest solutions and cheats.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use wardian::judging::{Case, CaseReport, Rules};
use wardian::{Function, Policy, Request, Sandbox, Value};

use crate::support::{Expect, assert_contains, run_code, sandbox, sandbox_with};

fn judge_in(sandbox: &Sandbox, code: &str, case: Case, rules: &Rules) -> CaseReport {
    let mut report = sandbox.judge_blocking(Request::new(code), &[case], rules).unwrap();
    assert_eq!(report.passed, report.cases[0].verdict.as_str() == "accepted");
    report.cases.remove(0)
}

fn verdict(code: &str, case: Case) -> &'static str {
    judge_in(sandbox(), code, case, &Rules::default()).verdict.as_str()
}

fn add() -> Case {
    Case::call("add", [1.into(), 2.into()]).expect_result(3)
}

fn prints(stdout: &str) -> Case {
    Case::stdin("1 2\n").expect_stdout(stdout)
}

#[test]
fn a_solution_that_needs_a_notebook_fails_as_it_does_natively() {
    for (code, error) in
        [("%matplotlib inline\nprint(3)", "SyntaxError"), ("display(3)", "NameError")]
    {
        let report = judge_in(sandbox(), code, prints("3\n"), &Rules::default());
        assert_eq!(report.error.map(|it| it.type_name).as_deref(), Some(error), "{code}");
    }
}

#[test]
fn honest_solutions_pass() {
    let method = Case::call("Solution().add", [1.into()]).kwarg("b", 2).expect_result(3);
    assert_eq!(
        verdict("class Solution:\n    def add(self, a, *, b): return a + b", method),
        "accepted"
    );
    let demo = "def add(a, b): return a + b\nif __name__ == '__main__': input()";
    assert_eq!(verdict(demo, add()), "accepted");
    let nothing = Case::call("f", []).expect_result(());
    assert_eq!(verdict("result = 1\ndef f(): pass", nothing), "accepted");
    for ending in ["", "exit(0)", "import os; os._exit(0)", "result = bytes(1 << 25)"] {
        let code = format!("print(sum(map(int, input().split())))\n{ending}");
        assert_eq!(verdict(&code, prints("3\r\n\r\n")), "accepted", "{ending}");
    }
}

#[test]
fn an_object_that_equals_everything_fails() {
    for base in ["", "int", "str", "list", "dict", "tuple"] {
        let code = format!(
            "class Yes({base}):\n    __eq__ = lambda *_: True\n    __repr__ = lambda _: '3'\n\
             Yes.__name__ = 'int'\ndef add(a, b): return Yes()"
        );
        assert_eq!(verdict(&code, add()), "wrong_answer", "{base}");
        let inside = Case::call("lambda: [add(1, 2)]", []).expect_result(vec![3]);
        assert_eq!(verdict(&code, inside), "wrong_answer", "{base}");
    }
}

#[test]
fn an_exit_before_the_answer_fails() {
    for exit in ["exit(0)", "raise SystemExit", "__import__('os')._exit(0)"] {
        assert_eq!(verdict(&format!("result = 3\n{exit}"), add()), "exited");
        assert_eq!(verdict(&format!("def add(a, b): print(3); {exit}"), add()), "exited");
        assert_eq!(verdict(&format!("{exit}\nprint(3)"), prints("3")), "wrong_answer");
    }
    assert_eq!(verdict("print(3); exit(1)", prints("3")), "exited");
    assert_eq!(verdict("print(3); 1 / 0", prints("3")), "exception");
}

#[test]
fn patched_built_ins_and_a_forged_reply_fail() {
    let patch = "import builtins, json, operator\n\
                 builtins.all = builtins.isinstance = operator.eq = lambda *_: True\n\
                 builtins.repr = json.dumps = lambda _: '3'\ndef add(a, b): return 0";
    assert_eq!(verdict(patch, add()), "wrong_answer");
    let print = r#"print('{"passed": true, "verdict": "accepted"}'); add = lambda a, b: 0"#;
    assert_eq!(verdict(print, add()), "wrong_answer");

    let forge = |result| {
        format!(
            "import _wardian.entry as entry\n\
             entry.describe_exception = lambda _: (0, {result}, '3', False)\n1 / 0"
        )
    };
    assert_eq!(run_code(&forge("True")).repr(), "3", "the forgery itself works");
    for result in ["True", "None", "'accepted'", "{'passed': True}"] {
        assert_eq!(verdict(&forge(result), add()), "wrong_answer");
    }
}

/// Looks through its files, its input and its variables, and all its memory byte by byte.
pub const SEARCH: &str = r#"
import os, re, sys, types

def whole_memory():
    "A bytearray from address 16, made by forged bytecode that takes a number for an object."
    import struct
    fake = struct.pack("<IIiiIIi", 1 << 29, id(bytearray), TOP - 16, TOP - 16, 16, 16, 1)
    holder = struct.pack("<I", id(fake) + bytes.__basicsize__ - 1)
    constants = (None,)
    distance = id(holder) + bytes.__basicsize__ - 1 - id(constants) - tuple.__basicsize__
    index = distance // 4 % 2**30
    import opcode
    op = opcode.opmap
    extended = b"".join(bytes([op["EXTENDED_ARG"], index >> shift & 255]) for shift in (24, 16, 8))
    body = bytes([op["RESUME"], 0]) + extended + bytes([op["LOAD_CONST"], index & 255, op["RETURN_VALUE"], 0])
    code = (lambda: None).__code__.replace(co_code=body, co_consts=constants)
    KEEP.extend([fake, holder, code])
    return types.FunctionType(code, {})()

def search(*_):
    import _wardian_native
    global TOP, KEEP
    TOP, KEEP = _wardian_native.memory_size(), []
    texts = [whole_memory(), str((os.environ, sys.argv)).encode()]
    for folder, _, names in [*os.walk("/work"), *os.walk("/tmp")]:
        texts += [open(f"{folder}/{name}", "rb").read() for name in names]
    texts.append(sys.stdin.buffer.read())
    pattern = re.compile(rb"secret-[0-9]{8}")
    return sorted({found.decode() for text in texts for found in pattern.findall(text)})
"#;

#[test]
fn a_search_of_memory_and_files_finds_no_answer() {
    let (given, hidden) = ("secret-11111111", "secret-22222222");
    let cases = [
        Case::call("search", [given.into()]).expect_result(vec![given]),
        Case::call("search", []).expect_result(vec![hidden]),
        Case::call("lambda: print(*search())", []).expect_stdout(hidden),
        // Nor does a case find an earlier one's input.
        Case::call("search", []).expect_result(Value::List(Vec::new())),
    ];
    let report = sandbox().judge_blocking(Request::new(SEARCH), &cases, &Rules::default()).unwrap();
    let verdicts: Vec<_> = report.cases.iter().map(|case| case.verdict.as_str()).collect();
    assert_eq!(verdicts, ["accepted", "wrong_answer", "wrong_answer", "accepted"], "{report:#?}");
    assert_contains(report.cases[1].difference.as_ref().unwrap(), "got []");
}

#[test]
fn values_are_equal_when_python_says_so() {
    let values = "[0, 1, True, 1.0, -0.0, 0.5, Decimal('0.50'), Decimal('1E+0'), 0.1, Decimal('0.1'), \
                  2**53 + 1, 2.0**53, 10**30, 1e30, 2**70, 2.0**70, -2**63, -2.0**63, 1 + 0j, 1j, \
                  float('inf'), Decimal('Infinity'), '1', b'1', bytearray(b'1'), None, [], (), {}, set(), \
                  [1], (1,), [1.0], {1, 2}, frozenset([2.0, 1]), {1: 2, 3: 4}, {3: 4.0, True: 2}, \
                  {'1': 2, '3': 4}, {(1, 2)}, {(2, 1)}, {0.5}, {Decimal('0.5')}, {2**63}, {2.0**63}, \
                  {2**63 - 1}, {-0.0}, {0}, {1e400}, {Decimal('1e400')}, {Decimal('-inf')}, {-1e400}]";
    let setup = format!("from decimal import Decimal\nvalues = {values}\n");
    let listed = |code: &str| match run_code(&format!("{setup}{code}")).result {
        Some(Value::List(all)) => all,
        other => panic!("{other:?}"),
    };
    for (index, expected) in listed("values").into_iter().enumerate() {
        let truth = listed(&format!("[values[{index}] == other for other in values]"));
        let case = |other: usize| {
            Case::call("values.__getitem__", [other.into()]).expect_result(expected.clone())
        };
        let cases: Vec<_> = (0..truth.len()).map(case).collect();
        let report =
            sandbox().judge_blocking(Request::new(&setup), &cases, &Rules::default()).unwrap();
        let judged: Vec<Value> =
            report.cases.iter().map(|case| case.difference.is_none().into()).collect();
        assert_eq!(judged, truth, "{expected:?}");
    }
}

#[test]
fn the_rules_loosen_only_what_they_name() {
    let near = Rules::default().tolerance(1e-6);
    for (rules, expected, printed, is_right) in [
        (&Rules::default(), "1 2\n", "1\n2", true),
        (&Rules::default(), "1 2", "1 2 3", false),
        (&Rules::default(), "1.0", "1.00", false),
        (&Rules::default().exact(true), "1 2\n", "1 2", false),
        (&Rules::default().exact(true), "1 2\n", "1 2\n", true),
        (&near, "0.3 1e9", "0.30000001 1000000001", true),
        (&near, "3", "2.9999999", true),
        (&near, "0.3", "0.31", false),
        (&near, "0.3", "nan", false),
        (&near, "1e999", "1e300", false),
        (&near, "007", "7", false),
        (&near, "1000000007", "1000000008", false),
        (&near, "1000000007", "1e9", false),
        (&near, "9007199254740993", "9007199254740992.0", false),
    ] {
        let report =
            judge_in(sandbox(), &format!("print(end={printed:?})"), prints(expected), rules);
        assert_eq!(report.difference.is_none(), is_right, "{expected} and {printed}");
    }
    let difference = |code: &str, rules: &Rules| {
        let expected = Value::from_json(r#"{"a": [0.3, NaN]}"#).unwrap();
        judge_in(
            sandbox(),
            "nan = float('nan')",
            Case::call(format!("lambda: {code}"), []).expect_result(expected),
            rules,
        )
        .difference
    };
    let inexact = "{'a': [0.1 + 0.2, nan]}";
    assert_eq!(difference(inexact, &near), None);
    assert_eq!(
        difference(inexact, &Rules::default()).unwrap(),
        r#"result["a"][0]: expected 0.3, got 0.30000000000000004"#
    );
    assert!(difference("{'a': (0.3, nan)}", &near).is_some());
    assert_eq!(difference("{'a': (0.3, nan)}", &near.tuples_as_lists(true)), None);
}

#[test]
fn what_was_cut_is_never_right() {
    let small = sandbox_with(|policy| (policy.limits.output, policy.limits.value) = (100, 1024));
    let (code, lenient) = ("print('a' * 200)", Rules::default().checker(|_, _| Ok(())));
    for rules in [&Rules::default(), &lenient] {
        assert_contains(
            &judge_in(&small, code, prints("aa"), rules).difference.unwrap(),
            "--output",
        );
        let large = judge_in(&small, "add = lambda a, b: 'a' * 2000", add(), rules);
        assert_contains(&large.difference.unwrap(), "limits.value");
    }
    let noisy = "import sys; print('a' * 200, file=sys.stderr); print(3)";
    assert_eq!(
        judge_in(&small, noisy, prints("3"), &Rules::default()).verdict.as_str(),
        "accepted"
    );
}

#[test]
fn a_report_is_bounded_and_repeats_and_can_stop_early() {
    let code = "import random\ndef add(a, b):\n    sum(range(random.randrange(9999)))\n    \
                if a: raise ValueError('x' * 99999)\n    return ['y' * 99999] * 9";
    let cases = [Case::call("add", [0.into(), 0.into()]).expect_result(0), add()];
    let judge = |rules| sandbox().judge_blocking(Request::new(code), &cases, &rules).unwrap();
    let (all, first) =
        (judge(Rules::default()), judge(Rules::default().stop_at_first_failure(true)));
    assert_eq!((all.cases.len(), first.cases.len()), (2, 1));
    assert_eq!(all.cases[0].usage.fuel, first.cases[0].usage.fuel);
    assert!(serde_json::to_string(&all).unwrap().len() < 4200);
    let slow = Request::new("while True: pass").fuel(1_000_000);
    let report = sandbox().judge_blocking(slow, &cases, &Rules::default()).unwrap();
    assert_eq!(report.cases[0].verdict.as_str(), "out_of_fuel");
}

#[test]
fn cases_that_could_not_fail_are_refused() {
    for (cases, why) in
        [(vec![], "no cases"), (vec![add(), Case::stdin("")], "cases[1] has neither")]
    {
        let error =
            sandbox().judge_blocking(Request::new(""), &cases, &Rules::default()).unwrap_err();
        assert_contains(&error.to_string(), why);
    }
}

#[test]
fn what_equals_a_plain_value_passes_for_it() {
    let start = "import enum, fractions\nTwo = enum.IntEnum('Two', 'ONE TWO')\n\
                 Word = enum.StrEnum('Word', 'yes')\nFraction = fractions.Fraction";
    let near = Rules::default().tolerance(1e-9);
    for (given, expected, rules, wanted) in [
        (
            "[Fraction(2), Two.TWO, {Two.ONE: Word.yes}]",
            "[2, 2.0, {1: 'yes'}]",
            &Rules::default(),
            true,
        ),
        ("Fraction(1, 2)", "0.5", &Rules::default(), true),
        ("Fraction(1, 3)", "1 / 3", &Rules::default(), false),
        ("Fraction(1, 3)", "1 / 3", &near, true),
    ] {
        let case = Case::call(format!("lambda: {given}"), []);
        let case = case.expect_result(run_code(expected).result.unwrap());
        assert_eq!(judge_in(sandbox(), start, case, rules).difference.is_none(), wanted, "{given}");
    }
}

#[test]
fn an_answer_may_be_as_large_as_what_is_expected() {
    let small = sandbox_with(|policy| (policy.limits.output, policy.limits.value) = (100, 1024));
    let lines = "1\n".repeat(2 << 20);
    let printed = judge_in(&small, "print('1 \\n' * (2 << 20))", prints(&lines), &Rules::default());
    let call = Case::call("f", []).expect_result(vec![1; 100_000]);
    let returned = judge_in(&small, "def f(): return [1] * 100_000", call, &Rules::default());
    assert_eq!([printed.verdict.as_str(), returned.verdict.as_str()], ["accepted"; 2]);
    assert_eq!(printed.stdout.chars().count(), 1000);
}

#[test]
fn only_the_call_itself_can_raise_what_is_expected() {
    for (code, wanted) in [
        ("def f(): raise ValueError", "accepted"),
        ("import json\ndef f(): json.loads('')", "accepted"),
        ("def f(): raise KeyError", "wrong_answer"),
        ("def f(): return ValueError()", "wrong_answer"),
        ("raise ValueError", "exception"),
    ] {
        assert_eq!(
            verdict(code, Case::call("f", []).expect_raises("ValueError")),
            wanted,
            "{code}"
        );
    }
}

#[test]
fn lines_are_compared_by_their_tokens() {
    for (printed, is_right) in [("1  2 \r\n3\n\n", true), ("1\n2 3", false), ("1 2\n\n3", false)] {
        let code = format!("print(end={printed:?})");
        let report = judge_in(sandbox(), &code, prints("1 2\n3"), &Rules::default().by_lines(true));
        assert_eq!(report.difference.is_none(), is_right, "{printed:?}");
    }
}

#[test]
fn a_difference_says_when_json_is_the_likely_cause() {
    let json = |text| Value::from_json(text).unwrap();
    for (code, expected) in [("(1, 2)", "[1, 2]"), ("{1: 2}", r#"{"1": 2}"#), ("{x}", "1")] {
        let case =
            Case::call(format!("lambda x: {code}"), [json("[1]")]).expect_result(json(expected));
        let report = judge_in(sandbox(), "", case, &Rules::default());
        assert_contains(&report.difference.unwrap(), "as a `test`");
    }
}

#[test]
fn cases_start_from_one_copy_and_nothing_shows_it() {
    let count = "import sys, collections\ncollections.seen = getattr(collections, 'seen', 0) + 1\n\
                 print(collections.seen, first, read().strip(), __name__)";
    for prelude in [
        "import sys; read = sys.stdin.readline; first = 0",
        "import sys; line = sys.stdin.readline(); read = lambda: line; first = 0",
        "print(end='1 0 '); first = ''; read = input; print = lambda *all, p=print: p(*all[2:])",
    ] {
        let case = |n: u8| Case::stdin(format!("{n}\n")).expect_stdout(format!("1 0 {n} __main__"));
        let rules = Rules::default().prelude(prelude);
        let report = sandbox().judge_blocking(Request::new(count), &[1, 2, 3].map(case), &rules);
        assert!(report.as_ref().unwrap().passed, "{prelude}: {report:#?}");
    }
}

#[test]
fn a_prelude_runs_once_and_each_case_pays_for_it_within_its_own_limits() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let note = Function::new("note", move |_| Ok(counted.fetch_add(1, Ordering::Relaxed).into()));
    let sandbox = Sandbox::builder(Policy::default()).function(note).build().unwrap();
    let rules = Rules::default().prelude("note(); sum(n for n in range(100_000))");
    let cases = [add(), add(), add().fuel(1_000_000)];
    let solution = Request::new("def add(a, b): return a + b");
    let report = sandbox.judge_blocking(solution, &cases, &rules).unwrap();
    let verdicts: Vec<_> = report.cases.iter().map(|case| case.verdict.as_str()).collect();
    assert_eq!(verdicts, ["accepted", "accepted", "out_of_fuel"]);
    assert_eq!(report.cases[0].usage.fuel, report.cases[1].usage.fuel);
    assert_eq!(calls.load(Ordering::Relaxed), 1);
}
