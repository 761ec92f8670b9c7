"""`Sandbox.judge`. The runtime's tests have the cheats and the comparisons."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import wardian

ADD = {"call": "add", "args": [1], "kwargs": {"b": 2}, "result": 3}


def test_a_report_has_each_cases_verdict(sandbox):
    code = "def add(a, b): return a + b\nif __name__ == '__main__': print(1 / int(input()))"
    cases = [
        ADD,
        {"stdin": b"2", "stdout": "0.5"},
        {"stdin": "0", "stdout": ""},
        {**ADD, "result": 4},
    ]
    report = sandbox.judge(code, cases)
    verdicts = ["accepted", "accepted", "exception", "wrong_answer"]
    assert [case.verdict for case in report.cases] == verdicts
    assert not report.passed and not report
    assert report.cases[2].error.line == 2 and report.cases[0].fuel > 0
    assert len(sandbox.judge(code, cases, stop_at_first_failure=True).cases) == 3
    assert asyncio.run(sandbox.judge_async(code, cases[:2], fuel=10**9)).passed


def test_a_checker_takes_the_comparisons_place(sandbox):
    def is_factor(case, got):
        return int(got) in case["factors"]

    cases = [{"stdin": "15", "factors": range(3, 6, 2)}, {"call": "f", "factors": {7: object()}}]
    assert sandbox.judge("print(5); f = lambda: 7", cases, checker=is_factor).passed
    assert not sandbox.judge("print(4); f = lambda: 7", cases, checker=is_factor).passed
    with pytest.raises(ValueError, match="invalid literal"):
        sandbox.judge("print('five')", cases, checker=is_factor)
    with pytest.raises(TypeError, match="True or False"):
        sandbox.judge("print(4)", cases, checker=lambda case, got: "wrong")


@pytest.mark.parametrize(
    ("cases", "why"),
    [
        ([], "no cases"),
        ([ADD, {"call": "add", "expected": 3}], r'cases\[1\]: unknown key "expected"'),
        ([{"args": [1], "result": 3}], "no call"),
        ([{"stdin": "1"}], "neither stdout nor result"),
    ],
)
def test_cases_that_mean_nothing_are_refused(sandbox, cases, why):
    with pytest.raises(ValueError, match=why):
        sandbox.judge("", cases)


def test_an_expected_value_is_never_changed_into_another(sandbox):
    with pytest.raises(TypeError, match="a range cannot be compared"):
        sandbox.judge("f = lambda: {1: [0]}", [{"call": "f", "result": {1: range(1)}}])


def test_a_result_can_be_plain_or_absent(sandbox):
    plain = sandbox.run("{(1, 2): {3}}", result_format="plain").result
    assert json.dumps(plain) == '{"[1,2]": [3]}'
    assert sandbox.run("1", result_format="none").result_repr is None


def test_tests_that_are_code_go_with_a_prelude_and_with_other_cases(sandbox):
    code = "def add(a, b): print('adding'); return reduce(operator.add, [a, b])"
    cases = [
        {"test": "assert add((1,), (2,)) == (1, 2)"},
        {"call": "add", "args": [1, "2"], "raises": "TypeError"},
        {"test": "assert add(open('n').read(), '2') == '12'", "files": {"n": "1"}},
        {"test": "while True: add(1, 2)", "limits": {"fuel": 50_000_000}},
    ]
    report = sandbox.judge(code, cases, prelude="import operator\nfrom functools import *")
    assert [case.verdict for case in report.cases] == ["accepted"] * 3 + ["out_of_fuel"]
    assert report.cases[0].stdout == "adding\n"


def test_a_solution_has_the_host_functions_and_its_test_has_none():
    sandbox = wardian.Sandbox(functions={"double": lambda n: 2 * n})
    cases = [{"test": "assert f(2) == 4"}, {"test": "assert f(1) and 'double' not in dir()"}]
    assert sandbox.judge("def f(n): return double(n)", cases).passed


def test_many_threads_judge_tests_at_once(sandbox):
    def passes(n):
        cases = [{"test": f"assert f({n}) == {n - n % 2}"}] * 3
        return sandbox.judge("def f(n): return n", cases).passed

    with ThreadPoolExecutor(200) as pool:
        assert list(pool.map(passes, range(400))) == [True, False] * 200


@pytest.mark.parametrize("start", ["start = time.time()", "class A: start = time.time()"])
def test_what_a_module_does_beyond_defining_happens_for_each_case(sandbox, start):
    code = f"import time\n{start}\ndef f():\n    time.sleep(0.01)\n"
    code += "    return globals().get('start') or A.start"
    seen = set()
    sandbox.judge(code, [{"call": "f"}] * 3, checker=lambda _, got: not seen.add(got))
    assert len(seen) == 3


def test_no_case_sees_what_another_did_to_the_definitions(sandbox):
    code = "class A: all = []\ndef f(n, seen=[]):\n    seen += [n]; A.all += seen\n"
    code += "    return 6 // n, A.all"
    cases = [{"call": "f", "args": [n], "result": (6 // (n or 1), [n])} for n in (1, 2, 0)]
    first, second, failed = sandbox.judge(code, cases).cases
    assert (first.verdict, second.verdict, failed.error.line) == ("accepted", "accepted", 4)
    assert "return 6 // n" in failed.error.traceback
