"""What a program can see of CPython's exit: atexit, `__del__`, and files being flushed."""

import atexit
import io
import sys
from contextlib import suppress

from _wardian_native import finalize, unfinalized_objects

from .threads import join_threads

_BUFFERS = (io.BufferedWriter, io.BufferedRandom, io.BufferedReader)


def shut_down() -> None:
    try:
        join_threads()
    except RuntimeError as error:
        print(f"A thread did not end: {error}", file=sys.stderr)
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    for target in sorted(unfinalized_objects(), key=_closing_order):
        # It has nothing to flush, and complains if a view of it is left.
        if type(target) is not io.BytesIO:
            finalize(target)


def _closing_order(target: object) -> int:
    """A layer of a file must close before the layer that it writes to."""
    kind = type(target)
    if not issubclass(kind, io.IOBase):
        return 0
    if issubclass(kind, io.TextIOBase):
        return 1
    if issubclass(kind, io.RawIOBase):
        return 4
    if isinstance(target, _BUFFERS):
        return 3 if isinstance(getattr(target, "raw", None), io.RawIOBase) else 1
    return 2
