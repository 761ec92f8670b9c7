"""Runs a script in a process of its own, which can measure itself and filter its system calls."""

import ctypes
import json
import os
import platform
import struct
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

PRELUDE = """
import asyncio, faulthandler, json, os, signal, sys, threading, time, wardian
from children import call, filter_system_call, held, peak, python, threads
"""
NUMBERS = {
    "x86_64": {"flock": 73, "fsync": 74, "fallocate": 285},
    "aarch64": {"flock": 32, "fsync": 82, "fallocate": 47},
}
ACTIONS = {"succeed": 0x50000, "refuse": 0x50000 + 95, "kill": 0x80000000}


def command(*parts):
    return [sys.executable, "-W", "ignore", "-c", PRELUDE + "".join(map(textwrap.dedent, parts))]


def environment():
    return {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}


def run(*parts, before=()):
    options = {"capture_output": True, "text": True, "timeout": 600, "env": environment()}
    return subprocess.run([*before, *command(*parts)], **options, check=False)


def passes(*parts, before=()):
    finished = run(*parts, before=before)
    assert finished.returncode == 0, f"exit {finished.returncode}: {finished.stderr}"
    return finished


def call(dispatcher, tool, caller=None, **arguments):
    answer = dispatcher.dispatch({"name": tool, "arguments": arguments}, caller=caller)
    text = answer["content"][0]["text"]
    return json.loads(text) if text.startswith("{") else {"status": "rejected", "why": text}


def python(dispatcher, session, code, **more):
    return call(dispatcher, "run_python", session=session, code=code, **more)


def filter_system_call(name, action):
    """For this thread, and those that it starts."""
    number = NUMBERS[platform.machine()][name]
    load, jump_if_equal, answer, allow = 0x20, 0x15, 0x06, 0x7FFF0000
    steps = [(load, 0, 0, 0), (jump_if_equal, 0, 1, number)]
    steps += [(answer, 0, 0, ACTIONS[action]), (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, no_new_privileges, set_filter = ctypes.CDLL(None).prctl, 38, 22
    assert prctl(no_new_privileges, *map(ctypes.c_ulong, [1, 0, 0, 0])) == 0
    assert prctl(set_filter, ctypes.c_ulong(2), program) == 0


def _status(field):
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def _in_the_sessions_file():
    blocks = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            if "memfd:wardian-sessions" in os.readlink(descriptor):
                blocks += descriptor.stat().st_blocks
    return blocks / 2048


def held():
    """In MiB, with what resident size does not show."""
    return _status("RssAnon") / 1024 + _in_the_sessions_file()


def peak():
    """In MiB, since the last time that this was asked."""
    highest = _status("VmHWM") / 1024
    Path("/proc/self/clear_refs").write_text("5")
    return highest


def threads():
    return _status("Threads")
