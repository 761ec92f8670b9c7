from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from typing import Any, final

from typing_extensions import Self

from ._dispatcher import _Given
from ._functions import Listed
from ._outcome import CaseReport, Outcome, Pending

__all__ = [
    "Cancel",
    "Checkpoint",
    "Compiled",
    "Dispatcher",
    "GivenAnswers",
    "Mapper",
    "Nesting",
    "Sandbox",
    "Session",
    "Started",
    "StartedRun",
    "finish_messages",
    "judge",
    "main",
    "option_names",
    "register_guests",
    "register_shipped",
    "resolve_policy",
]

def finish_messages() -> None: ...
def judge(
    sandbox: Sandbox,
    code: str | bytes,
    request: tuple[dict[str, Any], dict[str, Any]],
    cases: Sequence[object],
    settings: tuple[bool, float, bool, bool],
    checker: Callable[[int, Outcome], str | None] | None,
) -> tuple[bool, list[CaseReport], list[str]]: ...
def main(args: list[str]) -> int: ...
def register_shipped(package: str, library: str) -> None: ...
def option_names() -> list[str]: ...
def register_guests(folder: str) -> None: ...
def resolve_policy(
    name_or_path: str | PathLike[str],
    timeout: object,
    fuel: int | None,
    memory: object,
    output: object,
) -> tuple[str, str]: ...

@final
class Cancel:
    def __new__(cls) -> Self: ...
    def cancel(self) -> None: ...

@final
class Checkpoint: ...

@final
class Compiled:
    def free_names(self) -> list[str]: ...

@final
class Mapper:
    def __new__(
        cls,
        sandbox: Sandbox,
        code: Compiled,
        inputs: dict[str, Any],
        options: dict[str, Any],
        is_lazy: bool,
        stops_at_failure: bool,
    ) -> Self: ...
    def fill(self, rows: Iterator[Any]) -> bool: ...
    def has_rows(self) -> bool: ...
    def run(self) -> tuple[list[Any], list[int]]: ...

@final
class Nesting: ...

@final
class GivenAnswers:
    def __new__(cls, given: list[tuple[str, str, object]]) -> Self: ...

@final
class Sandbox:
    def __new__(
        cls,
        policy: tuple[str, str],
        functions: list[Listed],
        approver_is_async: bool | None,
        audit: str | PathLike[str] | Callable[[str], object] | None,
        counts: tuple[int, int],
        state: str | None,
        upstream: tuple[bool, str, list[str], list[str]] | None,
    ) -> Self: ...
    def run(
        self,
        code: str | bytes | Compiled | GivenAnswers,
        inputs: dict[str, Any] | None,
        options: dict[str, Any] | None,
        session: Session | None,
        value_only: bool,
    ) -> Any: ...
    def start(
        self,
        code: str | bytes | Compiled | GivenAnswers,
        inputs: dict[str, Any] | None,
        options: dict[str, Any] | None,
        session: Session | None,
        on_end: Callable[[], None],
    ) -> StartedRun: ...
    def compile(self, code: str) -> Compiled: ...
    def session(self) -> Session: ...
    def load(self, blob: bytes) -> Session: ...

@final
class Session:
    def id(self) -> str: ...
    def is_open(self) -> bool: ...
    def checkpoint(self) -> Checkpoint: ...
    def restore(self, checkpoint: Checkpoint) -> None: ...
    def fork(self) -> Session: ...
    def save(self, include_guest: bool) -> bytes: ...
    def pending(self) -> list[Pending]: ...
    def cancel(self) -> bool: ...
    def close(self) -> None: ...

@final
class Dispatcher:
    def __new__(
        cls, sandbox: Sandbox, tools: list[tuple[Listed, str, str | None, str, str]]
    ) -> Self: ...
    def definitions(self, format: str, in_conversation: bool) -> str: ...
    def session(self, caller: str | None, name: str) -> Session | None: ...
    def dispatch(self, call: _Given) -> str: ...
    def start(self, call: _Given, on_end: Callable[[], None]) -> Started: ...

@final
class Started:
    def finish(self) -> str: ...

@final
class StartedRun:
    def finish(self, value_only: bool) -> Any: ...
