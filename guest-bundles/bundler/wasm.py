"""Reads and writes the sections of WebAssembly's modules, and the symbols of its objects.

An object's format is that of WebAssembly's tool conventions, under "Linking".
"""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

HEADER_BYTES = 8
CONSTRUCTORS, COMDATS, SYMBOLS = 6, 7, 8
FUNCTION, DATA, SECTION, TAG = 0, 1, 3, 4
WEAK, LOCAL, UNDEFINED, EXPORTED, EXPLICIT_NAME = 0x1, 0x2, 0x10, 0x20, 0x40

_CUSTOM_SECTION, _TYPES, _IMPORTS, _FUNCTIONS, _TABLES, _ELEMENTS = 0, 1, 2, 3, 4, 9
# For each kind of import, how many numbers describe it. No object gives a maximum size.
_IMPORT_NUMBERS = (1, 3, 2, 2, 2)


class Reader(io.BytesIO):
    def number(self) -> int:
        value = shift = 0
        while (byte := self.read(1)[0]) >= 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift

    def sized(self) -> bytes:
        return self.read(self.number())

    def sections(self) -> list[tuple[int, bytes]]:
        return [(kind[0], self.sized()) for kind in iter(lambda: self.read(1), b"")]


def number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)


def sized(data: bytes) -> bytes:
    return number(len(data)) + data


def _joined(sections: Iterable[tuple[int, bytes]]) -> bytes:
    return b"".join(bytes([kind]) + sized(body) for kind, body in sections)


class Signature(NamedTuple):
    """Each byte is a type."""

    parameters: bytes
    results: bytes


class Module:
    def __init__(self, wasm: bytes) -> None:
        self.header, self.sections = wasm[:HEADER_BYTES], Reader(wasm[HEADER_BYTES:]).sections()
        types, imports, defined = map(self._section, (_TYPES, _IMPORTS, _FUNCTIONS))
        known = [
            (types.read(1), Signature(types.sized(), types.sized()))[1]
            for _ in range(types.number())
        ]
        self.imported_functions: list[str] = []
        self.signatures: list[Signature] = []
        for _ in range(imports.number()):
            _owner, name, kind = imports.sized(), imports.sized(), imports.number()
            first, *_ = [imports.number() for _ in range(_IMPORT_NUMBERS[kind])]
            if kind == FUNCTION:
                self.imported_functions.append(name.decode())
                self.signatures.append(known[first])
        self.signatures += [known[defined.number()] for _ in range(defined.number())]

    def _section(self, kind: int) -> Reader:
        return Reader(dict(self.sections).get(kind, b"\0"))

    def table_elements(self) -> int:
        table = self._section(_TABLES)
        _count, _type, _has_maximum, least = (table.number() for _ in range(4))
        return least

    def signatures_by_pointer(self) -> dict[int, Signature]:
        # A linked module has one segment of elements, which starts at 1.
        (elements := self._section(_ELEMENTS)).read(5)
        return {1 + at: self.signatures[elements.number()] for at in range(elements.number())}


@dataclass
class Symbol:
    kind: int
    flags: int
    index: int | None
    name: str | None
    """An undefined one may leave this to its import."""
    place: bytes

    @classmethod
    def read(cls, reader: Reader) -> Symbol:
        kind, flags = reader.number(), reader.number()
        is_defined = not flags & UNDEFINED
        index = None if kind == DATA else reader.number()
        has_name = kind == DATA or (kind != SECTION and (is_defined or flags & EXPLICIT_NAME))
        name = reader.sized().decode() if has_name else None
        place = [number(reader.number()) for _ in range(3 if kind == DATA and is_defined else 0)]
        return cls(kind, flags, index, name, b"".join(place))

    def __bytes__(self) -> bytes:
        index = b"" if self.index is None else number(self.index)
        name = b"" if self.name is None else sized(self.name.encode())
        return number(self.kind) + number(self.flags) + index + name + self.place


class Object(Module):
    """Changes to `linking` and to `symbols` show in its bytes."""

    def __init__(self, wasm: bytes) -> None:
        super().__init__(wasm)
        [(self._place, reader)] = [
            (place, reader)
            for place, (kind, body) in enumerate(self.sections)
            if kind == _CUSTOM_SECTION and (reader := Reader(body)).sized() == b"linking"
        ]
        self._version, self.linking = reader.number(), dict(reader.sections())
        table = Reader(self.linking.get(SYMBOLS, b"\0"))
        self.symbols = [Symbol.read(table) for _ in range(table.number())]

    def functions(self) -> list[tuple[str, Symbol, Signature]]:
        return [
            (one.name or self.imported_functions[one.index], one, self.signatures[one.index])
            for one in self.symbols
            if one.kind == FUNCTION and one.index is not None
        ]

    def __bytes__(self) -> bytes:
        table = number(len(self.symbols)) + b"".join(map(bytes, self.symbols))
        parts = _joined((self.linking | {SYMBOLS: table}).items())
        sections = self.sections.copy()
        sections[self._place] = _CUSTOM_SECTION, sized(b"linking") + number(self._version) + parts
        return self.header + _joined(sections)


def members(archive: bytes) -> list[Object]:
    """Of an `ar` file, where each follows a header that gives its size."""
    reader, bodies = io.BytesIO(archive[len("!<arch>\n") :]), []
    while header := reader.read(60):
        size = int(header[48:58])
        bodies.append(reader.read(size + size % 2)[:size])
    return [Object(body) for body in bodies if body.startswith(b"\0asm")]
