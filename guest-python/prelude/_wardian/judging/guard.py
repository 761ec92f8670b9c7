"""The test's side of the talk, which takes the solution to be hostile."""

import builtins
import sys
from types import CodeType, FrameType, ModuleType, TracebackType
from typing import Any
from unittest.mock import NonCallableMock

from _wardian_native import exchange

from . import forms, mirrors, prelude
from .messages import Message
from .mirrors import Description, HandleError
from .peer import Peer
from .shared import Shared

# From any of these, public attributes lead to all of the test.
_NEVER_LENT = (CodeType, FrameType, ModuleType, TracebackType)
# Their exceptions skip or end a test.
_RUNNERS = ("_pytest", "doctest", "pytest", "unittest")
_ENDS_OF_LOOPS = (StopIteration, StopAsyncIteration, GeneratorExit)
_INPUT, _PRINT = input, print
# Functions of our own, so that the solution gets nothing else of what has replaced these.
_FORWARDED: dict[str, Any] = {
    "stdout": lambda _, text: sys.stdout.write(text),
    "stderr": lambda _, text: sys.stderr.write(text),
    "stdin": lambda how, size: _read_input(
        sys.stdin.read if how == "read" else sys.stdin.readline, size
    ),
    "input": lambda *prompt: builtins.input(*prompt),
    "print": lambda *args, **options: builtins.print(*args, **options),
}


class Guard(Peer):
    def __init__(self) -> None:
        super().__init__(Shared(first_number=0))
        self.has_called = False
        self._has_started = False
        self._replaced = (False,) * len(_FORWARDED)
        self.exits_of_solution: list[BaseException] = []

    def start_solution(self) -> None:
        """Lets its module run to the end."""
        if not self._has_started:
            self._has_started = True
            exchange(b"")

    def ask(self, verb: str, *values: Any) -> Any:
        self.start_solution()
        self.has_called |= verb in ("call", "method")
        replaced = (
            sys.stdout is not sys.__stdout__,
            sys.stderr is not sys.__stderr__,
            sys.stdin is not sys.__stdin__,
            builtins.input is not _INPUT or sys.stdin is not sys.__stdin__,
            builtins.print is not _PRINT,
        )
        if replaced != self._replaced:
            earlier, self._replaced = self._replaced, replaced
            for (name, function), was, now in zip(
                _FORWARDED.items(), earlier, replaced, strict=True
            ):
                if was != now:
                    super().ask("replace", name, function if now else None)
        return super().ask(verb, *values)

    def serve(self, request: Message) -> Any:
        match request.as_pattern():
            case "describe", int():
                return super().serve(request)
            case _, target, *_ if not self._may_be_used(target):
                pass
            case "get" | "method" | "set" | "delete" as verb, target, str(name), *_:
                if _is_open(target, name) and (
                    verb in ("get", "method") or _is_field(target, name)
                ):
                    return super().serve(request)
                raise AttributeError(f"the test's {type(target).__name__} does not show {name!r}")
            case "call" | "special" | "copy" | "deepcopy", *_:
                return super().serve(request)
        raise HandleError(f"a solution cannot ask that of the test: {request.verb!r:.40}")

    def _may_be_used(self, target: Any) -> bool:
        """A value that the solution has sent is no way in, nor is the class of an argument."""
        is_lent = id(target) in self._numbers_lent
        return is_lent and (not isinstance(target, type) or target.__module__ == "__main__")

    def lend(self, value: Any) -> int:
        if type(value) in _NEVER_LENT or issubclass(type(value), ModuleType):
            raise HandleError(f"a test cannot give the solution a {type(value).__name__}")
        return super().lend(value)

    def trace_of(self, error: BaseException) -> str:
        return ""

    def may_be_named(self, kind: type) -> bool:
        """The test may call it, in the belief that it is the solution's function."""
        is_plain = forms.PLAIN_TYPES.get(kind.__name__) is kind
        return is_plain or issubclass(kind, BaseException) or prelude.has_class(kind)

    def members_of_handle(self, described: Description) -> dict[str, Any]:
        return mirrors.guarded(super().members_of_handle(described), described)

    def fit_to_raise(self, error: Any, trace: str, asked: tuple[Any, ...]) -> BaseException:
        if asked == ("__next__",) and type(error) is StopIteration:
            return error
        if not issubclass(type(error), BaseException) or _steers_a_test(error):
            error = RuntimeError(f"the solution raised {type(error).__name__}")
        if isinstance(error, SystemExit):
            self.exits_of_solution.append(error)
        if trace:
            # As a note, it would be part of the text that `pytest.raises` matches.
            error.__cause__ = InTheSolution(f"most recent call last\n{trace.rstrip()}")
        raised: BaseException = error
        return raised


def _read_input(read: Any, size: int) -> Any:
    """A test's stand-in may take no size."""
    return read() if size == -1 else read(size)


class InTheSolution(Exception):
    pass


def _steers_a_test(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup) and any(map(_steers_a_test, error.exceptions)):
        return True
    modules = (kind.__module__.partition(".")[0] for kind in type(error).__mro__)
    return isinstance(error, _ENDS_OF_LOOPS) or any(module in _RUNNERS for module in modules)


def _is_open(target: Any, name: str) -> bool:
    """A mock's own methods would let the solution say how it was called."""
    if isinstance(target, NonCallableMock) and hasattr(NonCallableMock, name):
        return False
    return not name.startswith("_") or name in ("__name__", "__qualname__", "__doc__")


def _is_field(target: Any, name: str) -> bool:
    kind: Any = type(target)
    is_property = isinstance(getattr(kind, name, None), property)
    return not isinstance(target, type) and (is_property or forms.is_field(kind, name))
