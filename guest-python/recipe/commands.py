"""Runs the build's programs in a predictable environment."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

JOBS = os.cpu_count() or 1

# Flags meant for the user's own C and Python would change the guest without changing its key.
_IGNORED = (
    *("CFLAGS", "CPPFLAGS", "LDFLAGS", "LIBS", "MAKEFLAGS", "MFLAGS", "CONFIG_SITE"),
    *("CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH"),
)
_SHOWN_LINES = 40


class BuildError(Exception):
    """A failure whose message is the whole explanation."""


def require(program: str, role: str) -> None:
    if shutil.which(program) is None:
        raise BuildError(f"{role} is needed, but `{program}` is not on PATH")


def run(*args: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Returns what the command printed, or raises with the end of that."""
    command = [str(arg) for arg in args]
    inherited = {name: value for name, value in os.environ.items() if name not in _IGNORED}
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**inherited, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        tail = "\n".join(done.stdout.splitlines()[-_SHOWN_LINES:])
        raise BuildError(f"`{shlex.join(command)}` exited with {done.returncode}:\n{tail}")
    return done.stdout
