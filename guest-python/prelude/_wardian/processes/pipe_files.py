"""The files that read a child's output. They wait in Python, where a thread can pause."""

import io
import os
from collections.abc import Iterator
from typing import Any

from .. import scheduler
from ..pipes import can_read, wait_to_read


def _can_pause(file: Any) -> bool:
    return scheduler.current is not scheduler.main and os.get_blocking(file.fileno())


def _lines(file: Any) -> Iterator[Any]:
    while line := file.readline():
        yield line


class _Pipe(io.FileIO):
    is_probed = False

    def readinto(self, buffer: Any, /) -> Any:
        if self.is_probed and not can_read(self.fileno()):
            return None
        return super().readinto(buffer)


class BufferedReader(io.BufferedReader):
    raw: Any
    # The ends of lines that `read1` has given, as universal newlines count them.
    lines_given = 0
    _last_given = b""

    def _at_hand(self) -> bytes:
        self.raw.is_probed = True
        try:
            return self.peek()
        finally:
            self.raw.is_probed = False

    def await_bytes(self) -> bytes:
        """What can be read at once. It is empty only at the end."""
        if not (found := self._at_hand()):
            wait_to_read(self.fileno())
        return found or self.peek()

    def read(self, size: int | None = -1, /) -> bytes:
        if not _can_pause(self):
            return super().read(size)
        wanted, found = -1 if size is None else size, bytearray()
        while len(found) != wanted and (part := self.await_bytes()):
            found += super().read(len(part) if wanted < 0 else min(len(part), wanted - len(found)))
        return bytes(found)

    def read1(self, size: int = -1, /) -> bytes:
        if size and _can_pause(self):
            self.await_bytes()
        given = super().read1(size)
        pairs = (self._last_given + given).count(b"\r\n")
        self.lines_given += given.count(b"\n") + given.count(b"\r") - pairs
        self._last_given = given[-1:]
        return given

    def readline(self, size: int | None = -1, /) -> bytes:
        if not _can_pause(self):
            return super().readline(size)
        wanted, line = -1 if size is None else size, b""
        while len(line) != wanted and not line.endswith(b"\n") and (part := self.await_bytes()):
            line += super().readline(
                len(part) if wanted < 0 else min(len(part), wanted - len(line))
            )
        return line

    def __iter__(self) -> Any:
        return _lines(self) if _can_pause(self) else super().__iter__()


class TextIOWrapper(io.TextIOWrapper):
    buffer: Any
    _lines_taken = 0

    def read(self, size: int | None = -1, /) -> str:
        if (size is None or size < 0) and _can_pause(self):
            return "".join([line for line in _lines(self)])
        text = super().read(size)
        self._lines_taken += text.count("\n")
        return text

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        if _can_pause(self) and size < 0 and self._lines_taken >= self.buffer.lines_given:
            self.buffer.await_bytes()
        line = super().readline(size)
        self._lines_taken += line[-1:] == "\n"
        return line

    def __iter__(self) -> Any:
        return _lines(self) if _can_pause(self) else super().__iter__()


def open_pipe(fd: int, mode: str, buffering: int) -> Any:
    if mode != "rb" or buffering in (0, 1):
        return open(fd, mode, buffering)
    return BufferedReader(_Pipe(fd), buffering if buffering > 0 else io.DEFAULT_BUFFER_SIZE)


def as_text(binary: Any, **options: Any) -> Any:
    kind = TextIOWrapper if isinstance(binary, BufferedReader) else io.TextIOWrapper
    return kind(binary, **options)
