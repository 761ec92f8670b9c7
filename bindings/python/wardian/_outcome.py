"""What a run did."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Opaque:
    """An object that could not leave the sandbox, as its type's name and its `repr`."""

    type_name: str
    repr: str


@dataclass(slots=True)
class Failure:
    """Why a run did not reach its end."""

    type: str
    message: str
    traceback: str
    line: int | None = None
    """Where it is in the caller's source. This and `column` count from 1."""
    column: int | None = None


@dataclass(slots=True)
class Artifact:
    """A file that a run made or changed. The guest chose its name and its content."""

    path: str
    size: int
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class FileInfo:
    """A file of a session. The guest may have chosen its name."""

    path: str
    size: int


@dataclass(frozen=True)
class Pending:
    """A call of a host function that waits for `Session.resume`. The guest chose its arguments."""

    id: str
    kind: Literal["call", "approval"]
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(slots=True)
class Usage:
    fuel: int
    peak_memory_bytes: int
    wall_us: int


@dataclass(slots=True)
class Outcome:
    """The fields are those of the JSON that `wardian batch` prints, with `result` lossless."""

    id: Any
    status: str
    result: Any
    result_repr: str | None
    stdout: str
    stderr: str
    truncated: bool
    exit_code: int | None
    warnings: list[str]
    rolled_back: bool
    isolation: str
    error: Failure | None
    files: list[Artifact]
    usage: Usage
    pending: list[Pending] = field(default_factory=list)
    """What the call waits for, if the status is `suspended`."""

    @property
    def ok(self) -> bool:
        """True for the status `ok` alone, so an early `exit(0)` never looks like passed tests."""
        return self.status == "ok"


@dataclass(slots=True)
class CaseReport:
    """What came of one case."""

    verdict: str
    """`accepted`, `wrong_answer`, or the status of a run that failed."""
    status: str
    exit_code: int | None
    fuel: int
    wall_us: int
    difference: str | None
    """For a wrong answer, where it first differs. It shows a part of what was expected."""
    error: Failure | None
    stdout: str = ""
    """The start of what it printed, and then of what its test did."""
    stderr: str = ""


@dataclass(slots=True)
class Report:
    """What came of `Sandbox.judge`."""

    passed: bool
    cases: list[CaseReport]
    """In the cases' order, up to the last that ran."""
    warnings: list[str]

    def __bool__(self) -> bool:
        """`if sandbox.judge(...)` must not pass everything."""
        return self.passed
