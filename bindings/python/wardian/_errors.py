"""The package's exceptions."""

from ._outcome import Outcome


class Error(Exception):
    """The base of Wardian's exceptions. Raised as itself, it means that the host failed."""

    kind: str = "engine"
    """What went wrong, such as `session_expired`. `docs/library.md` lists the kinds."""


class ConfigError(Error, ValueError):
    """A policy or a setting cannot be used."""

    kind = "config"


class SessionError(Error):
    """A session is closed, is at a limit, or cannot be resumed or loaded as asked."""

    kind = "session_closed"


class FileError(Error):
    """A session's file cannot be written, read or removed as asked. Nothing has changed."""

    kind = "file_refused"


class MissingFileError(FileError, FileNotFoundError):
    """The session has no such file."""

    kind = "file_not_found"


class SandboxError(Error):
    """Code that was asked for a value did not give one. `outcome` says what it did."""

    kind = "no_value"

    def __init__(self, outcome: Outcome, row: int | None = None) -> None:
        super().__init__(outcome)
        self.outcome = outcome
        self.row = row
        """In a map, the index of the row."""

    def __str__(self) -> str:
        outcome = self.outcome
        if outcome.error:
            place = "" if self.row is None else f"row {self.row}: "
            return f"{place}{outcome.error.type}: {outcome.error.message}"
        if outcome.pending:
            return f"the call is suspended, and waits for {outcome.pending[0].name}()"
        return outcome.warnings[-1] if outcome.ok else f"the code exited with {outcome.exit_code}"
