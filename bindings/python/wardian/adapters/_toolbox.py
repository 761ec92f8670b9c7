"""What the adapters share: the catalog, with a session that the model does not have to name."""

from __future__ import annotations

import functools
import json
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .._dispatcher import Dispatcher, Json, Turn
from .._sandbox import Sandbox

Context = TypeVar("Context")
Source = Sandbox | Dispatcher | None
Id = str | int | uuid.UUID | None
Conversation = Id | Callable[[Context], Id]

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


def _dispatcher_of(source: Source) -> Dispatcher:
    if isinstance(source, Dispatcher):
        return source
    if source is None:
        source = _default_sandbox()
    if not isinstance(source, Sandbox):
        raise TypeError(f"give a Sandbox or a Dispatcher, not a {type(source).__name__}")
    return _dispatchers.get(source) or _dispatchers.setdefault(source, Dispatcher(source))


def _result(answer: Json) -> Result:
    text, *images = answer["content"]
    return Result(text["text"], [Image(image["mimeType"], image["data"]) for image in images])


def as_name(given: object) -> str | None:
    """Any other object's text may be only its address, which another user's can have next."""
    if not isinstance(given, Id):
        raise TypeError(
            f"a conversation's id must be a str, an int or a UUID, not a {type(given).__name__}"
        )
    return None if given is None else str(given) or None


def chosen(conversation: Conversation[Context], context: Context) -> str | None:
    return as_name(conversation(context) if callable(conversation) else conversation)


class Toolbox:
    def __init__(self, source: Source) -> None:
        self._dispatcher = _dispatcher_of(source)

    def definitions(self, format: str) -> list[Json]:
        definitions: list[Json] = json.loads(self._dispatcher._native.definitions(format, True))
        return definitions

    def call(self, name: str, arguments: Any, conversation: Turn) -> Result:
        call = {"name": name, "arguments": arguments}
        return _result(self._dispatcher._dispatch(call, None, conversation))

    async def call_async(self, name: str, arguments: Any, conversation: Turn) -> Result:
        call = {"name": name, "arguments": arguments}
        [answer] = await self._dispatcher._dispatch_async([call], None, conversation)
        return _result(answer)

    def close(self, conversation: str) -> None:
        if session := self._dispatcher.session(conversation):
            session.close()
