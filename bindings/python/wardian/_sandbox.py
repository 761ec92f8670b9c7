"""Sandboxes, compiled code and sessions."""

from __future__ import annotations

import asyncio
import inspect
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from . import _native
from ._functions import Approver, Function, for_the_guest, listed
from ._judge import Case, JudgeOptions, judge
from ._map import batches, rows_of
from ._outcome import FileInfo, Outcome, Pending, Report
from ._runner import Engine, Options, ResumeOptions, Runner, Seconds
from ._upstream import Upstream, resolve

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Audit = str | os.PathLike[str] | Callable[[dict[str, Any]], object] | None


class Sandbox(Runner):
    """Runs code under one policy, each time in a fresh instance. Threads may share it.

    `policy` is a shipped policy's name or a file. `timeout`, `fuel`, `memory` and `output` override
    its limits.
    `functions` may be sync or async. `audit` is a file, or a callable that takes each record.
    `state` is a folder in which a `Dispatcher`'s sessions outlive the process. It also keeps each
    guest once, for sessions that are saved without theirs.
    `upstream` is an `Upstream`, or just its file: MCP servers whose tools the code may call.
    The first sandbox on a machine takes some seconds to make. It pickles as its configuration.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] = "default",
        *,
        timeout: Seconds | None = None,
        fuel: int | None = None,
        memory: int | str | None = None,
        output: int | str | None = None,
        functions: Mapping[str, Callable[..., Any] | Function] | None = None,
        approve: Approver | None = None,
        audit: Audit = None,
        concurrency: int = 64,
        warm_microvms: int = 0,
        state: str | os.PathLike[str] | None = None,
        upstream: Upstream | str | os.PathLike[str] | None = None,
    ) -> None:
        wrapped = {name: _as_function(name, each) for name, each in (functions or {}).items()}
        if audit is not None and not callable(audit):
            audit = os.path.abspath(audit)
        resolved = _native.resolve_policy(policy, timeout, fuel, memory, output)
        folder = None if state is None else os.path.abspath(state)
        servers = None if upstream is None else resolve(upstream)
        counts = concurrency, warm_microvms
        self.__setstate__((resolved, wrapped, approve, audit, *counts, folder, servers))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._configuration

    def __setstate__(self, configuration: tuple[Any, ...]) -> None:
        self._configuration = configuration
        policy, functions, approve, audit, concurrency, warm, state, servers = configuration
        entries = [listed(name, each) for name, each in functions.items()]
        sink = (lambda line: audit(json.loads(line))) if callable(audit) else audit
        counts = concurrency, warm
        is_async = None if approve is None else inspect.iscoroutinefunction(approve)
        native = _native.Sandbox(policy, entries, is_async, sink, counts, state, servers)
        self._engine = Engine(native, functions, approve, concurrency)

    def compile(self, code: str, /) -> Compiled:
        """Parses and checks code once, or raises `SandboxError`."""
        return Compiled(self, code)

    def judge(
        self, code: str | bytes, cases: Iterable[Case], /, **options: Unpack[JudgeOptions]
    ) -> Report:
        """Runs each case in a fresh instance, and compares here.

        A case is like `{"stdin": "1 2", "stdout": "3"}`, or like
        `{"call": "add", "args": [1, 2], "result": 3}`. What it expects never enters the sandbox.
        """
        given = dict(options)
        inputs, calls = self._prepare(given, None)
        try:
            return judge(self._engine.native, code, cases, inputs, given)
        finally:
            calls.end()

    async def judge_async(
        self, code: str | bytes, cases: Iterable[Case], /, **options: Unpack[JudgeOptions]
    ) -> Report:
        """`judge`, on another thread, where its checker runs too. Cancelling it stops the guest."""
        given = dict(options)
        with self._prepared_async(given) as inputs:
            judging = partial(judge, self._engine.native, code, cases, inputs, given)
            return await asyncio.wrap_future(self._engine.judge_on_a_thread(judging))

    def session(self) -> Session:
        """Starts a session. Use it in a `with`, or close it."""
        return Session(self._engine, self._engine.native.session())

    def load(self, blob: bytes | bytearray | memoryview, /) -> Session:
        """Opens a saved session as a new one, with this sandbox's policy and functions."""
        if not isinstance(blob, bytes):
            blob = memoryview(blob).tobytes()
        return Session(self._engine, self._engine.native.load(blob))


def _as_function(name: str, given: Callable[..., Any] | Function) -> Function:
    function = given if isinstance(given, Function) else Function(given)
    if function.external and function.body is not None:
        raise TypeError(f"the function {name!r} is external, and so cannot have a body")
    if not (function.external or callable(function.body)):
        raise TypeError(
            f"the function {name!r} is a {type(function.body).__name__}, not a callable"
        )
    return function


