"""Keeps each build stage outside `target/`, named by the hash of its inputs."""

from __future__ import annotations

import ast
import fcntl
import hashlib
import inspect
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from . import progress
from .commands import BuildError

_VERSIONS_KEPT = 4


def root() -> Path:
    if named := os.environ.get("WARDIAN_BUILD_CACHE"):
        return Path(named).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wardian-build"


@contextmanager
def locked(name: str = "lock") -> Iterator[None]:
    """Makes a second build wait for this one, and then find its stages."""
    try:
        root().mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (root() / name).open("w")
    except OSError as error:
        raise BuildError(f"{error}; set WARDIAN_BUILD_CACHE to a writable folder") from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def contents(folder: Path) -> bytes:
    """A digest of the names and contents of a folder's files, as a stage input."""
    digest = hashlib.sha256()
    for file in sorted(folder.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(repr((str(file.relative_to(folder)), file.read_bytes())).encode())
    return digest.digest()


def code_of(part: ModuleType | Callable[..., object]) -> str:
    """Its file's code, apart from comments and layout."""
    return ast.unparse(ast.parse(Path(inspect.getfile(part)).read_text(encoding="utf-8")))


def stage(name: str, build: Callable[[Path], None], *inputs: object) -> Path:
    """Returns the folder that `build` filled for these inputs, calling it only if there is none.

    A `Path` input is an earlier stage, and any other counts by its `repr`. The code of the module
    that defines `build` is an input too.
    """
    parts = [code_of(build), *(item.name if isinstance(item, Path) else item for item in inputs)]
    folder = root() / f"{name}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"
    finished = folder.with_name(folder.name + ".done")
    if not (finished.exists() and folder.exists()):
        _make_room(name)
        started = time.monotonic()
        finished.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        with progress.shown(name):
            build(folder)
        print(f"built {name} in {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
    finished.touch()
    return folder


def _make_room(name: str) -> None:
    by_last_use = sorted(root().glob(f"{name}-{'?' * 16}.done"), key=lambda p: p.stat().st_mtime)
    for finished in by_last_use[: 1 - _VERSIONS_KEPT]:
        finished.unlink()
        shutil.rmtree(finished.with_suffix(""), ignore_errors=True)
