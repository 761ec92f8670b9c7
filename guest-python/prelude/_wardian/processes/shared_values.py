"""`Value` and `Array`. Processes cannot share memory, so each of these is a file with no name."""

import ctypes
import operator
import os
import struct
import tempfile
from collections.abc import Iterable, Iterator
from multiprocessing import reduction
from multiprocessing.context import assert_spawning
from typing import Any, NoReturn

NO_BUFFER = (
    "processes cannot share memory here, so a shared value has no buffer; read and write it "
    "by index or by slice"
)


class SharedBytes:
    def __init__(self, size: int) -> None:
        self._fd, path = tempfile.mkstemp()
        os.unlink(path)
        os.ftruncate(self._fd, size)

    def read(self, start: int, count: int) -> bytes:
        return os.pread(self._fd, count, start)

    def write(self, start: int, content: bytes) -> None:
        os.pwrite(self._fd, content, start)

    def __getstate__(self) -> object:
        assert_spawning(self)
        return reduction.DupFd(self._fd)

    def __setstate__(self, state: Any) -> None:
        self._fd = state.detach()

    def __del__(self, close: Any = os.close) -> None:
        if "_fd" in vars(self):
            close(self._fd)


class _Items:
    def __init__(self, kind: Any, length: int) -> None:
        if not hasattr(kind, "_type_"):
            raise TypeError("only numbers and characters can be shared here")
        self._type_, self._length_ = kind, length
        self._size = ctypes.sizeof(kind)
        self._bytes = SharedBytes(length * self._size)

    def _read(self, first: int, count: int) -> list[Any]:
        content = self._bytes.read(first * self._size, count * self._size)
        if self._type_ is ctypes.c_wchar:
            return list(content.decode("utf-32-le", "surrogatepass"))
        return list(struct.unpack(f"{count}{self._type_._type_}", content))

    def _write(self, first: int, items: Iterable[Any]) -> None:
        values = [self._type_(getattr(item, "value", item)).value for item in items]
        if self._type_ is ctypes.c_wchar:
            content = "".join(values).encode("utf-32-le", "surrogatepass")
        else:
            content = struct.pack(f"{len(values)}{self._type_._type_}", *values)
        self._bytes.write(first * self._size, content)

    def __buffer__(self, flags: int) -> NoReturn:
        raise BufferError(NO_BUFFER)


class SharedValue(_Items):
    def __init__(self, kind: Any, *initial: Any) -> None:
        super().__init__(kind, 1)
        self._write(0, initial[:1])

    @property
    def value(self) -> Any:
        return self._read(0, 1)[0]

    @value.setter
    def value(self, value: Any) -> None:
        self._write(0, [value])

    def __repr__(self) -> str:
        return repr(self._type_(self.value))


class SharedArray(_Items):
    def __len__(self) -> int:
        return self._length_

    def __iter__(self) -> Iterator[Any]:
        return iter(self._read(0, self._length_))

    def _place(self, index: Any) -> int:
        if not -self._length_ <= operator.index(index) < self._length_:
            raise IndexError("invalid index")
        return operator.index(index) % self._length_

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._read(self._place(index), 1)[0]
        places = range(self._length_)[index]
        first, last = sorted((places[0], places[-1])) if places else (0, -1)
        items = self._read(first, last + 1 - first)[:: places.step]
        if self._type_ is ctypes.c_char:
            return b"".join(items)
        return "".join(items) if self._type_ is ctypes.c_wchar else items

    def __setitem__(self, index: Any, given: Any) -> None:
        if not isinstance(index, slice):
            self._write(self._place(index), [given])
            return
        places = range(self._length_)[index]
        if len(given) != len(places):
            raise ValueError("Can only assign sequence of same size")
        if places.step == 1:
            self._write(places.start, given)
            return
        for place, item in zip(places, given, strict=True):
            self._write(place, [item])


class SharedText(SharedArray):
    """An array of `c_char` or `c_wchar`."""

    def _end(self) -> Any:
        return b"\0" if self._type_ is ctypes.c_char else "\0"

    @property
    def raw(self) -> Any:
        return self[:]

    @raw.setter
    def raw(self, text: Any) -> None:
        if len(text) > self._length_:
            raise ValueError("string too long")
        self._write(0, text)

    @property
    def value(self) -> Any:
        return self[:].partition(self._end())[0]

    @value.setter
    def value(self, text: Any) -> None:
        self.raw = text + self._end() if len(text) < self._length_ else text


def new_array(kind: Any, size_or_items: Any) -> SharedArray:
    maker = SharedText if kind in (ctypes.c_char, ctypes.c_wchar) else SharedArray
    if isinstance(size_or_items, int):
        return maker(kind, size_or_items)
    array = maker(kind, len(size_or_items))
    array[:] = size_or_items
    return array
