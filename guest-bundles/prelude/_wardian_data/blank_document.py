"""Opens and compresses python-docx's template for the snapshot. Its styles alone have 800 KB."""

import functools
import time
import zipfile
import zlib
from typing import Any

import docx
from docx.opc.part import PartFactory
from docx.opc.phys_pkg import _ZipPkgWriter

_LARGE_PART = 100_000

_open, _write = docx.Document, _ZipPkgWriter.write
# The first call of each instance takes the one that is here.
_unused: list[Any] = []
_kinds_of_parts: dict[str, Any] = {}
_compressed: list[tuple[bytes, bytes]] = []


def install() -> None:
    docx.Document = docx.api.Document = functools.wraps(_open)(_open_or_take)
    _ZipPkgWriter.write = _write_or_copy
    for part in _open().part.package.iter_parts():
        if len(part.blob) > _LARGE_PART:
            _compressed.append((part.blob, zlib.compress(part.blob, wbits=-zlib.MAX_WBITS)))


def open_one_ahead() -> None:
    _unused[:] = [_open()]
    _kinds_of_parts.update(PartFactory.part_type_for)


def _open_or_take(docx: Any = None) -> Any:
    # Packages that extend python-docx change how it reads parts.
    if docx is None and _unused and PartFactory.part_type_for == _kinds_of_parts:
        return _unused.pop()
    return _open(docx)


class _Finished:
    """Stands for a compressor whose output is known."""

    def __init__(self, output: bytes) -> None:
        self._output = output

    def compress(self, data: bytes) -> bytes:
        return b""

    def flush(self) -> bytes:
        return self._output


def _write_or_copy(writer: Any, uri: Any, blob: bytes) -> None:
    output = next((output for known, output in _compressed if known == blob), None)
    if output is None:
        _write(writer, uri, blob)
        return
    entry = zipfile.ZipInfo(uri.membername, time.localtime()[:6])
    entry.compress_type = zipfile.ZIP_DEFLATED
    with writer._zipf.open(entry, "w") as file:
        file._compressor = _Finished(output)
        file.write(blob)
