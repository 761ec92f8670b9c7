"""Runs untrusted Python in a fresh WebAssembly instance, inside your process.

>>> import wardian
>>> wardian.Sandbox().eval("x * 2 + 1", x=20)
41
"""

from . import _guests
from ._dispatcher import Dispatcher, Tool
from ._errors import ConfigError, Error, FileError, MissingFileError, SandboxError, SessionError
from ._frames import Array, Table
from ._functions import DEFER, Call, Function
from ._native import Checkpoint
from ._outcome import (
    Artifact,
    CaseReport,
    Failure,
    FileInfo,
    Opaque,
    Outcome,
    Pending,
    Report,
    Usage,
)
from ._sandbox import Compiled, Sandbox, Session
from ._upstream import Upstream

__all__ = [
    "DEFER",
    "Array",
    "Artifact",
    "Call",
    "CaseReport",
    "Checkpoint",
    "Compiled",
    "ConfigError",
    "Dispatcher",
    "Error",
    "Failure",
    "FileError",
    "FileInfo",
    "Function",
    "MissingFileError",
    "Opaque",
    "Outcome",
    "Pending",
    "Report",
    "Sandbox",
    "SandboxError",
    "Session",
    "SessionError",
    "Table",
    "Tool",
    "Upstream",
    "Usage",
]

_guests.register()
