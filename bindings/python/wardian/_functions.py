"""Host functions: the application's code that a guest may call."""

from __future__ import annotations

import asyncio
import contextvars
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

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


@dataclass(frozen=True)
class Function:
    """A host function with more to say than a plain callable has."""

    body: Callable[..., Any]
    _: KW_ONLY
    changes_state: bool = False
    """If true, each call needs a yes from the sandbox's `approve`."""
    description: str | None = None
    """What a model is told. By default, the signature and the docstring's first paragraph."""


@dataclass(frozen=True)
class Call:
    """A call that is waiting for approval, with its actual arguments."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    caller: str | None


Approver = Callable[[Call], "bool | Awaitable[bool]"]


def describe(name: str, function: Function) -> str:
    if function.description is not None:
        return function.description
    parameters = "(...)"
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
        self._cancel: Callable[[], object] = lambda: None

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
        try:
            return None, self._finish(function.body, args, kwargs, nesting)
        except Exception as error:
            _log.debug("the host function %s raised", name, exc_info=True)
            builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
            kind = type(error) if builtin is Exception else builtin
            # A KeyError's text is its key's repr, which the guest would quote again.
            is_text = len(error.args) == 1 and isinstance(error.args[0], str)
            return kind.__name__, error.args[0] if is_text else str(error)

    def approve(
        self, name: str, args: Args, kwargs: Kwargs, caller: str | None, nesting: Nesting
    ) -> bool:
        try:
            approver, call = self._approver, Call(name, args, kwargs, caller)
            return approver is not None and self._finish(approver, (call,), {}, nesting) is True
        except Exception:
            _log.exception("the approval of %s raised, which counts as a no", name)
            return False

    def end(self) -> None:
        """Cancels an async function that the run has left behind."""
        self._is_over = True
        # Its loop may have closed already.
        with suppress(RuntimeError):
            self._cancel()

    def _finish(
        self, body: Callable[..., Any], args: Args, kwargs: Kwargs, nesting: Nesting
    ) -> object:
        context = self._context.copy()
        context.run(_nesting.set, nesting)
        result = context.run(body, *args, **kwargs)
        return context.run(self._await, result) if inspect.isawaitable(result) else result

    def _await(self, awaitable: Awaitable[object]) -> object:
        async def finish() -> object:
            task, loop = asyncio.ensure_future(awaitable), asyncio.get_running_loop()
            self._cancel = lambda: loop.call_soon_threadsafe(task.cancel)
            if self._is_over:
                task.cancel()
            return await task

        if self._loop is None:
            return asyncio.run(finish())
        running: Future[object] = asyncio.run_coroutine_threadsafe(finish(), self._loop)
        return running.result()
