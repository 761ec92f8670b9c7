"""Turns approved wheels and fonts into one pack. It runs in a sandbox, since they are foreign."""

import importlib.util
import marshal
import os
import sys
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress

from . import optional_c
from .pack import pack

_NATIVE_SUFFIXES = (".so", ".pyd", ".dylib", ".dll")
_TRIAL = "/tmp/trial.zip"
# The header of bytecode that is never checked against its source.
_UNCHECKED = importlib.util.MAGIC_NUMBER + b"\1\0\0\0" + bytes(8)


class NativeCodeError(Exception):
    pass


class FontError(Exception):
    pass


def build(wheels: list[str], fonts: list[str], output: str) -> None:
    warnings.simplefilter("ignore")
    unpacked = {wheel: dict(_unpack(wheel)) for wheel in wheels}
    files = {
        path: content
        for own in unpacked.values()
        for path, content in own.items()
        if not _is_native(path)
    }
    with open(output, "wb") as file:
        file.write(pack(files | dict(_compile(files)) | dict(map(_read_font, fonts))))
    # Only now, since this runs the packages' own code.
    _refuse_needed_native_code(unpacked, files)


def _read_font(path: str) -> tuple[str, bytes]:
    name = os.path.basename(path)
    if not importlib.util.find_spec("matplotlib"):
        raise FontError("only the guests `analysis` and `science` draw text")
    try:
        importlib.import_module("matplotlib.font_manager").fontManager.addfont(path)
    except Exception as error:
        raise FontError(f"{name} is not a font that can be scaled: {error}") from error
    with open(path, "rb") as file:
        return f"share/fonts/{name}", file.read()


def _is_native(path: str) -> bool:
    return path.endswith(_NATIVE_SUFFIXES) or ".so." in path


def _unpack(wheel: str) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            top, _, rest = name.partition("/")
            path = name
            if top.endswith(".data"):
                scheme, _, path = rest.partition("/")
                if scheme not in ("purelib", "platlib"):
                    continue
            if not name.endswith("/"):
                yield path, b"" if _is_native(name) else archive.read(name)


def _compile(files: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    for path, source in files.items():
        # A package's own tests are a large share of it, and still import from source.
        if path.endswith(".py") and "/tests/" not in path:
            with suppress(SyntaxError, ValueError):
                code = compile(source, f"/opt/{path}", "exec", dont_inherit=True)
                yield importlib.util.cache_from_source(path), _UNCHECKED + marshal.dumps(code)


def _refuse_needed_native_code(
    unpacked: dict[str, dict[str, bytes]], files: dict[str, bytes]
) -> None:
    for wheel, own in unpacked.items():
        if not (native := list(filter(_is_native, own))):
            continue
        if _TRIAL not in sys.path:
            with zipfile.ZipFile(_TRIAL, "w") as archive:
                for path, content in files.items():
                    archive.writestr(path, content)
            sys.path.append(_TRIAL)
        # A wheel that says it is pure has hidden its code, which is no sign that it is optional.
        tags = [text for path, text in own.items() if path.endswith(".dist-info/WHEEL")]
        sources = [path for path in own if path.endswith(".py")]
        if b"-none-any" in b"".join(tags) or optional_c.is_needed(native, sources):
            raise NativeCodeError(f"{wheel} has native code ({native[0]}), which cannot run here")
