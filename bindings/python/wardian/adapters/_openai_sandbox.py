"""Wardian as the sandbox of the OpenAI Agents SDK's `SandboxAgent`."""

from __future__ import annotations

import asyncio
import io
import secrets
import shlex
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from agents.sandbox import Manifest, errors
from agents.sandbox.session import BaseSandboxSession, SandboxSession, SandboxSessionState
from agents.sandbox.session.sandbox_client import BaseSandboxClient
from agents.sandbox.snapshot import resolve_snapshot
from agents.sandbox.types import ExecResult

from .._dispatcher import Dispatcher
from .._errors import FileError, MissingFileError
from .._sandbox import Sandbox, Session
from . import _shells
from ._toolbox import dispatcher_of


class _State(SandboxSessionState):
    type: Literal["wardian"] = "wardian"


def _scratch_file() -> str:
    return f"/tmp/.wardian-{secrets.token_hex(8)}"


class _Session(BaseSandboxSession):
    def __init__(self, state: SandboxSessionState, dispatcher: Dispatcher) -> None:
        self.state = state
        self._dispatcher = dispatcher
        # A state may come from a client, who must not name one of the application's sessions.
        self._name = f"wardian sandbox {state.session_id}"
        self._session: Session | None = dispatcher.session(self._name)
        self._set_start_state_preserved(self._session is not None)

    @property
    def session(self) -> Session:
        """One that has ended is not replaced in silence."""
        self._session = self._session or self._dispatcher.session(self._name, create=True)
        return self._session

    async def _prepare_backend_workspace(self) -> None:
        if self._session and self._session.closed:
            self._session = None
            self._set_start_state_preserved(False)
        await self._checked("mkdir", "-p", "--", self.state.manifest.root)

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None
    ) -> ExecResult:
        variables = await self.state.manifest.environment.resolve()
        settings = [f"{name}={value}" for name, value in variables.items()]
        line = shlex.join(
            ["env", "--", *settings, *map(str, command)] if settings else map(str, command)
        )
        # The SDK takes bytes, and an outcome has text.
        output, root = _scratch_file(), shlex.quote(self.state.manifest.root)
        script = f"(cd {root} 2>/dev/null; {line}) >{output}"
        outcome = await self.session.shell_async(script, timeout=timeout or None)
        if outcome.status == "timeout":
            raise errors.ExecTimeoutError(command=command, timeout_s=timeout)
        stdout = await asyncio.to_thread(self._take, output)
        stderr = outcome.stderr + _shells.notes(outcome)
        return ExecResult(
            stdout=stdout, stderr=stderr.encode(), exit_code=_shells.exit_code(outcome)
        )

    def _take(self, path: str) -> bytes:
        """A call that was rolled back has left nothing."""
        with suppress(MissingFileError):
            content = self.session.read_file(path)
            self.session.remove_file(path)
            return content
        return b""

    async def _checked(self, *command: str) -> bytes:
        result = await self._exec_internal(*command)
        if not result.ok():
            raise errors.ExecNonZeroError(result, command=command)
        return result.stdout

    async def read(self, path: Path, *, user: Any = None) -> io.IOBase:
        path = await self._validate_path_access(path)
        try:
            return io.BytesIO(await asyncio.to_thread(self.session.read_file, path.as_posix()))
        except MissingFileError as error:
            raise errors.WorkspaceReadNotFoundError(path=path, cause=error) from error
        except FileError as error:
            raise errors.WorkspaceArchiveReadError(path=path, cause=error) from error

    async def write(self, path: Path, data: io.IOBase, *, user: Any = None) -> None:
        await self._write(await self._validate_path_access(path, for_write=True), data)

    async def _write(self, path: Path, data: io.IOBase) -> None:
        try:
            await asyncio.to_thread(lambda: self.session.write_file(path.as_posix(), data.read()))
        except FileError as error:
            raise errors.WorkspaceArchiveWriteError(
                path=path, cause=error, message=str(error)
            ) from error

    async def running(self) -> bool:
        return bool(self._session and not self._session.closed)

    async def persist_workspace(self) -> io.IOBase:
        skipped = sorted(self._persist_workspace_skip_relpaths())
        excluded = [f"--exclude=./{path.as_posix()}" for path in skipped]
        return io.BytesIO(await self._checked("tar", "--no-wildcards", *excluded, "-cf", "-", "."))

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        archive = _scratch_file()
        await self._write(Path(archive), data)
        try:
            await self._checked("tar", "-xf", archive)
        finally:
            await asyncio.to_thread(self.session.remove_file, archive)

    def close(self) -> None:
        if self._session:
            self._session.close()


class SandboxClient(BaseSandboxClient[None]):
    """For `SandboxRunConfig(client=...)`. The sandbox's policy needs a shell, as `unix` has.

    With a `state` folder, a stored run finds its files again in another process.
    """

    backend_id = "wardian"
    supports_default_options = True

    def __init__(self, source: Sandbox | Dispatcher | None = None, /) -> None:
        self._dispatcher = dispatcher_of(source or _shells.usual_sandbox())

    async def create(
        self, *, snapshot: Any = None, manifest: Manifest | None = None, options: None = None
    ) -> SandboxSession:
        session_id = uuid.uuid4()
        manifest = manifest or Manifest()
        self._validate_manifest_for_create(manifest)
        snapshot = resolve_snapshot(snapshot, str(session_id))
        return await self.resume(
            _State(session_id=session_id, manifest=manifest, snapshot=snapshot)
        )

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        return self._wrap_session(_Session(state, self._dispatcher))

    async def delete(self, session: SandboxSession) -> SandboxSession:
        if not isinstance(session._inner, _Session):
            raise TypeError("that session is not one of Wardian's")
        await asyncio.to_thread(session._inner.close)
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, _State)
