"""Describes how a run ended, for the reply that `shim/run.c` sends."""

import itertools
import linecache
import opcode
import os
import reprlib
import sys
import traceback
from contextlib import suppress

from _wardian_native import sources, warnings

from .absent import add_hint
from .positions import Position, position_of
from .values import Opaque, safe_repr, valid_text

Description = tuple[int, object, object, object] | tuple[int, str, str, str, Position | None]

FINISHED, RAISED, EXITED, OUT_OF_MEMORY, REJECTED, NEEDS_MICROVM = range(6)

_OUR_FILES = os.path.dirname(__file__) + "/"
_LONGEST_TEXT = 32 * 1024
# What a 32-bit interpreter says where a 64-bit one would run out of memory.
_TOO_LARGE = ("cannot fit 'int' into an index-sized integer", "repeated ")


class Rejected(BaseException):
    """Raised before any of the user's code runs."""

    def __init__(self, why: str, position: Position | None = None) -> None:
        super().__init__(why)
        self.position = position


class NeedsMicrovm(BaseException):
    """Likewise. The host then runs the code there."""


def describe_exception(error: BaseException) -> Description:
    if isinstance(error, NeedsMicrovm):
        return NEEDS_MICROVM, "NeedsMicrovm", str(error), ""
    if isinstance(error, Rejected):
        return REJECTED, "PolicyViolation", _bounded(str(error)), "", error.position
    if isinstance(error, SystemExit):
        return EXITED, _exit_code(error.code), None, None
    ending, position = RAISED, position_of(error)
    if _lacked_memory(error):
        ending = OUT_OF_MEMORY
        traceback.clear_frames(error.__traceback__)
    if isinstance(error, SyntaxError) and error.text is None and error.filename and error.lineno:
        error.text = linecache.getline(error.filename, error.lineno) or None
    add_hint(error)
    summary = traceback.TracebackException.from_exception(error, compact=True)
    _hide_our_frames(summary)
    text = "".join(summary.format())
    name = valid_text(type(error).__name__)
    return ending, name, _bounded(str(summary)), _bounded(text), position


def print_and_give_exit_code(error: BaseException) -> int:
    """What `python` does with an exception that ends it."""
    if isinstance(error, SystemExit):
        return _exit_code(error.code)
    if isinstance(error, Rejected):
        print(f"PolicyViolation: {error}", file=sys.stderr)
        return 1
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith(_OUR_FILES):
        entry = entry.tb_next
    error.__traceback__ = entry
    if sys.excepthook is sys.__excepthook__:
        print(describe_exception(error)[3], end="", file=sys.stderr)
    else:
        sys.excepthook(type(error), error, entry)
    return 1


def describe_bad_input(error: BaseException) -> Description:
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY, "MemoryError", "", ""
    return REJECTED, "InvalidRequest", _bounded(f"an input is not a Python value: {error}"), ""


def describe_left_out_result(value: object, why: BaseException) -> Description:
    reason = "there was no memory to copy it" if isinstance(why, MemoryError) else why
    warnings.append(_bounded(f"the result is only a summary, because {reason}"))
    try:
        text = _bounded(reprlib.repr(value))
    except Exception:
        text = f"<{type(value).__name__} object>"
    return FINISHED, Opaque(type(value).__name__, text), text, True


def bounded_repr(value: object, text: str | None, limit: int) -> str:
    encoded = (safe_repr(value) if text is None else valid_text(text)).encode()
    if len(encoded) <= limit:
        return encoded.decode()
    warnings.append("result_repr was cut to the policy's limits.value")
    return encoded[:limit].decode(errors="ignore") + "..."


def _bounded(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        half = _LONGEST_TEXT // 2
        text = f"{text[:half]}\n[... {len(text) - 2 * half} characters cut ...]\n{text[-half:]}"
    return valid_text(text)


def _exit_code(code: object) -> int:
    if code is None:
        return 0
    if isinstance(code, int):
        return int(code) if -(2**31) <= code < 2**31 else -1
    with suppress(Exception):
        print(code, file=sys.stderr)
    return 1


def _lacked_memory(error: BaseException) -> bool:
    """Tells the interpreter's own errors from a `raise MemoryError`."""
    too_large = isinstance(error, OverflowError) and str(error).startswith(_TOO_LARGE)
    too_large |= type(error).__qualname__ in ("_ArrayMemoryError", "ArrowMemoryError")
    # A MemoryError with a message has another cause, such as the parser's depth.
    if not (too_large or (isinstance(error, MemoryError) and not error.args)):
        return False
    last = error.__traceback__
    if last is None:
        return True
    while last.tb_next:
        last = last.tb_next
    return last.tb_frame.f_code.co_code[last.tb_lasti] != opcode.opmap["RAISE_VARARGS"]


def _hide_our_frames(summary: traceback.TracebackException) -> None:
    pending = [summary]
    while pending:
        current = pending.pop()
        frames = list(current.stack)
        # Under a top-level `await`, the event loop comes between us and the script.
        if frames and frames[0].filename.startswith(_OUR_FILES):
            frames = list(itertools.dropwhile(lambda f: f.filename not in sources, frames))
        current.stack[:] = [f for f in frames if not f.filename.startswith(_OUR_FILES)]
        linked = (current.__cause__, current.__context__, *(current.exceptions or ()))
        pending += filter(None, linked)
