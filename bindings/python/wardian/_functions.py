"""Host functions: the application's code that a guest may call."""

from __future__ import annotations

import asyncio
import contextvars
import enum
import functools
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from ._native import Nesting

_log = logging.getLogger("wardian")
# Set in a host function, and so in the tasks that it starts.
_nesting: contextvars.ContextVar[Nesting | None] = contextvars.ContextVar("nesting", default=None)
current_nesting = _nesting.get

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
# Takes what gives a function's result or raises its error, and gives the library's answer.
Read = Callable[[Callable[[], object]], object]


@dataclass(frozen=True)
class Function:
    """A host function with more to say than a plain callable has."""

    body: Callable[..., Any] | None = None
    _: KW_ONLY
    changes_state: bool = False
    """If true, each call needs a yes from the sandbox's `approve`."""
    description: str | None = None
    """What a model is told. By default, the signature and the docstring's first paragraph."""
    awaitable: bool = False
    """If true, the guest writes `await name(...)`, and calls that it gathers run at once."""
    external: bool = False
    """If true, it has no body. A call suspends the session's run until `Session.resume`."""


class Deferral(enum.Enum):
    DEFER = "DEFER"

    def __repr__(self) -> str:
        return "wardian.DEFER"


DEFER = Deferral.DEFER
"""What `approve` gives if a person answers later, through `Session.resume`."""


@dataclass(frozen=True)
class Call:
    """A call that is waiting for approval, with its actual arguments."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    caller: str | None


Approver = Callable[[Call], "bool | Deferral | Awaitable[bool | Deferral]"]


def describe(name: str, function: Function) -> str:
    if function.description is not None:
        return function.description
    parameters = "(...)"
    if function.body is None:
        return f"{name}{parameters}"
    with suppress(TypeError, ValueError):
        signature = inspect.signature(function.body)
        # A default may be a secret that was bound there.
        shown = [
            p if p.default is p.empty else p.replace(default=...)
            for p in signature.parameters.values()
        ]
        parameters = str(signature.replace(parameters=shown)).replace("Ellipsis", "...")
    summary = (inspect.getdoc(function.body) or "").partition("\n\n")[0]
    return f"{name}{parameters}: {' '.join(summary.split())}".removesuffix(": ")


class Listed(NamedTuple):
    """What the library knows of a function."""

    name: str
    description: str
    changes_state: bool
    is_awaitable: bool
    is_external: bool
    is_async: bool


def listed(name: str, function: Function) -> Listed:
    kind = function.changes_state, function.awaitable, function.external
    return Listed(name, describe(name, function), *kind, inspect.iscoroutinefunction(function.body))


def for_the_guest(error: BaseException) -> tuple[str, str]:
    """The type and the message that the guest gets."""
    builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    kind = type(error) if builtin is Exception else builtin
    # A KeyError's text is its key's repr, which the guest would quote again.
    is_text = len(error.args) == 1 and isinstance(error.args[0], str)
    return kind.__name__, error.args[0] if is_text else str(error)


def _read_result(name: str, get: Callable[[], object]) -> tuple[str | None, object]:
    """Gives (None, the result), or the type and message of an exception for the guest."""
    try:
        return None, get()
    except Exception as error:
        _log.debug("the host function %s raised", name, exc_info=True)
        return for_the_guest(error)


def _read_approval(name: str, get: Callable[[], object]) -> bool | None:
    """None defers it."""
    try:
        answer = get()
    except Exception:
        _log.exception("the approval of %s raised, which counts as a no", name)
        return False
    return None if answer is DEFER else answer is True


class Awaiting:
    """The answer of an async function that goes on, on an event loop."""

    def __init__(self, running: Future[object], read: Read) -> None:
        self._running = running
        self._read = read

    def then(self, reply: Callable[[Callable[[], object]], None]) -> None:
        read = self._read
        self._running.add_done_callback(lambda done: reply(lambda: read(done.result)))

    def cancel(self) -> None:
        self._running.cancel()


class Calls:
    """Serves one run's calls, on the library's threads but in the caller's context."""

    def __init__(
        self,
        functions: Mapping[str, Function],
        approver: Approver | None,
        loop: asyncio.AbstractEventLoop | None,
        tools: Mapping[str, Function] | None = None,
    ) -> None:
        self._functions = functions
        self._tools = tools or {}
        self._approver = approver
        self._context = contextvars.copy_context()
        self._lock = threading.Lock()
        self._loop = loop
        self._stop_own_loop: Future[None] | None = None
        self._is_over = False

    def call(
        self, name: str, args: Args, kwargs: Kwargs, caller: str | None, nesting: Nesting
    ) -> object:
        read = functools.partial(_read_result, name)
        return self._begin(self._functions[name].body, args, kwargs, nesting, read)

    def call_tool(
        self, name: str, args: Args, kwargs: Kwargs, caller: str | None, nesting: Nesting
    ) -> object:
        read = functools.partial(_read_result, name)
        return self._begin(self._tools[name].body, args, kwargs, nesting, read)

    def approve(
        self, name: str, args: Args, kwargs: Kwargs, caller: str | None, nesting: Nesting
    ) -> object:
        read = functools.partial(_read_approval, name)
        return self._begin(self._approver, (Call(name, args, kwargs, caller),), {}, nesting, read)

    def end(self) -> None:
        with self._lock:
            if self._stop_own_loop and not self._is_over:
                self._stop_own_loop.set_result(None)
            self._is_over = True

    def _begin(
        self,
        body: Callable[..., Any] | None,
        args: Args,
        kwargs: Kwargs,
        nesting: Nesting,
        read: Read,
    ) -> object:
        """Gives the answer, or an `Awaiting`."""
        assert body, "the library calls nothing that has no body"
        context = self._context.copy()
        context.run(_nesting.set, nesting)
        try:
            result = context.run(body, *args, **kwargs)
            if inspect.isawaitable(result):
                return Awaiting(context.run(self._schedule, result), read)
        except Exception as error:
            return read(functools.partial(_raise, error))
        return read(lambda: result)

    def _schedule(self, awaitable: Awaitable[object]) -> Future[object]:
        coroutine = awaitable if inspect.iscoroutine(awaitable) else _as_coroutine(awaitable)
        with self._lock:
            if self._is_over:
                coroutine.close()
                raise asyncio.CancelledError
            if self._loop is None:
                self._stop_own_loop = Future()
                self._loop = _start_loop(until=self._stop_own_loop)
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop)


def _raise(error: Exception) -> None:
    raise error


async def _as_coroutine(awaitable: Awaitable[object]) -> object:
    return await awaitable


def _start_loop(until: Future[None]) -> asyncio.AbstractEventLoop:
    """For all the async functions of a run whose caller has no loop."""
    started: Future[asyncio.AbstractEventLoop] = Future()

    async def serve() -> None:
        started.set_result(asyncio.get_running_loop())
        await asyncio.wrap_future(until)

    def run() -> None:
        try:
            asyncio.run(serve())
        except BaseException as error:
            # Once it has started, this is a function's, and its call reports it.
            if not started.done():
                started.set_exception(error)

    threading.Thread(target=run, name="wardian", daemon=True).start()
    return started.result()
