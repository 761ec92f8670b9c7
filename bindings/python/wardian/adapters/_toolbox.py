"""What the adapters share: the catalog, with a session that the model does not have to name."""

from __future__ import annotations

import json
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .._dispatcher import Dispatcher, Json
from .._sandbox import Sandbox

Context = TypeVar("Context")
Source = Sandbox | Dispatcher | None
Conversation = str | Callable[[Context], str | None] | None

_dispatchers: weakref.WeakKeyDictionary[Sandbox, Dispatcher] = weakref.WeakKeyDictionary()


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
        return Dispatcher(Sandbox())
    if not isinstance(source, Sandbox):
        raise TypeError(f"give a Sandbox or a Dispatcher, not a {type(source).__name__}")
    return _dispatchers.get(source) or _dispatchers.setdefault(source, Dispatcher(source))


def _result(answer: Json) -> Result:
    text, *images = answer["content"]
    return Result(text["text"], [Image(image["mimeType"], image["data"]) for image in images])


def chosen(conversation: Conversation[Context], context: Context) -> str | None:
    return conversation(context) if callable(conversation) else conversation


class Toolbox:
    def __init__(self, source: Source) -> None:
        self._dispatcher = _dispatcher_of(source)
        self._runs: dict[int, str] = {}

    def definitions(self, format: str) -> list[Json]:
        definitions: list[Json] = json.loads(self._dispatcher._native.definitions(format, True))
        return definitions

    def call(self, name: str, arguments: Any, conversation: str) -> Result:
        call = {"name": name, "arguments": arguments}
        return _result(self._dispatcher._dispatch(call, None, conversation))

    async def call_async(self, name: str, arguments: Any, conversation: str) -> Result:
        call = {"name": name, "arguments": arguments}
        [answer] = await self._dispatcher._dispatch_async([call], None, conversation)
        return _result(answer)

    def of_run(self, witness: object) -> str:
        """For a run that has no id: a conversation that ends with an object which only it has."""
        name = str(uuid.uuid4())
        found = self._runs.setdefault(id(witness), name)
        if found is name:
            weakref.finalize(witness, self._end_run, id(witness)).atexit = False
        return found

    def _end_run(self, key: int) -> None:
        if session := self._dispatcher.session(self._runs.pop(key)):
            session.close()
