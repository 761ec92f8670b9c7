"""Wardian as the sandbox of a deep agent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from .._errors import FileError, MissingFileError
from .._outcome import Outcome
from .._sandbox import Sandbox, Session
from . import _shells

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Backend"]


class Backend(BaseSandbox):
    """For `create_deep_agent(backend=...)`. The sandbox's policy needs a shell, as `unix` has.

    It has a session of its own until `close`, unless you give it one, such as a dispatcher's.
    """

    def __init__(self, source: Sandbox | Session | None = None, /) -> None:
        source = source or _shells.usual_sandbox()
        self.session = source if isinstance(source, Session) else source.session()

    @property
    def id(self) -> str:
        return self.session.id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return _response(self.session.shell(command, timeout=timeout or None))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return _response(await self.session.shell_async(command, timeout=timeout or None))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        if not path.startswith("/"):
            return FileUploadResponse(path, "invalid_path")
        try:
            self.session.write_file(path, content)
        except FileError as error:
            return FileUploadResponse(path, _code_of(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not path.startswith("/"):
            return FileDownloadResponse(path, error="invalid_path")
        try:
            return FileDownloadResponse(path, self.session.read_file(path))
        except FileError as error:
            return FileDownloadResponse(path, error=_code_of(error))

    def close(self) -> None:
        self.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _response(outcome: Outcome) -> ExecuteResponse:
    output = outcome.stdout + outcome.stderr + _shells.notes(outcome)
    return ExecuteResponse(output, _shells.exit_code(outcome), outcome.truncated)


def _code_of(error: FileError) -> str:
    """The framework's own word for it, or else the message, which says where to write."""
    if isinstance(error, MissingFileError):
        return "file_not_found"
    if str(error).endswith("it is a folder"):
        return "is_directory"
    return "permission_denied" if str(error).endswith("forbids it") else str(error)
