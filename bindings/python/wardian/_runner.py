"""What sandboxes and sessions share: the ways to run code."""

from __future__ import annotations

import asyncio
import codecs
import contextvars
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

from . import _native, _tasks
from ._functions import Approver, Calls, Function, current_nesting
from ._outcome import Outcome

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
Work = str | bytes | _native.Compiled | _native.GivenAnswers
Seconds = float | str | timedelta
Listener = Callable[[Literal["stdout", "stderr"], str], object]


class ResumeOptions(TypedDict, total=False):
    on_output: Listener | None
    """Hears output as it is written."""
    id: Any
    caller: str | None
    """Who is asking, for the audit record."""


class Options(ResumeOptions, total=False):
    inputs: Mapping[str, Any] | None
    """Global variables."""
    files: Mapping[str, str | bytes | os.PathLike[str]] | None
    """By name: text or bytes as the content, or a `Path` to copy."""
    mounts: Mapping[str, str | os.PathLike[str]] | None
    """By name: a file or folder below the policy's `mount_roots`, read-only."""
    stdin: str | bytes | None
    args: Sequence[str] | None
    seed: int | None
    clock: datetime | None
    """Stops the guest's clock at this time."""
    timeout: Seconds | None
    """This, `fuel` and `memory` can only tighten the sandbox's limits."""
    fuel: int | None
    memory: int | str | None
    result_format: Literal["exact", "plain", "none"] | None
    """`plain` gives what `json.dumps` takes, and `none` leaves the result in the sandbox."""


@dataclass
class Engine:
    """One sandbox's native handle, with what its runs need from Python."""

    native: _native.Sandbox
    functions: Mapping[str, Function]
    approver: Approver | None
    concurrency: int
    # By process, since a forked child has none of its parent's threads.
    _judges: dict[int, ThreadPoolExecutor] = field(default_factory=dict)

    def judge_on_a_thread(self, judging: Callable[[], T]) -> Future[T]:
        """A judge needs a thread, for its checker."""
        context = contextvars.copy_context()
        if current_nesting() is None:
            unstarted = ThreadPoolExecutor(self.concurrency, "wardian")
            return self._judges.setdefault(os.getpid(), unstarted).submit(context.run, judging)
        # The runs that wait for this one may hold all of those threads.
        own = ThreadPoolExecutor(1, "wardian")
        try:
            return own.submit(context.run, judging)
        finally:
            own.shutdown(wait=False)


class Runner:
    _engine: Engine
    _session: _native.Session | None = None

    def eval(self, code: str, /, **inputs: Any) -> Any:
        """Gives the code's result, or raises `SandboxError`."""
        return self._eval(code, inputs)

    def run(self, code: str | bytes, /, **options: Unpack[Options]) -> Outcome:
        """Gives what the code did, whatever that was."""
        outcome: Outcome = self._run(code, dict(options), value_only=False)
        return outcome

    async def eval_async(self, code: str, /, **inputs: Any) -> Any:
        """`eval`, on another thread. Cancelling it stops the guest."""
        return await self._run_async(code, {"inputs": inputs}, value_only=True)

    async def run_async(self, code: str | bytes, /, **options: Unpack[Options]) -> Outcome:
        """`run`, on another thread. Cancelling it stops the guest."""
        outcome: Outcome = await self._run_async(code, dict(options), value_only=False)
        return outcome

    def shell(self, command: str, /, **options: Unpack[Options]) -> Outcome:
        """Runs a bash command: in process if the policy has `unix`, and else in its microVM."""
        outcome: Outcome = self._run(command, {**options, "_shell": True}, value_only=False)
        return outcome

    async def shell_async(self, command: str, /, **options: Unpack[Options]) -> Outcome:
        """`shell`, on another thread. Cancelling it stops the command."""
        running = self._run_async(command, {**options, "_shell": True}, value_only=False)
        outcome: Outcome = await running
        return outcome

    def _eval(self, code: str | _native.Compiled, inputs: dict[str, Any]) -> Any:
        if self._engine.functions:
            return self._run(code, {"inputs": inputs}, value_only=True)
        return self._engine.native.run(code, inputs, None, self._session, True)

    def _run(self, code: Work, options: dict[str, Any], *, value_only: bool) -> Any:
        inputs, calls = self._prepare(options, None)
        try:
            return self._engine.native.run(code, inputs, options, self._session, value_only)
        finally:
            calls.end()

    async def _run_async(self, code: Work, options: dict[str, Any], *, value_only: bool) -> Any:
        with self._prepared_async(options) as inputs:
            request = code, inputs, options, self._session
            begin = functools.partial(self._engine.native.start, *request)
            started, ended = _tasks.start(begin, options["_cancel"])
            await asyncio.wrap_future(ended)
            return started.finish(value_only)

    @contextmanager
    def _prepared_async(self, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """As `_prepare`. It gives the inputs, and stops the guest when it is left."""
        cancel = options["_cancel"] = _native.Cancel()
        inputs, calls = self._prepare(options, asyncio.get_running_loop())
        try:
            yield inputs
        finally:
            cancel.cancel()
            calls.end()

    def _prepare(
        self, options: dict[str, Any], loop: asyncio.AbstractEventLoop | None
    ) -> tuple[dict[str, Any], Calls]:
        """Takes the inputs out of the options, and puts in a way to the host functions."""
        if listener := options.get("on_output"):
            options["on_output"] = _decoding(listener, loop)
        calls = options["_calls"] = Calls(self._engine.functions, self._engine.approver, loop)
        return dict(options.pop("inputs", None) or {}), calls


def _decoding(
    listener: Listener, loop: asyncio.AbstractEventLoop | None
) -> Callable[[Any, bytes], None]:
    decoders = {
        name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")
    }

    context = contextvars.copy_context()

    def hear(stream: Literal["stdout", "stderr"], chunk: bytes) -> None:
        if text := decoders[stream].decode(chunk):
            if loop:
                loop.call_soon_threadsafe(listener, stream, text, context=context)
            else:
                listener(stream, text)

    return hear
