"""The solution's side of a case whose test is code. It never sees that code."""

import asyncio
import builtins
import io
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from _wardian_native import exchange

from . import messages
from .messages import Message
from .peer import Peer
from .shared import Shared

_REPLACEABLE = {"stdout": sys, "stderr": sys, "stdin": sys, "input": builtins, "print": builtins}


class _Forwarded(io.TextIOBase):
    def __init__(self, use: Callable[[str, Any], Any]) -> None:
        self._use = use

    def write(self, text: str) -> Any:
        return self._use("write", text)

    def read(self, size: int | None = -1) -> Any:
        return self._use("read", size)

    def readline(self, size: int | None = -1) -> Any:
        return self._use("readline", size)


class _Solution(Peer):
    def __init__(self) -> None:
        super().__init__(Shared(first_number=1))
        self._own = {name: getattr(owner, name) for name, owner in _REPLACEABLE.items()}
        self._loop: asyncio.AbstractEventLoop | None = None

    def serve(self, request: Message) -> Any:
        match request.as_pattern():
            case ("module",):
                return sys.modules["__main__"]
            case "variable", name:
                return getattr(sys.modules["__main__"], name)
            case "await", number:
                self._loop = self._loop or asyncio.new_event_loop()
                return self._loop.run_until_complete(self._lent[number])
            case "replace", name, function:
                is_a_stream = function is not None and _REPLACEABLE[name] is sys
                new = _Forwarded(function) if is_a_stream else function
                return setattr(_REPLACEABLE[name], name, self._own[name] if new is None else new)
        return super().serve(request)


def serve_the_test() -> NoReturn:
    """The host ends this instance when the test has ended."""
    solution, answer = _Solution(), b""
    while True:
        answer = solution.answer(messages.parse(exchange(answer)))
