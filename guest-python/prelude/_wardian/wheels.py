"""Turns approved wheels into one pack. It runs in a sandbox, since wheels are foreign data."""

import importlib.util
import marshal
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress

from .pack import pack

_NATIVE_SUFFIXES = (".so", ".pyd", ".dylib", ".dll")
# The header of bytecode that is never checked against its source.
_UNCHECKED = importlib.util.MAGIC_NUMBER + b"\1\0\0\0" + bytes(8)


class NativeCodeError(Exception):
    pass


def build(wheels: list[str], output: str) -> None:
    warnings.simplefilter("ignore")
    files = {path: content for wheel in wheels for path, content in _unpack(wheel)}
    for path, source in list(files.items()):
        # A package's own tests are a large share of it, and still import from source.
        if path.endswith(".py") and "/tests/" not in path:
            with suppress(SyntaxError, ValueError):
                code = compile(source, f"/opt/{path}", "exec", dont_inherit=True)
                files[importlib.util.cache_from_source(path)] = _UNCHECKED + marshal.dumps(code)
    with open(output, "wb") as file:
        file.write(pack(files))


def _unpack(wheel: str) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith(_NATIVE_SUFFIXES) or ".so." in name:
                raise NativeCodeError(f"{wheel} has native code ({name}), which cannot run here")
            top, _, rest = name.partition("/")
            path = name
            if top.endswith(".data"):
                scheme, _, path = rest.partition("/")
                if scheme not in ("purelib", "platlib"):
                    continue
            if not name.endswith("/"):
                yield path, archive.read(name)
