"""Our changes to CPython's sources. Each must match as often as it says, or the build stops."""

import os

from . import corrections, files, hashes, interpreter, sizes, speed, threads
from .edit import Edit

__all__ = ["ALL", "Edit"]

ALL = (
    *corrections.ALL,
    *interpreter.ALL,
    *threads.ALL,
    *files.ALL,
    *hashes.ALL,
    *sizes.ALL,
    *(() if os.environ.get("WARDIAN_NO_SHORTCUTS") else speed.ALL),
)
