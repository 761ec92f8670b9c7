import asyncio
import collections
import json
import math
import subprocess
import sys
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import wardian

VALUES = [
    None,
    True,
    -(2**63) - 1,
    -0.0,
    2 - 1j,
    "å\0😀",
    b"\xff",
    bytearray(b"a"),
    Decimal("1.10"),
    [(1,), {2}, frozenset({3}), {(4, None): {}}],
    date(2024, 2, 29),
    time(1, 2, 3, 4, timezone(timedelta(hours=-3))),
    datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Oslo"), fold=1),
    timedelta(-1, 2, 3),
]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_value_crosses_both_ways_unchanged(sandbox, value):
    outcome = sandbox.run("x", inputs={"x": value})
    assert repr(outcome.result) == outcome.result_repr == repr(value)


def test_values_that_repr_cannot_compare(sandbox):
    assert math.isnan(sandbox.eval("x", x=math.nan))
    assert sandbox.eval("-x", x=7**30_000) == -(7**30_000)
    assert sandbox.eval("range(3)") == wardian.Opaque("range", "range(0, 3)")
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    assert sandbox.eval("list(code) + [self]", code=ordered, self=1) == ["b", "a", 1]


def test_a_bad_argument_is_named(sandbox):
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ValueError, match="contains itself"):
        sandbox.eval("x", x=cycle)
    with pytest.raises(TypeError, match="type object cannot enter"):
        sandbox.eval("x", x=object())
    with pytest.raises(TypeError, match="input: there is no such option"):
        sandbox.run("x", input={})
    with pytest.raises(ValueError, match=r'timeout: "soon" is not a time'):
        sandbox.run("1", timeout="soon")
    with pytest.raises(wardian.ConfigError, match="nor a shipped policy"):
        wardian.Sandbox("strict")


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("1 / 0", "exception", "ZeroDivisionError: division by zero"),
        ("exit(0)", "exited", "exited with 0"),
        ("while True: pass", "timeout", "limit of 100ms"),
        ("x = []; x.append(x); x", "ok", "only a summary"),
    ],
)
def test_eval_raises_with_the_outcome(code, status, message):
    with pytest.raises(wardian.SandboxError, match=message) as raised:
        wardian.Sandbox(timeout=0.1).eval(code)
    assert raised.value.outcome.status == status


@pytest.mark.parametrize(
    "code",
    [
        "{type('Key', (list,), {'__hash__': lambda self: 1})(): 1}",
        "class Key(tuple): __hash__ = object.__hash__\n"
        "{Key([n * (2**61 - 1)]) for n in range(150_000)}",
    ],
    ids=["unhashable here", "colliding here"],
)
def test_a_result_that_would_harm_the_host_is_only_its_repr(code):
    outcome = wardian.Sandbox("data").run(code)
    assert outcome.ok
    assert isinstance(outcome.result, wardian.Opaque)
    assert "only its repr" in outcome.warnings[0]


def test_files_go_in_and_come_out(sandbox, tmp_path):
    (tmp_path / "c").write_text("3")
    code = "open('sum', 'w').write(''.join(open(n).read() for n in 'abc') + input())"
    outcome = sandbox.run(code, files={"a": "1", "b": b"2", "c": tmp_path / "c"}, stdin="4")
    assert outcome.files == [wardian.Artifact("sum", 4, b"1234")]

    (tmp_path / "policy.toml").write_text("version = 1\nworkspace.mount_roots = ['.']")
    mounting = wardian.Sandbox(tmp_path / "policy.toml")
    assert mounting.run("open('data/c').read()", mounts={"data": tmp_path}).result == "3"


def test_a_seed_and_a_clock_repeat(sandbox):
    code = "import random, sys, time; random.random(), time.time(), sys.argv[1:]"
    options = {"seed": -1, "clock": datetime.fromtimestamp(86_400, timezone.utc), "args": ["a"]}
    first, second = (sandbox.run(code, **options).result for _ in range(2))
    assert first == second
    assert first[1:] == (86_400, ["a"])


def test_output_is_heard_while_the_code_runs(sandbox):
    def stop(stream, text):
        raise InterruptedError(stream, text)

    code = "import os, time\nfor byte in 'å'.encode(): os.write(2, bytes([byte])); time.sleep(1)"
    with pytest.raises(InterruptedError) as heard:
        sandbox.run(code, on_output=stop)
    assert heard.value.args == ("stderr", "å")


def test_a_compiled_expression_is_checked_once_and_runs_fresh():
    pure = wardian.Sandbox("pure")
    formula = pure.compile("seen = 'seen' in dir()\nunit_price * 2, seen")
    assert [formula(unit_price=n) for n in (1, 2)] == [(2, False), (4, False)]
    assert "unit_price * 2, seen" in formula.run(inputs={"unit_price": None}).error.traceback
    for code, message in [("x +", "SyntaxError"), ("import os", "PolicyViolation")]:
        with pytest.raises(wardian.SandboxError, match=message):
            pure.compile(code)


def test_runs_are_audited_to_a_file_or_a_callable(tmp_path):
    records = []
    for audit in (tmp_path / "log", records.append):
        wardian.Sandbox("pure", audit=audit).run("import os", caller="me")
    records.append(json.loads((tmp_path / "log").read_text()))
    assert [(r["caller"], r["status"], r["policy"]["name"]) for r in records] == [
        ("me", "rejected", "pure")
    ] * 2
    with pytest.raises(wardian.Error, match="cannot write the audit log: ZeroDivisionError"):
        wardian.Sandbox(audit=lambda record: 1 / 0).eval("1")


def test_async_runs_overlap_and_cancelling_stops_the_guest():
    single = wardian.Sandbox(concurrency=1, timeout="1h", fuel=10**18)

    async def main():
        started = asyncio.Event()
        spinning = single.run_async("print()\nwhile True: pass", on_output=lambda *_: started.set())
        task = asyncio.create_task(spinning)
        await started.wait()
        task.cancel()
        return await asyncio.gather(*(single.eval_async("n + 1", n=n) for n in range(50)))

    assert asyncio.run(main()) == list(range(1, 51))


def test_the_wheel_has_the_command():
    command = [Path(sys.executable).with_name("wardian"), "run", "-c", "print(6 * 7); exit(3)"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (finished.stdout, finished.returncode) == ("42\n", 3)


def test_the_declared_options_are_those_that_the_library_has():
    own = {"inputs", "files", "mounts", "id", "caller", "on_output"}
    assert set(wardian._runner.Options.__annotations__) == own | set(wardian._native.option_names())
