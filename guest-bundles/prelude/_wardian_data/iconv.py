"""The work of `native/iconv.c`."""

import codecs
from contextlib import suppress
from typing import Any

_UNFINISHED, _INVALID, _NO_ROOM = range(3)

# Names that GNU's iconv or the web knows, and Python does not.
_ALIASES = {
    "ucs-2": "utf-16-be",
    "ucs-2be": "utf-16-be",
    "ucs-2le": "utf-16-le",
    "ucs-4": "utf-32-be",
    "ucs-4be": "utf-32-be",
    "ucs-4le": "utf-32-le",
    "iso-10646-ucs-2": "utf-16-be",
    "iso-10646-ucs-4": "utf-32-be",
    "big-5": "big5",
    "windows-874": "cp874",
    "windows-936": "gbk",
    "windows-949": "cp949",
    "x-euc-jp": "euc-jp",
    "x-gbk": "gbk",
    "x-sjis": "cp932",
}
# Python's own, which a document must not be able to choose.
_NO_CHARACTER_SETS = ("idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape")

# Real files have characters of these larger sets under the name of the smaller one.
_READ_AS = {"gb2312": "gb18030", "gbk": "gb18030"}
_EXTENSIONS = {
    "big5": ("cp950", "big5hkscs"),
    "big5hkscs": ("cp950",),
    "cp950": ("big5hkscs",),
    "euc_jp": ("euc_jis_2004",),
    "euc_kr": ("cp949",),
    "shift_jis": ("cp932",),
}
# `packages/lxml.py` adds it to the target's name for HTML, whose parser would end at an error.
_REPLACING = "//REPLACE"


class _CutCharacter(Exception):
    """Its argument is where the character starts."""


def _extend(error: Any) -> tuple[str, int]:
    pair = error.object[error.start : error.start + 2]
    if error.encoding == "gb18030" and pair[0] == 0x80:
        return "\N{EURO SIGN}", error.start + 1
    if len(pair) < 2 and error.encoding != "charmap":
        raise _CutCharacter(error.start)
    for name in _EXTENSIONS.get(error.encoding, ()):
        with suppress(UnicodeDecodeError):
            return pair.decode(name), error.start + len(pair)
    raise error


def _extend_or_replace(error: Any) -> tuple[str, int]:
    with suppress(UnicodeDecodeError):
        return _extend(error)
    # A second byte that is not ASCII belongs to the same lost character.
    has_second = error.encoding != "charmap" and error.object[error.end : error.end + 1] >= b"\x80"
    return "\N{REPLACEMENT CHARACTER}", error.end + has_second


codecs.register_error("wardian.extend", _extend)
codecs.register_error("wardian.extend_or_replace", _extend_or_replace)


def _codec(name: str) -> codecs.CodecInfo:
    codec = codecs.lookup(_ALIASES.get(name.lower(), name))
    if not codec._is_text_encoding or codec.name in _NO_CHARACTER_SETS:
        raise LookupError(name)
    return codec


class Converter:
    def __init__(self, source: str, target: str) -> None:
        self._source = _codec(source).name
        errors = "wardian.extend_or_replace" if target.endswith(_REPLACING) else "wardian.extend"
        self._decoder = _codec(_READ_AS.get(self._source, source)).incrementaldecoder(errors)
        self._encoder = _codec(target.removesuffix(_REPLACING)).incrementalencoder()

    def convert(self, data: bytes, room: int) -> tuple[int, bytes, int]:
        """Gives how much of `data` it used, what that became, and why it would go no further."""
        states = self._decoder.getstate(), self._encoder.getstate()
        obstacle = _UNFINISHED
        while data:
            try:
                text = self._decoder.decode(data)
                output = self._encoder.encode(text, final=True)
            except _CutCharacter as cut:
                fitting, obstacle = cut.args[0], _UNFINISHED
            except UnicodeDecodeError as error:
                fitting, obstacle = error.start, _INVALID
            except UnicodeEncodeError as error:
                fitting, obstacle = len(text[: error.start].encode(self._source)), _INVALID
            else:
                if len(output) <= room:
                    return len(data) - self._drop_unfinished(), output, obstacle
                fitting, obstacle = len(data) // 2, _NO_ROOM
            data = data[: min(fitting, len(data) - 1)]
            self._decoder.setstate(states[0])
            self._encoder.setstate(states[1])
        return 0, b"", obstacle

    def _drop_unfinished(self) -> int:
        """The caller offers those bytes again."""
        unfinished, mode = self._decoder.getstate()
        self._decoder.setstate((b"", mode))
        return len(unfinished)
