"""Host functions: the application's code that a guest may call."""

from __future__ import annotations

import asyncio
import contextvars
import enum
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._native import Nesting

_log = logging.getLogger("wardian")
# Set in a host function, and so in the tasks that it starts.
_nesting: contextvars.ContextVar[Nesting | None] = contextvars.ContextVar("nesting", default=None)
current_nesting = _nesting.get

_SECONDS_BETWEEN_LOOKS = 0.01

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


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


def listed(name: str, function: Function) -> tuple[str, str, bool, bool, bool]:
    kind = function.changes_state, function.awaitable, function.external
    return name, describe(name, function), *kind


def for_the_guest(error: BaseException) -> tuple[str, str]:
    """The type and the message that the guest gets."""
    builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    kind = type(error) if builtin is Exception else builtin
    # A KeyError's text is its key's repr, which the guest would quote again.
    is_text = len(error.args) == 1 and isinstance(error.args[0], str)
    return kind.__name__, error.args[0] if is_text else str(error)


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
        self._loop = loop
        self._context = contextvars.copy_context()
        self._is_over = False
        self._cancels: set[Callable[[], object]] = set()

    def call(
        self, name: str, args: Args, kwargs: Kwargs, caller: str | None, nesting: Nesting
    ) -> tuple[str | None, object]:
        return self._attempt(name, self._functions[name], args, kwargs, nesting)

    def call_tool(
        self, name: str, args: Args, kwargs: Kwargs, caller: str | None, nesting: Nesting
    ) -> tuple[str | None, object]:
        return self._attempt(name, self._tools[name], args, kwargs, nesting)

    def _attempt(
        self, name: str, function: Function, args: Args, kwargs: Kwargs, nesting: Nesting
    ) -> tuple[str | None, object]:
        """Gives (None, the result), or the type and message of an exception for the guest."""
        assert function.body, "the library calls no external function"
        try:
            return None, self._finish(function.body, args, kwargs, nesting, function.awaitable)
        except Exception as error:
            _log.debug("the host function %s raised", name, exc_info=True)
            return for_the_guest(error)

    def approve(
        self, name: str, args: Args, kwargs: Kwargs, caller: str | None, nesting: Nesting
    ) -> bool | None:
        """None defers it."""
        try:
            approver, call = self._approver, Call(name, args, kwargs, caller)
            # Only an upstream tool has a dot in its name.
            is_awaitable = "." in name or (
                name in self._functions and self._functions[name].awaitable
            )
            answer = approver is not None and self._finish(
                approver, (call,), {}, nesting, is_awaitable
            )
        except Exception:
            _log.exception("the approval of %s raised, which counts as a no", name)
            return False
        return None if answer is DEFER else answer is True

    def end(self) -> None:
        """Cancels the async functions that the run has left behind."""
        self._is_over = True
        for cancel in self._cancels.copy():
            # Its loop may have closed already.
            with suppress(RuntimeError):
                cancel()

    def _finish(
        self,
        body: Callable[..., Any],
        args: Args,
        kwargs: Kwargs,
        nesting: Nesting,
        guest_may_cancel: bool,
    ) -> object:
        context = self._context.copy()
        context.run(_nesting.set, nesting)
        result = context.run(body, *args, **kwargs)
        if not inspect.isawaitable(result):
            return result
        return context.run(self._await, result, nesting if guest_may_cancel else None)

    def _await(self, awaitable: Awaitable[object], watched: Nesting | None) -> object:
        async def finish() -> object:
            task, loop = asyncio.ensure_future(awaitable), asyncio.get_running_loop()
            cancel = functools.partial(loop.call_soon_threadsafe, task.cancel)
            self._cancels.add(cancel)
            try:
                # A guest cancels on its own stack, from where Python cannot be called.
                while watched and watched.is_awaited() and not (task.done() or self._is_over):
                    await asyncio.wait([task], timeout=_SECONDS_BETWEEN_LOOKS)
                if watched or self._is_over:
                    task.cancel()
                return await task
            finally:
                self._cancels.discard(cancel)

        if self._loop is None:
            return asyncio.run(finish())
        running: Future[object] = asyncio.run_coroutine_threadsafe(finish(), self._loop)
        return running.result()
