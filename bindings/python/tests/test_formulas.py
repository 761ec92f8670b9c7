"""`Compiled.map` and `imap`."""

import collections
import dataclasses
import itertools
import os
import pickle
import signal
import threading
from decimal import Decimal

import pandas as pd
import pytest

import wardian


@pytest.fixture(scope="module")
def formulas():
    return wardian.Sandbox("formula", fuel=200_000_000)


def test_rows_can_be_any_kind_of_record(formulas):
    rows = [
        {"x": Decimal("1.10")},
        collections.namedtuple("Row", "x")(2),
        dataclasses.make_dataclass("Row", ["x"])(3),
        collections.ChainMap({"x": "a"}),
    ]
    assert formulas.compile("x * k").map(rows, inputs={"k": 2}) == [Decimal("2.20"), 4, 6, "aa"]
    assert formulas.compile("x").map([]) == []


def test_a_frame_keeps_each_columns_type(formulas):
    frame = pd.DataFrame(
        {
            "n": [2**60 + 1, 2],
            "x": [0.5, 1.5],
            "gap": pd.array([None, 1], "Int64"),
            "at": pd.to_datetime(["2024-06-01 12:00"] * 2).tz_localize("Europe/Oslo"),
            0: ["unused", "unused"],
        }
    )
    formula = formulas.compile("n, x, gap, at.hour")
    expected = [(2**60 + 1, 0.5, None, 12), (2, 1.5, 1, 12)]
    assert formula.map(frame) == list(formula.imap(frame)) == expected
    assert formulas.compile("x + 1").map(wardian.Table({"x": [1, 2]})) == [2, 3]
    assert formulas.compile("s").map(pd.DataFrame({"s": ["a", None]})) == ["a", None]
    with pytest.raises(ValueError, match="two columns named 'x'"):
        formula.map(frame[["x", "x"]])
    with pytest.raises(TypeError, match="not one dict"):
        formula.map({"x": [1, 2]})


def test_a_column_is_left_out_only_if_the_code_cannot_read_it(formulas, sandbox):
    rows = [{"x": 1, "other": 2}]
    assert formulas.compile("x").map([{"x": 1, "other": object()}]) == [1]
    assert formulas.compile("'oth' + 'er' in dir()").map(rows) == [True]
    assert formulas.compile("\N{FULLWIDTH LATIN SMALL LETTER X}").map(rows) == [1]
    assert sandbox.compile("eval('oth' + 'er')").map(rows) == [2]


def test_the_first_row_that_fails_is_named_and_no_later_one_runs():
    seen = []
    formula = wardian.Sandbox(functions={"see": seen.append}).compile("see(x); 1 / x")
    with pytest.raises(wardian.SandboxError, match="row 2: ZeroDivisionError") as raised:
        formula.map({"x": x} for x in (1, 2, 0, 3))
    assert seen == [1, 2, 0]
    assert pickle.loads(pickle.dumps(raised.value)).row == 2

    results = formula.imap({"x": x} for x in (1, 0))
    assert next(results) == 1
    with pytest.raises(wardian.SandboxError, match="row 1"):
        next(results)


def test_each_kind_of_failure_can_be_returned_in_place(formulas):
    rows = [{"x": -1}, {"x": 10**15}, {"x": object()}, 5, {1: 2}, {"x": 4}]
    *failures, last = formulas.compile("\n1 / sum(range(x))").map(rows, return_errors=True)
    kinds = ["ZeroDivisionError", "OutOfFuel", *["InvalidRequest"] * 3]
    assert ([failure.type for failure in failures], last) == (kinds, 1 / 6)
    assert (failures[0].line, failures[0].column, failures[1].line) == (2, 1, None)


def test_imap_is_lazy_and_loses_nothing_to_its_sources_error(formulas):
    def rows():
        yield from ({"x": x} for x in range(10_000))
        raise OSError("the disk")

    formula, got = formulas.compile("x"), []
    assert next(formula.imap({"x": x} for x in itertools.count(7))) == 7
    with pytest.raises(OSError, match="the disk"):
        got.extend(formula.imap(rows()))
    assert got == list(range(10_000))


def test_ctrl_c_stops_a_map_of_short_rows():
    # A suite that a shell starts in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def start():
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()

    reached_the_end = []
    functions = {"start": start, "end": lambda: reached_the_end.append(True)}
    code = "start() if x == 0 else end() if x == 2 else sum(range(2000))"
    formula = wardian.Sandbox(functions=functions).compile(code)
    with pytest.raises(KeyboardInterrupt):
        formula.map([{"x": 0}] + [{"x": 1}] * 1_000_000 + [{"x": 2}])
    assert not reached_the_end


def test_a_map_has_one_record_for_each_instance():
    records = []
    formula = wardian.Sandbox("formula", audit=records.append).compile("x")
    formula.map([{"x": 1}] * 20_000, caller="tenant")
    assert [(record["kind"], record["caller"]) for record in records[1:]] == [("map", "tenant")]


def test_no_row_gets_a_value_of_the_row_before_it(sandbox):
    values = [1, 2, True, 3, 2**70, 4, 4.0, 5.5, "long", "s", b"s", "", None, [1], 6]
    rows = [{"a": value, "b": 0} for value in values] + [{"b": 7, "a": 8}, {"a": 9, "b": "x"}]
    formula = sandbox.compile("repr((a, b))")
    assert formula.map(rows) == [repr((row["a"], row["b"])) for row in rows]
    faulty = [{"a": "ok", "b": 1}, {"a": "\ud800", "b": 2}, {"a": "on", "b": 3}, {"a": "less"}]
    results = formula.map(faulty, return_errors=True)
    assert [isinstance(result, str) for result in results] == [True, False, True, False]
