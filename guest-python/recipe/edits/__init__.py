"""Our changes to CPython's C sources. Each must match as often as it says, or the build stops."""

from . import files, hashes, interpreter, sizes, speed, threads
from .edit import Edit

__all__ = ["ALL", "Edit"]

ALL = (*interpreter.ALL, *threads.ALL, *files.ALL, *hashes.ALL, *sizes.ALL, *speed.ALL)
