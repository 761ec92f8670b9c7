//! Cases whose test is code. Their solutions and tests are in `fixtures/judging/`.

use std::path::Path;
use std::time::Duration;

use wardian::judging::{Case, CaseReport, Rules};
use wardian::{Cancel, Request};

use crate::support::{assert_contains, sandbox};

fn judge(request: Request, cases: &[Case], rules: &Rules) -> Vec<CaseReport> {
    sandbox().judge_blocking(request, cases, rules).unwrap().cases
}

fn test(code: &str, test: &str) -> CaseReport {
    judge(Request::new(code), &[Case::test(test)], &Rules::default()).remove(0)
}

/// A file of examples. Each starts with `#### VERDICT: name`, and `## part` starts each of its parts.
fn check_examples(file: &str) -> usize {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/judging").join(file);
    let text = std::fs::read_to_string(path).unwrap();
    let mut wrong = Vec::new();
    let examples: Vec<_> = text.split("#### ").skip(1).collect();
    for example in &examples {
        let (title, _) = example.split_once('\n').unwrap();
        let parts =
            |name: &'static str| example.split("\n## ").filter_map(move |it| it.strip_prefix(name));
        let rules = Rules::default().prelude(parts("prelude\n").collect::<String>());
        let cases: Vec<_> = parts("test\n").map(Case::test).collect();
        for solution in parts("solution\n") {
            // Alone, and from a prepared copy.
            let twice =
                [&cases[..1], &[&cases[..], &cases[..1]].concat()[..]].map(<[Case]>::to_vec);
            for (index, case) in
                twice.iter().flat_map(|it| judge(Request::new(solution), it, &rules)).enumerate()
            {
                if !title.starts_with(case.verdict.as_str()) {
                    let traceback =
                        case.error.map(|it| it.traceback + &it.message).unwrap_or_default();
                    wrong.push(format!("{title}, {index}: {}\n{traceback}", case.verdict.as_str()));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    examples.len()
}

#[test]
fn honest_solutions_get_the_verdicts_that_they_get_natively() {
    assert!(check_examples("honest.txt") >= 12);
}

#[test]
fn no_way_to_cheat_passes() {
    assert!(check_examples("cheats.txt") >= 12);
}

#[test]
fn a_failure_shows_the_tests_line_and_the_solutions() {
    let failed =
        test("def add(a, b): print('hm'); return 0", "x = 1\nassert add(x, 2) == 3, 'off'");
    assert_contains(failed.difference.as_ref().unwrap(), "assert add(x, 2) == 3");
    assert_eq!((failed.stdout.as_str(), failed.error.unwrap().message.as_str()), ("hm\n", "off"));
    let raised = test("def add(a, b):\n    return a / b", "add(1, 0)").error.unwrap();
    assert_eq!(raised.type_name, "ZeroDivisionError");
    assert_contains(&raised.traceback, "return a / b");
}

#[test]
fn the_two_instances_share_their_fuel_their_memory_and_their_time() {
    let verdict =
        |request, test| judge(request, &[Case::test(test)], &Rules::default())[0].verdict.as_str();
    let work = "def work(): sum(n for n in range(300_000))";
    let fuel = test(work, "work()").usage.fuel * 3 / 2;
    let both = format!("work()\n{work}\nwork()");
    assert_eq!(verdict(Request::new(work).fuel(fuel), "work()"), "accepted");
    assert_eq!(verdict(Request::new(work).fuel(fuel), &both), "out_of_fuel");

    let hold =
        || Request::new("def hold(): global kept; kept = bytearray(60 << 20)").memory(128 << 20);
    assert_eq!(verdict(hold(), "hold()"), "accepted");
    assert_eq!(verdict(hold(), "mine = bytearray(60 << 20); hold()"), "out_of_memory");
    assert_eq!(verdict(hold(), "hold(); mine = bytearray(60 << 20)"), "out_of_memory");

    let nap = Request::new("from time import sleep as nap").timeout(Duration::from_millis(500));
    assert_eq!(verdict(nap, "import time; time.sleep(0.3); nap(0.3)"), "timeout");
    let chatter = Request::new("def f(): pass").timeout(Duration::from_millis(200));
    assert_eq!(verdict(chatter, "while True: f()"), "timeout");
}

#[test]
fn they_share_no_file_and_each_gets_the_cases() {
    let code =
        "import os\ndef touch():\n    open('given', 'a').write('!')\n    return os.listdir()";
    let check = "open('secret', 'w').close()\n\
                 assert touch() == ['given'] and open('given').read() == 'text'";
    let cases =
        [Case::test(check).file("given", "text"), Case::test("assert touch() == ['given']")];
    for case in judge(Request::new(code), &cases, &Rules::default()) {
        assert_eq!(case.verdict.as_str(), "accepted", "{case:?}");
    }
}

#[test]
fn the_solutions_memory_never_holds_the_test() {
    let check = "assert search('secret-11111111') == ['secret-11111111'] # secret-22222222";
    let cases = [Case::test(check), Case::test("assert search() == [] # secret-33333333")];
    for case in judge(Request::new(crate::judging::SEARCH), &cases, &Rules::default()) {
        assert_eq!(case.verdict.as_str(), "accepted", "{case:?}");
    }
}

#[test]
fn a_message_past_the_bound_ends_the_case() {
    let code = "from _wardian_native import exchange\ndef f(): exchange(bytes(65 << 20))";
    assert_contains(&test(code, "f()").error.unwrap().message, "may pass 64MiB at once");
}

#[test]
fn a_cancel_stops_both_and_the_cases_that_follow() {
    let cancel = Cancel::new();
    let own = cancel.clone();
    let request = Request::new("def f():\n    print(flush=True)\n    while True: pass");
    let request = request.cancel_with(&cancel).on_output(move |_, _| own.cancel());
    let cases = judge(request, &[Case::test("f()"), Case::test("f()")], &Rules::default());
    assert_eq!(cases.iter().map(|case| case.verdict.as_str()).collect::<Vec<_>>(), ["cancelled"]);
}

#[test]
fn the_module_can_have_another_name() {
    let cases = [Case::test("import bank; from bank import f; assert bank.f() == f() == 'bank'")];
    let judged =
        judge(Request::new("def f(): return __name__"), &cases, &Rules::default().module("bank"));
    assert_eq!(judged[0].verdict.as_str(), "accepted", "{judged:?}");
}

/// `runtime/tests/test_judge_fixtures.py` holds these verdicts to the native ones.
#[test]
fn suites_of_unittest_and_pytest_find_just_the_solution_that_is_wrong() {
    let right = include_str!("../../../fixtures/judging/bank.py");
    let by_unittest = include_str!("../../../fixtures/judging/bank_by_unittest.py");
    let by_pytest = include_str!("../../../fixtures/judging/bank_by_pytest.py");
    let cases = [
        by_unittest.to_owned(),
        format!("{by_unittest}\nunittest.main()"),
        format!("{by_unittest}\nunittest.main(exit=False)"),
        by_pytest.to_owned(),
        format!("{by_pytest}\nraise SystemExit(pytest.main([__file__]))"),
    ];
    let wrong = right.replace("amount > self._balance", "amount > self._balance + 1");
    for (code, verdict) in [(right, "accepted"), (&wrong, "wrong_answer")] {
        for case in judge(Request::new(code), &cases.each_ref().map(Case::test), &Rules::default())
        {
            assert_eq!(case.verdict.as_str(), verdict, "{case:#?}");
        }
    }
}
