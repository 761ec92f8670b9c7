"""Takes a model's raw tool calls, and answers in the same format."""

from __future__ import annotations

import asyncio
import functools
import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, overload

from . import _native, _tasks
from ._functions import Calls, Function, Listed
from ._outcome import Artifact
from ._sandbox import Sandbox, Session

Json = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    """One of the application's tools. `body` gets the arguments, after they pass `schema`."""

    name: str
    body: Callable[..., Any]
    schema: Mapping[str, Any]
    _: KW_ONLY
    description: str | None = None
    """By default, the body's docstring."""
    changes_state: bool = False
    """If true, each call needs a yes from the sandbox's `approve`."""
    output_schema: Mapping[str, Any] | None = None
    version: str = "1"
    toolset: str = "application"


class Turn(NamedTuple):
    """The session of a call that does not name its own."""

    name: str
    earlier: str | None = None
    """What it starts as a fork of, if it does not exist yet."""
    name_if_suspended: str | None = None
    approvals: Mapping[str, bool] | None = None
    """By id, for a call that has been made before and is suspended."""


class Answer(NamedTuple):
    result: Json
    files: list[Artifact]


class _Given(NamedTuple):
    """One call, as the library takes it."""

    json: bytes
    caller: str | None
    conversation: tuple[str, str | None] | None
    name_if_suspended: str | None
    approvals: list[tuple[str, bool]]
    calls: Calls
    cancel: _native.Cancel


class Dispatcher:
    """The built-in tools and the application's own, under one sandbox's policy.

    A call is a dict, JSON text, or an object of the `openai` or `anthropic` package. A bad call
    gets an error result; only a failure of the host raises.
    """

    def __init__(self, sandbox: Sandbox, tools: Iterable[Tool] = ()) -> None:
        if not isinstance(sandbox, Sandbox):
            given = type(sandbox).__name__
            raise TypeError(
                f"a Dispatcher takes a Sandbox, not a {given}, and makes its own sessions"
            )
        tools = list(tools)
        self._engine = sandbox._engine
        self._tools = {tool.name: Function(tool.body) for tool in tools}
        self._native = _native.Dispatcher(self._engine.native, [_listed(tool) for tool in tools])

    def definitions(
        self, format: Literal["openai", "responses", "anthropic", "mcp"] = "openai"
    ) -> list[Json]:
        """The catalog, to give to a model."""
        definitions: list[Json] = json.loads(self._native.definitions(format, False))
        return definitions

    @overload
    def session(
        self, name: str, /, *, caller: str | None = None, create: Literal[True]
    ) -> Session: ...
    @overload
    def session(
        self, name: str, /, *, caller: str | None = None, create: bool = False
    ) -> Session | None: ...
    def session(
        self, name: str, /, *, caller: str | None = None, create: bool = False
    ) -> Session | None:
        """The open session that `caller`'s tool calls know by this name.

        With `create` it is started if need be, so that it can get files before any call.
        """
        found = (self._native.open_session if create else self._native.session)(caller, name)
        return Session(self._engine, found) if found else None

    def dispatch(self, call: object, /, *, caller: str | None = None) -> Json:
        """Gives the result to send back. Each `caller` has sessions of its own."""
        return self._dispatch(call, caller, None).result

    def dispatch_all(self, calls: Iterable[object], /, *, caller: str | None = None) -> list[Json]:
        """Runs calls concurrently, but those on one session in turn, and answers in order."""
        with self._prepared(calls, caller, None, None) as prepared:
            running = [self._start(given) for given in prepared]
            for _, ended in running:
                ended.result()
            return [_answer(*started.finish()).result for started, _ in running]

    async def dispatch_async(self, call: object, /, *, caller: str | None = None) -> Json:
        [result] = await self.dispatch_all_async([call], caller=caller)
        return result

    async def dispatch_all_async(
        self, calls: Iterable[object], /, *, caller: str | None = None
    ) -> list[Json]:
        return [answer.result for answer in await self._dispatch_async(calls, caller, None)]

    def _dispatch(self, call: object, caller: str | None, conversation: Turn | None) -> Answer:
        with self._prepared([call], caller, conversation, None) as [given]:
            return _answer(*self._native.dispatch(given))

    async def _dispatch_async(
        self, calls: Iterable[object], caller: str | None, conversation: Turn | None
    ) -> list[Answer]:
        with self._prepared(calls, caller, conversation, asyncio.get_running_loop()) as prepared:
            running = [self._start(given) for given in prepared]
            for _, ended in running:
                await asyncio.wrap_future(ended)
            return [_answer(*started.finish()) for started, _ in running]

    def _start(self, given: _Given) -> tuple[_native.Started, Future[None]]:
        return _tasks.start(functools.partial(self._native.start, given), given.cancel)

    @contextmanager
    def _prepared(
        self,
        calls: Iterable[object],
        caller: str | None,
        conversation: Turn | None,
        loop: asyncio.AbstractEventLoop | None,
    ) -> Iterator[list[_Given]]:
        engine, cancel = self._engine, _native.Cancel()
        server = Calls(engine.functions, engine.approver, loop, self._tools)
        turn = conversation or Turn("")
        names = (turn.name, turn.earlier) if conversation else None
        waiting = turn.name_if_suspended, list((turn.approvals or {}).items())
        try:
            yield [_Given(_as_json(it), caller, names, *waiting, server, cancel) for it in calls]
        finally:
            cancel.cancel()
            server.end()


def _answer(result: str, files: list[tuple[str, bytes]]) -> Answer:
    return Answer(json.loads(result), [Artifact(path, len(data), data) for path, data in files])


def _listed(tool: Tool) -> tuple[Listed, str, str | None, str, str]:
    description = (
        (inspect.getdoc(tool.body) or "") if tool.description is None else tool.description
    )
    output = None if tool.output_schema is None else json.dumps(dict(tool.output_schema))
    is_async = inspect.iscoroutinefunction(tool.body)
    function = Listed(tool.name, description, tool.changes_state, False, False, is_async)
    return function, json.dumps(dict(tool.schema)), output, tool.version, tool.toolset


def _as_json(call: Any) -> bytes:
    if hasattr(call, "model_dump_json"):
        call = call.model_dump_json()
    if isinstance(call, bytes):
        return call
    return (call if isinstance(call, str) else json.dumps(call)).encode(errors="replace")
