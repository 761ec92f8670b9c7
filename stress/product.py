"""Starts the built command, and looks at its process."""

from __future__ import annotations

import json
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any

WARDIAN = str(Path(__file__).parent.parent / "target/release/wardian")


def run(*args: str | Path, before: str = "", **options: Any) -> subprocess.CompletedProcess[str]:
    """`before` is shell code. It is root of its own mounts, so it can make a small disk."""
    private = ["unshare", "--map-root-user", "--mount"] if "mount " in before else []
    command = [*private, "sh", "-ec", f'{before}\nexec "$@"', "sh", WARDIAN, *map(str, args)]
    options.setdefault("input", "")
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


@contextmanager
def started(*args: str | Path, **options: Any) -> Iterator[subprocess.Popen[str]]:
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
    process = subprocess.Popen([WARDIAN, *map(str, args)], text=True, **pipes)
    # So that a hang fails the test, and does not stop the suite.
    watchdog = threading.Timer(1800, process.kill)
    watchdog.start()
    try:
        yield process
    finally:
        watchdog.cancel()
        process.kill()
        process.wait()


@contextmanager
def serving(*flags: str, **options: Any) -> Iterator[tuple[subprocess.Popen[str], int]]:
    """Gives the server and its port on loopback."""
    address = ("--listen", "127.0.0.1:0")
    with started("serve", *address, *flags, stderr=subprocess.PIPE, **options) as server:
        assert server.stderr
        announcement = next(line for line in server.stderr if "http://" in line)
        yield server, int(announcement.rpartition(":")[2])


def post(connection: HTTPConnection, route: str, body: object) -> tuple[HTTPResponse, Any]:
    connection.request("POST", route, json.dumps(body))
    response = connection.getresponse()
    return response, json.loads(response.read())


def private_memory(pid: int) -> float:
    return _mebibytes(pid, "RssAnon")


def peak_memory(pid: int) -> float:
    """With the sessions' blocks that it has now, which are in a file and mostly not mapped."""
    blocks = 0
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if "memfd:wardian-sessions" in os.readlink(descriptor):
                blocks += descriptor.stat().st_blocks
    return _mebibytes(pid, "VmHWM") + blocks / 2048


def _mebibytes(pid: int, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))
