"""Finds where an error is in the caller's source, as a line and a column counted from 1."""

import ast
import itertools
import linecache
import warnings

from _wardian_native import sources

Position = tuple[int, int]


def in_characters(filename: str, line: int, bytes_before: int) -> Position:
    """CPython counts most columns in UTF-8, and an editor does not."""
    before = linecache.getline(filename, line).encode(errors="replace")[:bytes_before]
    return line, len(before.decode(errors="ignore")) + 1


def _parses(filename: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        try:
            ast.parse(sources[filename])
        except SyntaxError:
            return False
    return True


def position_of(error: BaseException) -> Position | None:
    """The innermost place in this call's code, and not in a library or a session's earlier call."""
    script, innermost, entry = None, None, error.__traceback__
    while entry:
        filename = entry.tb_frame.f_code.co_filename
        if script is None and filename in sources:
            script = filename
        if filename == script:
            innermost = entry
        entry = entry.tb_next
    if script and innermost:
        spans = innermost.tb_frame.f_code.co_positions()
        for line, _, offset, _ in itertools.islice(spans, max(0, innermost.tb_lasti // 2), None):
            return in_characters(script, line, offset or 0) if line else None
    elif isinstance(error, SyntaxError) and error.filename in sources and error.lineno:
        column = max(error.offset or 1, 1)
        # Only the parser counts characters, and the compiler after it counts bytes.
        if error.text is None or (not error.text.isascii() and _parses(str(error.filename))):
            return in_characters(str(error.filename), error.lineno, column - 1)
        return error.lineno, column
    return None
