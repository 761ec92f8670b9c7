"""Standard input belongs to one call of a session."""

import io
import sys
from contextlib import suppress
from typing import Any


def renew_stdin() -> None:
    """Drops what an earlier call left unread, and opens the stream again if it was closed.

    The objects stay the same ones, since code keeps such things as `sys.stdin.readline`.
    """
    text: Any = sys.__stdin__
    # The program may have detached or replaced the layers, and then they are its own.
    with suppress(AttributeError, TypeError, ValueError):
        buffer = text.buffer
        raw = buffer.raw
        io.FileIO.__init__(raw, 0, "rb", closefd=False)
        raw.name = "<stdin>"
        io.BufferedReader.__init__(buffer, raw)
        io.TextIOWrapper.__init__(text, buffer, text.encoding, text.errors, newline="\n")