class Compiled:
    """Code from `Sandbox.compile`. Each call still gets a fresh instance."""

    def __init__(self, sandbox: Sandbox, code: str) -> None:
        self._sandbox = sandbox
        self._code = code
        self._native = sandbox._engine.native.compile(code)

    def __call__(self, /, **inputs: Any) -> Any:
        """As `Sandbox.eval`."""
        return self._sandbox._eval(self._native, inputs)

    def run(self, /, **options: Unpack[Options]) -> Outcome:
        outcome: Outcome = self._sandbox._run(self._native, dict(options), value_only=False)
        return outcome

    async def run_async(self, /, **options: Unpack[Options]) -> Outcome:
        running = self._sandbox._run_async(self._native, dict(options), value_only=False)
        outcome: Outcome = await running
        return outcome

    @property
    def free_names(self) -> list[str]:
        """The names that it reads, and that neither Python nor the sandbox defines."""
        return self._native.free_names()

    def map(
        self, rows: Iterable[Any], /, *, return_errors: bool = False, **options: Unpack[Options]
    ) -> list[Any]:
        """Gives the result for each row, from one fresh instance. `rows` are dicts, or a DataFrame.

        Each row has its own variables and limits, but rows share modules. The first that fails
        raises `SandboxError`, or with `return_errors` each such row gives its `Failure`.
        """
        batched = self._batches(rows_of(rows), dict(options), return_errors, is_lazy=False)
        results: list[Any] = next(batched, [])
        results.extend(chain.from_iterable(batched))
        return results

    def imap(
        self, rows: Iterable[Any], /, *, return_errors: bool = False, **options: Unpack[Options]
    ) -> Iterator[Any]:
        """`map`, lazily and in constant memory. Every few thousand rows get a fresh instance."""
        batched = self._batches(rows_of(rows), dict(options), return_errors, is_lazy=True)
        return (result for batch in batched for result in batch)

    def _batches(
        self, rows: Iterator[Any], options: dict[str, Any], return_errors: bool, *, is_lazy: bool
    ) -> Iterator[list[Any]]:
        if options.get("result_format"):
            raise TypeError("result_format: a map has no such option")
        inputs, calls = self._sandbox._prepare(options, None)
        try:
            request = self._sandbox._engine.native, self._native, inputs, options
            yield from batches(
                _native.Mapper(*request, is_lazy, not return_errors), rows, return_errors
            )
        finally:
            calls.end()

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._sandbox, self._code)


class Session(Runner):
    """Variables, imports and files that last from one call to the next.

    A call that hits a limit, crashes or is cancelled is rolled back, files included.
    """

    _session: _native.Session

    def __init__(self, engine: Engine, session: _native.Session) -> None:
        self._engine = engine
        self._session = session

    @property
    def id(self) -> str:
        """Names the session in audit records."""
        return self._session.id()

    @property
    def closed(self) -> bool:
        return not self._session.is_open()

    def write_file(self, name: str, content: str | bytes | os.PathLike[str]) -> None:
        """Takes text or bytes, or a `Path` to copy in constant memory. No code runs.

        Like the other methods for files, it waits for the calls that came before it.
        """
        if isinstance(content, os.PathLike):
            self._session.import_file(name, content)
        elif isinstance(content, str):
            self._session.write_file(name, content.encode())
        else:
            is_bytes = isinstance(content, bytes)
            self._session.write_file(name, content if is_bytes else memoryview(content).tobytes())

    def read_file(self, name: str) -> bytes:
        return self._session.read_file(name)

    def export_file(self, name: str, target: str | os.PathLike[str]) -> None:
        """Copies a file to a path of the host, in constant memory."""
        self._session.export_file(name, target)

    def list_files(self, folder: str = ".") -> list[FileInfo]:
        """The files in a folder and below it, by path."""
        return [FileInfo(*file) for file in self._session.list_files(folder)]

    def remove_file(self, name: str) -> None:
        self._session.remove_file(name)

    def checkpoint(self) -> _native.Checkpoint:
        """Captures the interpreter's memory and the files."""
        return self._session.checkpoint()

    def restore(self, checkpoint: _native.Checkpoint, /) -> None:
        self._session.restore(checkpoint)

    def fork(self) -> Session:
        """An independent copy, with other random numbers unless they were seeded."""
        return Session(self._engine, self._session.fork())

    def save(self, *, include_guest: bool = True) -> bytes:
        """For `Sandbox.load`, in any later release. Without the guest, it needs `state`."""
        return self._session.save(include_guest)

    @property
    def pending(self) -> list[Pending]:
        """What its suspended call waits for, if it has one."""
        return self._session.pending()

    def resume(self, answers: Mapping[str, Any], /, **options: Unpack[ResumeOptions]) -> Outcome:
        """Lets the suspended call go on as far as it can.

        By each pending call's id, give a value, an exception to raise there, or for an approval
        `True` or `False`. An id that is not pending raises `SessionError`, and changes nothing.
        """
        outcome: Outcome = self._run(
            self._answers(answers, options), dict(options), value_only=False
        )
        return outcome

    async def resume_async(
        self, answers: Mapping[str, Any], /, **options: Unpack[ResumeOptions]
    ) -> Outcome:
        """`resume`, on another thread. Cancelling it stops the guest."""
        running = self._run_async(self._answers(answers, options), dict(options), value_only=False)
        outcome: Outcome = await running
        return outcome

    def _answers(self, answers: Mapping[str, Any], options: ResumeOptions) -> _native.GivenAnswers:
        if unknown := set(options) - set(ResumeOptions.__annotations__):
            raise TypeError(f"{unknown.pop()}: a call that is resumed has no such option")
        pending = [] if self.closed else self.pending
        approvals = {call.id for call in pending if call.kind == "approval"}

        def kind_and_value(call_id: str, answer: Any) -> tuple[str, object]:
            if isinstance(answer, type) and issubclass(answer, BaseException):
                answer = answer()
            if isinstance(answer, BaseException):
                return "error", for_the_guest(answer)
            is_approval = call_id in approvals and isinstance(answer, bool)
            return "approval" if is_approval else "value", answer

        given = [(key, *kind_and_value(key, answer)) for key, answer in answers.items()]
        return _native.GivenAnswers(given)

    def cancel(self) -> bool:
        """Undoes the suspended call, and says whether there was one."""
        return self._session.cancel()

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()
