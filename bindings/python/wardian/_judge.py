"""Judges a solution by its cases."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _native
from ._outcome import Outcome, Report
from ._plain import plainer
from ._runner import Options

Case = Mapping[str, Any]
Checker = Callable[[Case, Any], bool]

_KEYS_WITH_A_CHECKER = ("stdin", "call", "args", "kwargs", "raises", "test", "files", "limits")
_FLAGS = ("exact", "by_lines", "tuples_as_lists", "stop_at_first_failure")


class JudgeOptions(Options, total=False):
    exact: bool
    """Output must be the same text, and not only the same tokens."""
    by_lines: bool
    """Output is compared line by line, each by its tokens."""
    prelude: str | None
    """Python that runs before the solution, and before each test."""
    module: str | None
    """The name by which tests import the solution, in place of `solution`."""
    tolerance: float
    """How far a float may be off: by this much, or by this share of an expected float above 1."""
    tuples_as_lists: bool
    stop_at_first_failure: bool
    checker: Checker | None
    """Takes the case, and what was printed or returned, in the comparison's place."""


def judge(
    sandbox: _native.Sandbox,
    code: str | bytes,
    cases: Iterable[Case],
    inputs: dict[str, Any],
    options: dict[str, Any],
) -> Report:
    if isinstance(cases, (str, bytes, Mapping)):
        raise TypeError(f"cases must be a list of dicts, not one {type(cases).__name__}")
    given = sent = list(cases)
    rules: dict[str, Any] = {name: bool(options.pop(name, False)) for name in _FLAGS}
    rules |= {name: options.pop(name, None) for name in ("tolerance", "prelude", "module")}
    checker = options.pop("checker", None)

    def check(index: int, outcome: Outcome) -> str | None:
        case = given[index]
        is_right = checker(case, outcome.stdout if case.get("call") is None else outcome.result)
        # A message, or a list of faults, would count as true.
        if type(is_right).__name__ not in ("bool", "bool_"):
            raise TypeError(f"a checker gives True or False, not {type(is_right).__name__}")
        return None if is_right else "the checker did not accept it"

    if checker:
        # The other keys are the checker's, and may hold anything.
        sent = [{key: case[key] for key in _KEYS_WITH_A_CHECKER if key in case} for case in given]
    else:
        for index, case in enumerate(given):
            if isinstance(case, Mapping) and (kind := _type_that_would_change(case.get("result"))):
                raise TypeError(f"cases[{index}]: a {kind} cannot be compared; expect plain data")
    request = inputs, options
    return Report(*_native.judge(sandbox, code, request, sent, rules, check if checker else None))


def _type_that_would_change(value: Any) -> str | None:
    """As an input, a range becomes a list. As what is expected, it would then pass only a list."""
    if value is None or isinstance(value, (int, float, str, bytes, bytearray)):
        return None
    if isinstance(value, (list, tuple, set, frozenset, dict)):
        parts = value.items() if isinstance(value, dict) else value
        return next(filter(None, map(_type_that_would_change, parts)), None)
    try:
        plainer(value)
    except TypeError:
        return None
    return type(value).__name__
