"""What the adapters share: the catalog, with a session that the model does not have to name."""

from __future__ import annotations

import functools
import hashlib
import json
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .._dispatcher import Answer, Dispatcher, Json, Turn
from .._outcome import Artifact
from .._sandbox import Sandbox

Context = TypeVar("Context")
Source = Sandbox | Dispatcher | None
Id = str | int | uuid.UUID | None
Conversation = Id | Callable[[Context], Id]

_ASKED = "asked-"
_dispatchers: weakref.WeakKeyDictionary[Sandbox, Dispatcher] = weakref.WeakKeyDictionary()
_default_sandbox = functools.cache(Sandbox)


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str


@dataclass(frozen=True)
class Result:
    text: str
    images: list[Image]
    files: list[Artifact]
    approvals: list[Json]
    """What the call is suspended for, each with its `id`, `name`, `args` and `kwargs`."""


def dispatcher_of(source: Source) -> Dispatcher:
    if isinstance(source, Dispatcher):
        return source
    if source is None:
        source = _default_sandbox()
    if not isinstance(source, Sandbox):
        raise TypeError(f"give a Sandbox or a Dispatcher, not a {type(source).__name__}")
    return _dispatchers.get(source) or _dispatchers.setdefault(source, Dispatcher(source))


def as_name(given: object) -> str | None:
    """Any other object's text may be only its address, which another user's can have next."""
    if not isinstance(given, Id):
        raise TypeError(
            f"a conversation's id must be a str, an int or a UUID, not a {type(given).__name__}"
        )
    return None if given is None else str(given) or None


def chosen(conversation: Conversation[Context], context: Context) -> str | None:
    return as_name(conversation(context) if callable(conversation) else conversation)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:16]


class Toolbox:
    def __init__(self, source: Source) -> None:
        self._dispatcher = dispatcher_of(source)

    def definitions(self, format: str) -> list[Json]:
        definitions: list[Json] = json.loads(self._dispatcher._native.definitions(format, True))
        return definitions

    def call(self, name: str, arguments: Any, conversation: Turn) -> Result:
        call = {"name": name, "arguments": arguments}
        return self._result(self._dispatcher._dispatch(call, None, conversation), conversation)

    async def call_async(self, name: str, arguments: Any, conversation: Turn) -> Result:
        call = {"name": name, "arguments": arguments}
        [answer] = await self._dispatcher._dispatch_async([call], None, conversation)
        return self._result(answer, conversation)

    def _result(self, answer: Answer, turn: Turn) -> Result:
        text, *blocks = answer.result["content"]
        images = [Image(block["mimeType"], block["data"]) for block in blocks]
        is_suspended = answer.result.get("structuredContent", {}).get("status") == "suspended"
        return Result(
            text["text"], images, answer.files, self.approvals(turn) if is_suspended else []
        )

    @property
    def may_wait(self) -> bool:
        """Only an approver can leave an answer to a person."""
        return self._dispatcher._engine.approver is not None

    def asking(self, turn: Turn, step: object, call: object) -> Turn:
        """For a call that the framework can hold for an approval. `step` is the model's reply.

        A call of an earlier step that still waits has been refused or given up, and is undone.
        """
        prefix = f"{_ASKED}{_digest(turn.name, step)}-"
        own = _digest(turn.name, call)
        for name in filter(None, (turn.name, turn.earlier)):
            waiting = self._suspended_call(name)
            if waiting.endswith(own):
                return turn._replace(name_if_suspended=waiting)
            if waiting.startswith(_ASKED) and not waiting.startswith(prefix):
                self._cancel(name)
        return turn._replace(name_if_suspended=prefix + own)

    def approvals(self, turn: Turn) -> list[Json]:
        """What this very call waits for, if that is only approvals."""
        session = self._dispatcher.session(turn.name)
        if not session or self._suspended_call(turn.name) != turn.name_if_suspended:
            return []
        pending = session.pending
        if any(call.kind != "approval" for call in pending):
            return []
        return [
            {"id": it.id, "name": it.name, "args": list(it.args), "kwargs": it.kwargs}
            for it in pending
        ]

    def deciding(self, turn: Turn, is_approved: bool) -> Turn:
        """If the call no longer waits, it starts again, and so asks again."""
        return turn._replace(approvals={it["id"]: is_approved for it in self.approvals(turn)})

    def _suspended_call(self, name: str) -> str:
        session = self._dispatcher.session(name)
        return (session and session._session.suspended_call()) or ""

    def _cancel(self, name: str) -> None:
        if session := self._dispatcher.session(name):
            session.cancel()

    def close(self, conversation: str) -> None:
        if session := self._dispatcher.session(conversation):
            session.close()
