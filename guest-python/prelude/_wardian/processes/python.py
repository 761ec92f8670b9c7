"""The program `python3`: a fresh interpreter that runs what its command line names, and exits."""

import os
import runpy
import signal
import sys
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from typing import Any, NoReturn

from _wardian_native import inheritable, set_optimization, sources

from .. import timers
from ..absent import NO_INSTALLING
from ..checks import check
from ..report import print_and_give_exit_code
from ..shutdown import shut_down
from ..snapshot import use_packages
from ..twins import run_code
from . import children, command_line
from .command_line import CommandLine, Kind
from .invocation import Inheritance

_OF_MULTIPROCESSING = "from multiprocessing.spawn import spawn_main; "
_NOT_FOUND = 127

# The parts of the policy that a new interpreter has to apply again.
_settings: dict[str, Any] = {}


def run_python(message: bytes) -> NoReturn:
    try:
        inheritance = Inheritance.decode(message)
        _take_over(inheritance)
        _run(inheritance.invocation.arguments)
    except BaseException as error:
        failure = error
    else:
        exit_child(None)
    exit_child(failure)


def exit_child(error: BaseException | None) -> NoReturn:
    code = 1
    try:
        code = 0 if error is None else print_and_give_exit_code(error)
        shut_down()
        if isinstance(error, KeyboardInterrupt):
            timers.end_by_signal(signal.SIGINT)
    finally:
        os._exit(code)


def _take_over(inheritance: Inheritance) -> None:
    invocation = inheritance.invocation
    for ignored in inheritance.ignored_signals:
        signal.signal(ignored, signal.SIG_IGN)
    children.become_child()
    os.environ.update(invocation.environment)
    if "TZ" in invocation.environment:
        time.tzset()
    if invocation.folder != os.getcwd():
        os.chdir(invocation.folder)
    os.umask(invocation.mask)
    for fd in invocation.descriptors:
        inheritable(fd, True)
    for resource, limit in inheritance.limits.items():
        # A shell's stack is smaller than this one, which cannot shrink.
        with suppress(OSError):
            import_module("resource").setrlimit(resource, limit)
    _settings.update(inheritance.settings)
    use_packages(_settings.get("packages", []))


def _run(words: list[str]) -> None:
    line = command_line.parse(words)
    if text := command_line.information(line):
        print(text)
        return
    sys.orig_argv, sys.argv = words, line.argv
    main = sys.modules["__main__"]
    del main.__file__, sys.path[0]
    _apply(line, {} if "E" in line.letters or "I" in line.letters else os.environ)
    if line.kind is Kind.MODULE:
        _put_first_on_path(line, os.getcwd())
        _run_module(line.target, sets_argv=True)
    elif line.kind is Kind.COMMAND:
        _put_first_on_path(line, "")
        _run_source(line.target, "<string>")
    elif line.kind is Kind.STANDARD_INPUT:
        _put_first_on_path(line, "")
        main.__file__ = "<stdin>"
        _run_source(sys.stdin.buffer.read(), "<stdin>")
    else:
        _run_path(line, os.path.abspath(line.target))


def _apply(line: CommandLine, variables: Mapping[str, str]) -> None:
    if folders := variables.get("PYTHONPATH"):
        sys.path[:0] = map(os.path.abspath, folders.split(os.pathsep))
    if level := line.letters.count("O") or len(variables.get("PYTHONOPTIMIZE", "").strip("0")):
        set_optimization(level)
    if filters := [
        *filter(None, variables.get("PYTHONWARNINGS", "").split(",")),
        *line.warning_filters,
    ]:
        sys.warnoptions += filters
        vars(warnings)["_processoptions"](filters)
    for name, has_value, value in [extra.partition("=") for extra in line.extras]:
        sys._xoptions[name] = value if has_value else True
    if digits := sys._xoptions.get("int_max_str_digits", variables.get("PYTHONINTMAXSTRDIGITS")):
        sys.set_int_max_str_digits(int(digits))
    if chosen := variables.get("PYTHONIOENCODING"):
        encoding, _, errors = chosen.partition(":")
        streams: tuple[Any, Any] = (sys.stdin, sys.stdout)
        for stream in streams:
            stream.reconfigure(encoding=encoding or None, errors=errors or "strict")


def _put_first_on_path(line: CommandLine, folder: str) -> None:
    if "I" not in line.letters and "P" not in line.letters:
        sys.path.insert(0, folder)


def _run_path(line: CommandLine, path: str) -> None:
    if os.path.isdir(path) or path.endswith((".zip", ".pyz")):
        sys.path.insert(0, path)
        _run_module("__main__", sets_argv=False)
        return
    try:
        with open(path, "rb", buffering=0) as file:
            source = file.readall()
    except OSError as error:
        why = f"[Errno {error.errno}] {error.strerror}"
        print(f"{sys.executable}: can't open file {path!r}: {why}", file=sys.stderr)
        raise SystemExit(2) from None
    _put_first_on_path(line, os.path.dirname(os.path.realpath(path)))
    main = vars(sys.modules["__main__"])
    main.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    _run_source(source, path)


def _check(source: str | bytes, filename: str) -> None:
    if "checks" in _settings:
        check(source, filename, (), *_settings["checks"])


def _run_source(source: str | bytes, filename: str) -> None:
    sources[filename] = source
    if not (isinstance(source, str) and source.startswith(_OF_MULTIPROCESSING)):
        _check(source, filename)
    # Not through C, so that a child that the code forks can come back here.
    code = compile(source, filename, "exec", dont_inherit=True)
    run_code(exec, code, vars(sys.modules["__main__"]))


def _run_module(name: str, *, sets_argv: bool) -> None:
    if name == "pip" and not find_spec(name):
        print(f"{sys.executable}: No module named pip ({NO_INSTALLING})", file=sys.stderr)
        raise SystemExit(_NOT_FOUND)
    if "checks" in _settings:
        _check_module(name)
    vars(runpy)["exec"] = lambda code, namespace: run_code(exec, code, namespace)
    vars(runpy)["_run_module_as_main"](name, sets_argv)


def _check_module(name: str) -> None:
    """The library's modules count as an import, and the user's own as a script."""
    top = None if name == "__main__" else find_spec(name.partition(".")[0])
    if top and (top.origin or "").startswith(("/usr/", "/opt/")):
        _check(f"import {name}", "<string>")
        return
    with suppress(ImportError):
        spec = vars(runpy)[
            "_get_main_module_details" if name == "__main__" else "_get_module_details"
        ]
        found = (spec() if name == "__main__" else spec(name))[1]
        _check(found.loader.get_source(found.name) or "", found.origin)
