"""Cuts a file into pieces that each fit in a package. `crates/base/src/pieces.rs` reads them."""

from __future__ import annotations

import zlib
from pathlib import Path

# PyPI refuses a file of over 100 MiB. The rest is for the notices.
LARGEST_PACKED = 95 * 2**20
_BLOCK = 2**20


def cut(file: Path, largest_packed: int = LARGEST_PACKED) -> list[Path]:
    """The first piece takes the file's place."""
    whole = file.rename(file.with_name("whole"))
    pieces: list[Path] = []
    room = 0
    with whole.open("rb") as source:
        while block := source.read(_BLOCK):
            packed = len(zlib.compress(block))
            if packed > room:
                pieces.append(Path(f"{file}.{len(pieces) + 1}") if pieces else file)
                room = largest_packed
            room -= packed
            with pieces[-1].open("ab") as piece:
                piece.write(block)
    whole.unlink()
    return pieces
