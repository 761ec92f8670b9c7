from collections.abc import Callable
from os import PathLike
from typing import Any, final

from typing_extensions import Self

__all__ = [
    "Cancel",
    "Checkpoint",
    "Compiled",
    "Dispatcher",
    "Nesting",
    "Sandbox",
    "Session",
    "Started",
    "StartedRun",
    "main",
    "resolve_policy",
]

def main(args: list[str]) -> int: ...
def resolve_policy(
    name_or_path: str | PathLike[str], timeout: object, fuel: int | None, memory: object
) -> tuple[str, str]: ...

@final
class Cancel:
    def __new__(cls) -> Self: ...
    def cancel(self) -> None: ...

@final
class Checkpoint: ...

@final
class Compiled: ...

@final
class Nesting: ...

@final
class Sandbox:
    def __new__(
        cls,
        policy: tuple[str, str],
        functions: list[tuple[str, str, bool]],
        has_approver: bool,
        audit: str | PathLike[str] | Callable[[str], object] | None,
        concurrency: int,
        warm_microvms: int,
    ) -> Self: ...
    def run(
        self,
        code: str | bytes | Compiled,
        inputs: dict[str, Any] | None,
        options: dict[str, Any] | None,
        session: Session | None,
        value_only: bool,
    ) -> Any: ...
    def start(
        self,
        code: str | bytes | Compiled,
        inputs: dict[str, Any] | None,
        options: dict[str, Any] | None,
        session: Session | None,
    ) -> StartedRun: ...
    def compile(self, code: str) -> Compiled: ...
    def session(self) -> Session: ...

@final
class Session:
    def id(self) -> str: ...
    def is_open(self) -> bool: ...
    def checkpoint(self) -> Checkpoint: ...
    def restore(self, checkpoint: Checkpoint) -> None: ...
    def fork(self) -> Session: ...
    def close(self) -> None: ...

@final
class Dispatcher:
    def __new__(
        cls, sandbox: Sandbox, tools: list[tuple[tuple[str, str, bool], str, str | None, str, str]]
    ) -> Self: ...
    def definitions(self, format: str) -> str: ...
    def start(self, call: bytes, caller: str | None, calls: object, cancel: Cancel) -> Started: ...

@final
class Started:
    def finish(self) -> str: ...

@final
class StartedRun:
    def finish(self, value_only: bool) -> Any: ...
def register_guests(folder: str) -> None: ...
