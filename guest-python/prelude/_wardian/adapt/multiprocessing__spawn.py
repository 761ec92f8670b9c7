"""Keeps a spawned worker in process, also where `sys.executable` is the microVM's Python."""

from typing import Any


def adapt(spawn: Any) -> None:
    spawn.set_executable("/usr/libexec/python3")
