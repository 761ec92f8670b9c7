"""Gives a module's object the privacy of a shared library, so that all can share one guest.

The format is that of WebAssembly's tool conventions, under "Linking".
"""

from __future__ import annotations

import io
from collections.abc import Iterable

_CUSTOM_SECTION, _TYPES, _IMPORTS, _FUNCTIONS, _TABLE_SECTION, _ELEMENTS = 0, 1, 2, 3, 4, 9
_CONSTRUCTORS, _COMDATS, _SYMBOLS = 6, 7, 8
_FUNCTION, _DATA, _SECTION, _TAG = 0, 1, 3, 4
_WEAK, _LOCAL, _UNDEFINED, _EXPORTED, _EXPLICIT_NAME = 0x1, 0x2, 0x10, 0x20, 0x40
_HEADER_BYTES = 8


class _Reader(io.BytesIO):
    def number(self) -> int:
        value = shift = 0
        while (byte := self.read(1)[0]) >= 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift

    def sized(self) -> bytes:
        return self.read(self.number())

    def sections(self) -> list[tuple[int, bytes]]:
        return [(kind[0], self.sized()) for kind in iter(lambda: self.read(1), b"")]


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)


def _sized(data: bytes) -> bytes:
    return _number(len(data)) + data


def _joined(sections: Iterable[tuple[int, bytes]]) -> bytes:
    return b"".join(bytes([kind]) + _sized(body) for kind, body in sections)


def made_private(wasm: bytes, start: str, prefix: str) -> tuple[bytes, int]:
    """Makes all that it defines local, but for its constructors and then the function `start`.

    Those are named `prefix` and a number from 0, and their count is returned. The constructors may
    call Python, so the guest's start-up no longer runs them.
    """
    sections = _Reader(wasm[_HEADER_BYTES:]).sections()
    readers = {
        place: _Reader(body)
        for place, (kind, body) in enumerate(sections)
        if kind == _CUSTOM_SECTION
    }
    [place] = [place for place, reader in readers.items() if reader.sized() == b"linking"]
    version, parts = readers[place].number(), dict(readers[place].sections())
    listed = _Reader(parts.pop(_CONSTRUCTORS, b"\0"))
    pairs = [(listed.number(), listed.number()) for _ in range(listed.number())]
    constructors = [symbol for _, symbol in sorted(pairs, key=lambda pair: pair[0])]
    # Of equal comdats the linker keeps one, which would now be local to another module.
    parts.pop(_COMDATS, None)
    parts[_SYMBOLS] = _local_symbols(parts[_SYMBOLS], [*constructors, start.encode()], prefix)
    sections[place] = (
        _CUSTOM_SECTION,
        _sized(b"linking") + _number(version) + _joined(parts.items()),
    )
    return wasm[:_HEADER_BYTES] + _joined(sections), len(constructors) + 1


def table_elements(wasm: bytes) -> int:
    """Of a linked module."""
    [table] = [
        _Reader(body)
        for kind, body in _Reader(wasm[_HEADER_BYTES:]).sections()
        if kind == _TABLE_SECTION
    ]
    _count, _type, _has_maximum, least = (table.number() for _ in range(4))
    return least


def parameter_counts(wasm: bytes) -> dict[int, int]:
    """Of a linked module's functions, by the value of a pointer to each."""
    parts = {kind: _Reader(body) for kind, body in _Reader(wasm[_HEADER_BYTES:]).sections()}
    types, imports, functions, elements = (
        parts[kind] for kind in (_TYPES, _IMPORTS, _FUNCTIONS, _ELEMENTS)
    )
    counts = [(types.read(1), len(types.sized()), types.sized())[1] for _ in range(types.number())]
    # It imports only functions, and has one segment of elements, which starts at 1.
    imported = [
        (imports.sized(), imports.sized(), imports.read(1), imports.number())[3]
        for _ in range(imports.number())
    ]
    type_of = [*imported, *(functions.number() for _ in range(functions.number()))]
    elements.read(5)
    return {1 + at: counts[type_of[elements.number()]] for at in range(elements.number())}


def _local_symbols(table: bytes, kept: list[int | bytes], prefix: str) -> bytes:
    """Each of `kept` is a symbol's number or its name."""
    reader = _Reader(table)
    written = [_number(count := reader.number())]
    for symbol in range(count):
        kind, flags = reader.number(), reader.number()
        is_defined = not flags & _UNDEFINED
        index = b"" if kind == _DATA else _number(reader.number())
        has_name = kind == _DATA or (kind != _SECTION and (is_defined or flags & _EXPLICIT_NAME))
        name = reader.sized() if has_name else None
        place = [_number(reader.number()) for _ in range(3 if kind == _DATA and is_defined else 0)]
        if kind == _FUNCTION and (known := symbol if symbol in kept else name or b"") in kept:
            name, flags = f"{prefix}{kept.index(known)}".encode(), flags & ~(_EXPORTED | _LOCAL)
        # An exception is caught only under the tag that it was thrown with.
        elif is_defined and kind != _TAG:
            flags = flags & ~(_WEAK | _EXPORTED) | _LOCAL
        written += [_number(kind), _number(flags), index, b"" if name is None else _sized(name)]
        written += place
    return b"".join(written)
