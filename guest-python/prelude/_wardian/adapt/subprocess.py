"""Says what to do in place of starting a process."""

from typing import Any

from ..absent import NO_PROCESSES, refusing


def adapt(subprocess: Any) -> None:
    subprocess.Popen.__init__ = refusing(NO_PROCESSES)
