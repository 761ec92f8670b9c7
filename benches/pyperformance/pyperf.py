"""Stands in for the module `pyperf`, whose own runner starts processes. It prints each time."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from typing import Any

perf_counter = time.perf_counter
_SHORTEST_SECONDS = 0.04


def python_implementation() -> str:
    return "cpython"


class Runner:
    def __init__(self, **_options: object) -> None:
        self.metadata: dict[str, object] = {}
        self.argparser = argparse.ArgumentParser()

    def parse_args(self) -> argparse.Namespace:
        return self.argparser.parse_args()

    def bench_time_func(
        self, name: str, function: Callable[..., float], *args: Any, **_options: object
    ) -> None:
        """The turns that are too short warm it up."""
        loops = 1
        while (seconds := function(loops, *args)) < _SHORTEST_SECONDS:
            loops *= 2
        print("time", name, seconds / loops)

    def bench_func(
        self, name: str, function: Callable[..., object], *args: Any, **_options: object
    ) -> None:
        def timed(loops: int) -> float:
            started = perf_counter()
            for _ in range(loops):
                function(*args)
            return perf_counter() - started

        self.bench_time_func(name, timed)
