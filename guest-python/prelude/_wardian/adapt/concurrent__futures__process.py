"""Runs the process pool's work in turn."""

from typing import Any

from ..pools import ProcessPoolExecutor


def adapt(process: Any) -> None:
    process.ProcessPoolExecutor = ProcessPoolExecutor
