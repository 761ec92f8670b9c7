"""Has pytest run the tests of a module that has been run already."""

import sys
from pathlib import Path
from typing import Any

import pytest

_main = pytest.main
_OPTIONS = "-x -q --no-header --tb=no --assert=plain --capture=sys"
_WITHOUT = "cacheprovider faulthandler junitxml pastebin doctest"


class _Script(pytest.Module):
    def _getobj(self) -> Any:
        return sys.modules["__main__"]


class _Plugin:
    def __init__(self) -> None:
        self.failures: list[BaseException] = []

    def pytest_pycollect_makemodule(self, module_path: Path, parent: Any) -> Any:
        return _Script.from_parent(parent, path=module_path)

    def pytest_exception_interact(self, call: Any) -> None:
        self.failures.append(call.excinfo.value)


def prepare() -> None:
    vars(pytest)["main"] = lambda *args, **options: pytest.ExitCode.OK
    # Imports its plugins.
    sys.modules["_pytest.config"].get_config()


def run(file: str, source: str) -> None:
    Path(file).write_text(source, encoding="utf-8")
    plugin = _Plugin()
    without = [f"-pno:{name}" for name in _WITHOUT.split()]
    ended = _main([*_OPTIONS.split(), *without, file], [plugin])
    for failure in plugin.failures:
        if isinstance(failure, pytest.fail.Exception):
            raise AssertionError(str(failure)).with_traceback(failure.__traceback__)
        raise failure
    if ended != pytest.ExitCode.OK:
        raise AssertionError(f"pytest ended with {pytest.ExitCode(ended).name}")
