"""Runs a test's code, and then the tests that it has defined and not run itself."""

import inspect
import re
import sys
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

from _wardian_native import sources

from . import mirrors, names, prelude
from .guard import Guard
from .prelude import namespace

FILE = "/tmp/test_solution.py"
# pytest is there, for tests alone.
_TOOLS = "/usr/lib/wardian/testing"
_HOOKS_OF_PYTEST = "setup_module setup_function teardown_module teardown_function pytestmark"
_MONITOR = 4

_UNUSED = (
    "the test has used nothing of the solution. If it only defines a check, call that. If a "
    "built-in or the prelude has the name too, write `from solution import NAME`"
)

_guard: Guard
_begun_by_unittest: set[str] = set()


class UnusedSolution(Exception):
    pass


def set_up(module_name: str) -> None:
    global _guard
    _guard = names.install(namespace, module_name)
    sys.path.append(_TOOLS)


def load_pytest() -> None:
    """Its `main` does nothing, since the tests are run afterwards in any case."""
    import_module(".with_pytest", __package__).prepare()


def run(source: str) -> bool:
    """Raises what the first test to fail has raised."""
    _guard.start_solution()
    try:
        _run_all(source)
    except Exception as error:
        if not _has_used_solution(source):
            error.add_note(f"Up to here, {_UNUSED}")
        raise
    if mirrors.refusals:
        raise mirrors.refusals[0]
    if not _has_used_solution(source):
        raise UnusedSolution(_UNUSED)
    return True


def _has_used_solution(source: str) -> bool:
    return _guard.has_called or not names.taken.isdisjoint(re.findall(r"\w+", source))


def _run_all(source: str) -> None:
    sources[FILE], namespace["__file__"] = source, FILE
    code = compile(source, FILE, "exec", dont_inherit=True)
    with _calls_of_tests(code) as called, _results_of_unittest() as results:
        _run_script(code, results)
    for name, value in namespace.items():
        if name.startswith("test") and type(value) is FunctionType:
            own = inspect.unwrap(value).__code__
            is_done = own in called and "pytestmark" not in vars(value)
            vars(value).setdefault("__test__", own.co_filename != prelude.FILE and not is_done)
    _run_the_rest(source)


def _run_script(code: CodeType, results: list[Any]) -> None:
    try:
        exec(code, namespace)
    except SystemExit as ending:
        _raise_first_failure(results)
        if ending.code not in (None, 0) or any(ending is it for it in _guard.exits_of_solution):
            raise
    _raise_first_failure(results)


def _run_the_rest(source: str) -> None:
    functions = [it for name, it in namespace.items() if _is_test_function(name, it)]
    cases = [it for it in _cases_of_unittest() if it.id() not in _begun_by_unittest]
    needs_pytest = any(map(_is_only_for_pytest, namespace, namespace.values()))
    uses_pytest = "pytest" in source or any(name in namespace for name in _HOOKS_OF_PYTEST.split())
    if needs_pytest or not all(map(_is_simple, functions)) or (uses_pytest and functions + cases):
        load_pytest()
        import_module(".with_pytest", __package__).run(FILE, source)
        return
    if cases:
        with _results_of_unittest() as results:
            (result := unittest.TestResult()).failfast = True
            unittest.TestSuite(cases).run(result)
        _raise_first_failure(results)
    for function in functions:
        function()


def _cases_of_unittest() -> list[Any]:
    if not any(map(_is_test_case, namespace.values())):
        return []
    return list(_flattened(unittest.defaultTestLoader.loadTestsFromModule(sys.modules["__main__"])))


def _flattened(suite: unittest.TestSuite) -> Iterator[Any]:
    for part in suite:
        yield from _flattened(part) if isinstance(part, unittest.TestSuite) else [part]


def _is_test_function(name: str, value: object) -> bool:
    return name.startswith("test") and type(value) is FunctionType and vars(value)["__test__"]


def _is_test_case(value: Any) -> bool:
    return isinstance(value, type) and unittest.TestCase in value.__mro__[1:] and _has_tests(value)


def _is_only_for_pytest(name: str, value: Any) -> bool:
    if name.startswith("test"):
        return type(value) is partial
    is_named_so = name.startswith("Test") and isinstance(value, type) and _has_tests(value)
    return is_named_so and not _is_test_case(value)


def _has_tests(kind: type) -> bool:
    is_own = kind.__module__ == "__main__" and not _guard.is_remote(kind)
    return is_own and any(name.startswith(("test", "runTest", "Test")) for name in dir(kind))


def _is_simple(function: FunctionType) -> bool:
    """pytest would only call it, and takes a fifth of a second to start."""
    suspends = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    code = function.__code__
    is_bare = vars(function).keys() == {"__test__"}
    return is_bare and not (code.co_argcount or code.co_kwonlyargcount or code.co_flags & suspends)


@contextmanager
def _calls_of_tests(script: CodeType) -> Iterator[set[CodeType]]:
    called: set[CodeType] = set()
    inner = [
        it for it in script.co_consts if type(it) is CodeType and it.co_name.startswith("test")
    ]
    if inner:
        monitoring, event = sys.monitoring, sys.monitoring.events.PY_RETURN
        monitoring.use_tool_id(_MONITOR, "wardian")
        monitoring.register_callback(_MONITOR, event, lambda code, *_: called.add(code))
        for code in inner:
            monitoring.set_local_events(_MONITOR, code, event)
    yield called


@contextmanager
def _results_of_unittest() -> Iterator[list[Any]]:
    """Gets None for each test that starts, and each failure. A script may ignore those."""
    results: list[Any] = []
    notes: dict[str, Callable[..., Any]] = {
        "startTest": lambda test: _begun_by_unittest.add(test.id()),
        "addError": lambda test, error: error[1],
        "addFailure": lambda test, error: error[1],
        "addSubTest": lambda test, part, error: error and error[1],
        "addUnexpectedSuccess": lambda test: AssertionError(f"{test} was expected to fail"),
    }
    originals = {name: getattr(unittest.TestResult, name) for name in notes}

    def noting(name: str) -> Callable[..., Any]:
        def method(result: Any, *args: Any) -> Any:
            results.append(notes[name](*args))
            return originals[name](result, *args)

        return method

    for name in notes:
        setattr(unittest.TestResult, name, noting(name))
    try:
        yield results
    finally:
        for name, original in originals.items():
            setattr(unittest.TestResult, name, original)


def _raise_first_failure(results: list[Any]) -> None:
    for result in results:
        if result is not None:
            raise result from result.__cause__
